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

#[cfg(target_arch = "x86_64")]
#[test]
fn wrong_unwind_data_never_leads_into_memory_that_has_gone() {
    use larder_sys::access_fault::Mapping;

    /// Its unwind data says that its frame is at `elsewhere`, where it puts its true return address.
    #[unsafe(naked)]
    unsafe extern "C" fn mislead(probe: &mut Probe, elsewhere: usize, is_mapped: bool) {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "push rbp",
            "mov rbp, rsi",
            "test dl, dl",
            "jz 2f",
            "mov rax, [rsp + 8]",
            "mov [rbp + 8], rax",
            "2:",
            ".cfi_def_cfa rbp, 16",
            "call {}",
            "pop rbp",
            "ret",
            ".cfi_endproc",
            sym enter,
        )
    }

    extern "C" fn enter(probe: &mut Probe) {
        innermost(probe);
        black_box(());
    }

    /// Runs `work` on a stack that ends at `top`.
    #[unsafe(naked)]
    unsafe extern "C" fn on_fiber(work: &mut &mut dyn FnMut(), top: usize) {
        extern "C" fn call(work: &mut &mut dyn FnMut()) {
            work();
        }
        std::arch::naked_asm!(
            "push rbx", "mov rbx, rsp", "mov rsp, rsi", "call {}", "mov rsp, rbx", "pop rbx", "ret",
            sym call,
        )
    }

    const LEN: usize = 256 << 10;
    for is_on_fiber in [false, true] {
        // The frame seems to lie just above the fiber's stack, within a footprint's reach.
        let memory = Mapping::new(2 * LEN).unwrap();
        let middle = memory.addresses().start + LEN;
        let (mut first, mut walks) = (None, Vec::new());
        for is_mapped in black_box([true, true, false]) {
            if !is_mapped {
                let upper = std::ptr::with_exposed_provenance_mut(middle);
                // SAFETY: the pages are this test's, and nothing uses them.
                assert_eq!(unsafe { libc::mprotect(upper, LEN, libc::PROT_NONE) }, 0);
            }
            let mut probe: Probe = &mut |start| {
                let mut stack = [Address::default(); 16];
                let depth = walks.first().map_or(16, |&(len, _)| len);
                let (len, _) = capture_from(start, &mut stack[..depth]);
                let footprint = first.get_or_insert_with(|| capture_from(start, &mut stack[..4]).1);
                walks.push((len, footprint.is_some_and(|it| it.matches(start))));
            };
            // SAFETY: the function writes only if the memory is there.
            let mut work = || unsafe { mislead(&mut probe, middle + 4096, is_mapped) };
            match is_on_fiber {
                // SAFETY: the lower half is mapped, and unused.
                true => unsafe { on_fiber(&mut (&mut work as _), middle) },
                false => work(),
            }
        }
        assert!(walks[0].0 > 3 && walks[1] == walks[0], "{walks:?}");
        assert_eq!(walks[2], (3, false));
        assert!(walks[1].1 || !is_on_fiber);
    }
}
