//! Stacks for Larder's rare, deep work, so that the caller's may be tiny.
//!
//! Signals are held back while one is in use, since a collector's handler may scan memory from the
//! stack pointer up. With no memory for a stack, the work is done on the caller's.

use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use larder_core::checker;

use super::{locals, reentry, sandbox, stack};
use crate::Os;
use crate::system::memory::Native;

/// Each has a guard page. A small one also has room for a fault's handler.
const SMALL_BYTES: usize = 256 << 10;
const LARGE_BYTES: usize = 8 << 20;

/// Small stacks that no thread is using.
static IDLE: [AtomicPtr<u8>; 16] = [const { AtomicPtr::new(ptr::null_mut()) }; _];

/// The small stacks that no thread is using. What they hold is stale.
pub fn idle() -> impl Iterator<Item = std::ops::Range<usize>> {
    let starts = IDLE.iter().map(|slot| slot.load(Relaxed).addr());
    (starts.filter(|&start| start != 0)).map(|start| start..start + SMALL_BYTES)
}

/// For work that needs up to 64 KiB. It costs two system calls, and a call inside another none.
#[inline(always)]
pub fn on_small<R>(work: impl FnOnce() -> R) -> R {
    on(SMALL_BYTES, work)
}

/// For work that needs as much as a thread has. It maps a stack each time.
#[inline(always)]
pub fn on_large<R>(work: impl FnOnce() -> R) -> R {
    on(LARGE_BYTES, work)
}

#[inline(always)]
fn on<R>(len: usize, work: impl FnOnce() -> R) -> R {
    let (mut work, mut outcome) = (Some(work), None);
    let mut once = || outcome = (work.take()).map(|it| panic::catch_unwind(AssertUnwindSafe(it)));
    run(len, &mut once);
    let outcome = outcome.expect("the work is called once");
    outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
}

type Work<'a> = &'a mut dyn FnMut();

/// `work` does not unwind.
#[inline(never)]
fn run(len: usize, mut work: Work) {
    extern "C" fn call(work: &mut Work) {
        let was_on_spare = locals::with(|it| it.has_deep_stack.replace(true));
        work();
        locals::with(|it| it.has_deep_stack.set(was_on_spare));
    }

    let is_needed = len == LARGE_BYTES || !locals::with(|it| it.has_deep_stack.get());
    // If signals cannot be held back, a second one would overwrite a signal stack that has been left.
    let may_leave =
        || !sandbox::is_confined() || stack::top_above((&raw const work).addr()).is_some();
    let Some(start) = (is_needed && may_leave()).then(|| take(len)).flatten() else {
        return work();
    };
    // Other threads have used this stack, in an order that ThreadSanitizer cannot see.
    let _unseen = checker::IgnoreRaces::new();
    checker::with_stack(start.as_ptr(), len, || {
        // SAFETY: the stack is ours alone, and its end is aligned.
        reentry::without_signals(|| unsafe { switch(&mut work, call, start.add(len)) });
    });
    let keeps = |slot: &AtomicPtr<u8>| {
        (slot.compare_exchange(ptr::null_mut(), start.as_ptr(), Release, Relaxed)).is_ok()
    };
    if len == LARGE_BYTES || !IDLE.iter().any(keeps) {
        replace_mapped(start.as_ptr(), ptr::null_mut());
        // SAFETY: it is one whole reservation, which nothing uses any more.
        unsafe { Native.release(start, len) };
    }
}

#[inline(never)]
fn take(len: usize) -> Option<NonNull<u8>> {
    let mut idle = IDLE.iter().filter(|_| len == SMALL_BYTES);
    let kept = idle.find_map(|slot| NonNull::new(slot.swap(ptr::null_mut(), Acquire)));
    kept.or_else(|| map(len).inspect(|start| replace_mapped(ptr::null_mut(), start.as_ptr())))
}

/// The starts of the stacks that are mapped, idle or not, as far as there is room.
static MAPPED: [AtomicPtr<u8>; 32] = [const { AtomicPtr::new(ptr::null_mut()) }; _];

fn replace_mapped(old: *mut u8, new: *mut u8) {
    _ = (MAPPED.iter()).any(|slot| slot.compare_exchange(old, new, Relaxed, Relaxed).is_ok());
}

/// Whether a spare stack begins at this address, above its guard.
pub(crate) fn begins_at(address: usize) -> bool {
    let guard = address.wrapping_sub(Native.page_size());
    guard != 0 && MAPPED.iter().any(|slot| slot.load(Relaxed).addr() == guard)
}

/// The first of its `len` bytes are a guard page.
pub(super) fn map(len: usize) -> Option<NonNull<u8>> {
    let guard = Native.page_size();
    let start = Native.reserve_closed(len, guard, 0)?;
    // SAFETY: the reservation is new.
    unsafe {
        if !Native.open(start.add(guard), len - guard) {
            Native.release(start, len);
            return None;
        }
    }
    Some(start)
}

/// Calls `call(work)` with the stack pointer at `top`. An unwinder follows the frame pointer back.
///
/// # Safety
///
/// `top` is the aligned end of memory that nothing else uses.
#[cfg_attr(
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "x86"),
    unsafe(naked)
)]
unsafe extern "C" fn switch(work: &mut Work, call: extern "C" fn(&mut Work), _top: NonNull<u8>) {
    cfg_select! {
        target_arch = "x86_64" => {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "push rbp",
                ".cfi_def_cfa_offset 16",
                ".cfi_offset rbp, -16",
                "mov rbp, rsp",
                ".cfi_def_cfa_register rbp",
                "mov rsp, rdx",
                "call rsi",
                "leave",
                ".cfi_def_cfa rsp, 8",
                "ret",
                ".cfi_endproc",
            )
        }
        target_arch = "aarch64" => {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "stp x29, x30, [sp, #-16]!",
                "mov x29, sp",
                ".cfi_def_cfa x29, 16",
                ".cfi_offset x29, -16",
                ".cfi_offset x30, -8",
                "mov sp, x2",
                "blr x1",
                "mov sp, x29",
                "ldp x29, x30, [sp], #16",
                ".cfi_def_cfa sp, 0",
                ".cfi_restore x29",
                ".cfi_restore x30",
                "ret",
                ".cfi_endproc",
            )
        }
        target_arch = "x86" => {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "push ebp",
                ".cfi_def_cfa_offset 8",
                ".cfi_offset ebp, -8",
                "mov ebp, esp",
                ".cfi_def_cfa_register ebp",
                "mov esp, [ebp + 16]",
                "sub esp, 12",
                "push dword ptr [ebp + 8]",
                "call dword ptr [ebp + 12]",
                "leave",
                ".cfi_def_cfa esp, 4",
                "ret",
                ".cfi_endproc",
            )
        }
        _ => { call(work) }
    }
}
