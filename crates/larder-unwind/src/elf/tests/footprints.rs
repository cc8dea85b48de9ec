//! Stacks that are recognised without a walk.

use std::hint::black_box;

use crate::{Address, Footprint, Start, capture_from};

type Probe<'a> = &'a mut dyn FnMut(&Start);

#[inline(never)]
fn innermost(probe: Probe) {
    Start::with(0, probe);
}

/// Its instances have frames of one size.
#[inline(never)]
fn caller<const NUMBER: u8>(probe: Probe) {
    innermost(probe);
    black_box(NUMBER);
}

#[test]
fn a_footprint_tells_its_stack_from_another_that_is_as_deep() {
    let mut first: Option<Footprint> = None;
    let mut seen = Vec::new();
    let callers: [fn(Probe); 3] = [caller::<1>, caller::<2>, caller::<1>];
    for call in black_box(callers) {
        call(&mut |start| {
            let walk = || capture_from(start, &mut [Address::default(); 2]).1.unwrap();
            seen.push((start.key(), first.get_or_insert_with(walk).matches(start)));
        });
    }
    let key = seen[0].0;
    assert_eq!(seen, [(key, true), (key, false), (key, true)]);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_zero_from_beyond_a_fibers_stack_is_no_frame_and_leaves_no_footprint() {
    /// For each depth: how many frames were found, and whether they left a footprint.
    type Walks = [(usize, bool); 16];

    extern "C" fn fiber(walks: &mut Walks) {
        innermost(&mut |start| {
            for (depth, walk) in walks.iter_mut().enumerate() {
                let (len, footprint) = capture_from(start, &mut [Address::default(); 16][..depth]);
                *walk = (len, footprint.is_some());
            }
        });
    }

    /// Switches stacks, while its unwind data says that its caller is just above `top`.
    #[unsafe(naked)]
    unsafe extern "C" fn run_fiber(walks: &mut Walks, top: *mut u128) {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "push rbx",
            ".cfi_adjust_cfa_offset 8",
            "mov rbx, rsp",
            "mov rsp, rsi",
            "call {}",
            "mov rsp, rbx",
            "pop rbx",
            "ret",
            ".cfi_endproc",
            sym fiber,
        )
    }

    let (mut memory, mut walks) = (vec![0u128; 1 << 16], Walks::default());
    // SAFETY: half a mebibyte lies below that address, which is aligned for a stack.
    unsafe { run_fiber(&mut walks, memory.as_mut_ptr().add(1 << 15)) };
    let frames = walks[15].0;
    assert_eq!(walks[frames], (frames, true));
    assert_eq!(walks[frames + 1], (frames, false));
}
