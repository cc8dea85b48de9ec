//! What the walk needs to know of AArch64.

use std::arch::{asm, naked_asm};
use std::ffi::c_void;

use gimli::{AArch64, Register, Vendor};

use super::stack::SignalContext;
use super::{Address, Captured, Start};

pub(super) const STACK_POINTER: Register = AArch64::SP;
pub(super) const FRAME_POINTER: Register = AArch64::X29;
pub(super) const VENDOR: Vendor = Vendor::AArch64;
/// The low bits that all return addresses share.
pub(super) const ALIGNMENT_BITS: u32 = 2;
/// Strips pointer authentication codes.
pub(super) const CODE_ADDRESS_MASK: usize = (1 << 48) - 1;
/// Interrupted code may hold its return address in a register, which the walk does not follow.
pub(super) const SIGNAL_CONTEXT: Option<SignalContext> = None;

/// # Safety
///
/// `out` and `capacity` make a mutable slice.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn walk_from_caller(out: *mut Address, capacity: usize) -> Captured {
    naked_asm!(
        ".cfi_startproc",
        "mov x2, x30",
        "mov x3, sp",
        "mov x4, x29",
        "b {walk}",
        ".cfi_endproc",
        walk = sym super::walk,
    )
}

#[unsafe(naked)]
pub(super) extern "C" fn read_caller_registers(start: &mut Start) {
    naked_asm!(
        ".cfi_startproc",
        "mov x1, sp",
        "stp x30, x1, [x0]",
        "str x29, [x0, #16]",
        "ret",
        ".cfi_endproc"
    )
}

/// Reads a word that belongs to no Rust object.
///
/// # Safety
///
/// The word is readable.
#[inline(always)]
pub(super) unsafe fn load(address: usize) -> usize {
    let word;
    // SAFETY: passed on to the caller.
    unsafe {
        asm!("ldr {}, [{}]", lateout(reg) word, in(reg) address, options(nostack, readonly, preserves_flags));
    }
    word
}

/// The addresses of `_dl_find_object` and `_r_debug`, each null if the C library lacks it.
#[inline(always)]
pub(super) fn loader_symbols() -> (*const c_void, *const c_void) {
    let (find_object, debug);
    // SAFETY: reads two entries of the global offset table.
    unsafe {
        asm!(
            ".weak _dl_find_object",
            ".weak _r_debug",
            "adrp {0}, :got:_dl_find_object",
            "ldr {0}, [{0}, :got_lo12:_dl_find_object]",
            "adrp {1}, :got:_r_debug",
            "ldr {1}, [{1}, :got_lo12:_r_debug]",
            out(reg) find_object,
            out(reg) debug,
            options(nostack, pure, nomem, preserves_flags),
        );
    }
    (find_object, debug)
}
