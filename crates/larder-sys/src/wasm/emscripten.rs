//! Emscripten has a C library, whose `malloc` shares the memory with the heap.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use super::memory::PAGE;
use crate::thread_end::announced;
use crate::unix::ExitKey;
pub use crate::unix::{keeping_errno, with_variable, write_to_stderr};
use crate::{exit_hook, slot};

unsafe extern "C" {
    safe fn emscripten_get_now() -> f64;
    /// These are Emscripten's allocator even in a program that defines its own `malloc`.
    fn emscripten_builtin_memalign(align: usize, size: usize) -> *mut c_void;
    fn emscripten_builtin_free(block: *mut c_void);
}

pub(super) fn now_ms() -> u64 {
    emscripten_get_now() as u64
}

/// Growing the memory directly would go unnoticed by `malloc`, and by JavaScript's views of it.
fn move_break(bytes: usize) -> Option<usize> {
    let bytes = bytes.try_into().ok()?;
    // SAFETY: the break only rises, atomically, and both of Emscripten's allocators allow for that.
    let old = keeping_errno(|| unsafe { libc::sbrk(bytes) }).expose_provenance();
    (old != usize::MAX).then_some(old)
}

pub(super) fn end() -> usize {
    move_break(0).unwrap_or(usize::MAX).div_ceil(PAGE)
}

/// Has `malloc` take the pages that alignment would skip. They are of little use to the heap, and
/// with them `malloc` seldom moves the break again, which would make another such gap.
pub(super) fn offer_to_malloc(pages: usize) {
    // It takes a little more than it is asked for.
    if let spare @ 1.. = pages.saturating_sub(2) {
        // SAFETY: the block is null or new.
        keeping_errno(|| unsafe {
            emscripten_builtin_free(emscripten_builtin_memalign(8, spare * PAGE))
        });
    }
}

/// If `malloc` moves the break meanwhile, there may be one page less.
pub(super) fn grow(pages: usize) -> Option<Range<usize>> {
    let padding = move_break(0)?.wrapping_neg() % PAGE;
    let bytes = pages.checked_mul(PAGE)?.checked_add(padding)?;
    let start = move_break(bytes)?;
    Some(start.div_ceil(PAGE)..(start + bytes) / PAGE)
}

/// The main thread then answers the calls that workers wait for.
pub fn nap() {
    // SAFETY: it has no preconditions.
    unsafe { libc::sched_yield() };
}

static EXIT_KEY: ExitKey = ExitKey::new();

pub fn ask_for_exit_hook() {
    EXIT_KEY.set(on_exit, ptr::without_provenance_mut(1));
}

/// The C library gives destructors four rounds. C++'s and Rust's thread-locals end in the first.
extern "C" fn on_exit(round: *mut c_void) {
    if round.addr() < 3 {
        return EXIT_KEY.set(on_exit, round.wrapping_byte_add(1));
    }
    // SAFETY: the program's own destructors have run.
    unsafe { announced::announce() };
    exit_hook::run(slot::get());
}
