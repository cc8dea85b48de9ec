//! What the walk needs to know of 32-bit x86.

use std::arch::{asm, naked_asm};
use std::ffi::c_void;
use std::mem::offset_of;

use gimli::{Register, Vendor, X86};

use super::stack::SignalContext;
use super::{Address, Captured, Start};

pub(super) const STACK_POINTER: Register = X86::ESP;
pub(super) const FRAME_POINTER: Register = X86::EBP;
pub(super) const VENDOR: Vendor = Vendor::Default;
/// The low bits that all return addresses share.
pub(super) const ALIGNMENT_BITS: u32 = 0;
pub(super) const CODE_ADDRESS_MASK: usize = usize::MAX;
/// The kernel has two layouts of a signal's frame, which the unwind data does not tell apart.
pub(super) const SIGNAL_CONTEXT: Option<SignalContext> = None;

/// # Safety
///
/// `out` and `capacity` make a mutable slice.
#[inline(always)]
pub(super) unsafe fn walk_from_caller(out: *mut Address, capacity: usize) -> Captured {
    // SAFETY: passed on to the caller, whose registers these are.
    Start::with(
        capacity,
        #[inline(always)]
        |start| unsafe { super::walk(out, capacity, start.pc, start.sp, start.fp) },
    )
}

#[unsafe(naked)]
pub(super) extern "C" fn read_caller_registers(start: &mut Start) {
    naked_asm!(
        ".cfi_startproc",
        "mov ecx, [esp + 4]",
        "mov eax, [esp]",
        "mov [ecx + {pc}], eax",
        "lea eax, [esp + 4]",
        "mov [ecx + {sp}], eax",
        "mov [ecx + {fp}], ebp",
        "ret",
        ".cfi_endproc",
        pc = const offset_of!(Start, pc),
        sp = const offset_of!(Start, sp),
        fp = const offset_of!(Start, fp),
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
        asm!("mov {}, [{}]", lateout(reg) word, in(reg) address, options(nostack, readonly, preserves_flags));
    }
    word
}

/// The addresses of `_dl_find_object` and `_r_debug`, each null if the C library lacks it.
#[inline(always)]
pub(super) fn loader_symbols() -> (*const c_void, *const c_void) {
    let (find_object, debug);
    // SAFETY: finds the global offset table, and reads two of its entries.
    unsafe {
        asm!(
            ".weak _dl_find_object",
            ".weak _r_debug",
            "call 2f",
            "2: popl {1}",
            "3: addl $_GLOBAL_OFFSET_TABLE_ + (3b - 2b), {1}",
            "movl _dl_find_object@GOT({1}), {0}",
            "movl _r_debug@GOT({1}), {1}",
            out(reg) find_object,
            out(reg) debug,
            options(att_syntax, pure, nomem),
        );
    }
    (find_object, debug)
}
