//! What this crate knows of the calling thread. Reading it never allocates, even in a signal handler.

use std::cell::Cell;

/// It starts as zeros.
#[repr(C)]
pub(super) struct Locals {
    pub(super) held_locks: Cell<u32>,
    pub(super) blocks_signals: Cell<bool>,
    pub(super) is_in_exclusive_section: Cell<bool>,
    pub(super) is_in_region: Cell<bool>,
    /// It is on a spare stack, or has a large one of its own.
    pub(super) has_deep_stack: Cell<bool>,
    /// One of a recording's threads.
    pub(super) is_larders: Cell<bool>,
    /// What it maps is Larder's own.
    pub(super) is_mapping_own: Cell<bool>,
    pub(super) stack: super::stack::Bounds,
}

#[cfg(all(feature = "initial-exec-tls", target_arch = "x86_64"))]
#[inline(always)]
pub(super) fn with<R>(work: impl FnOnce(&Locals) -> R) -> R {
    let locals: *const Locals;
    // SAFETY: this is the address of the thread's copy of the variable below, which lasts as long
    // as the thread. Zeros are a valid value.
    work(unsafe {
        std::arch::asm!(
            "mov {locals}, qword ptr fs:[0]",
            "add {locals}, qword ptr [rip + {name}_locals@GOTTPOFF]",
            locals = out(reg) locals,
            name = sym NAME,
            options(nostack, pure, readonly),
        );
        &*locals
    })
}

/// As in `slot`, this keeps a shared library from calling `__tls_get_addr`.
#[cfg(all(feature = "initial-exec-tls", target_arch = "x86_64"))]
static NAME: u8 = 0;

#[cfg(all(feature = "initial-exec-tls", target_arch = "x86_64"))]
std::arch::global_asm!(
    ".pushsection .tbss,\"awT\",@nobits",
    ".balign 8",
    ".globl {name}_locals",
    ".hidden {name}_locals",
    ".type {name}_locals,@tls_object",
    ".size {name}_locals,{size}",
    "{name}_locals:",
    ".zero {size}",
    ".popsection",
    name = sym NAME,
    size = const size_of::<Locals>(),
);

#[cfg(not(all(feature = "initial-exec-tls", target_arch = "x86_64")))]
#[inline(always)]
pub(super) fn with<R>(work: impl FnOnce(&Locals) -> R) -> R {
    thread_local! {
        // SAFETY: zeros are a valid value.
        static LOCALS: Locals = const { unsafe { std::mem::zeroed() } };
    }
    LOCALS.with(work)
}
