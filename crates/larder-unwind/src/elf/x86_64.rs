//! What the walk needs to know of x86-64.

use std::arch::{asm, naked_asm};
use std::ffi::c_void;
use std::mem::offset_of;

use gimli::{Register, Vendor, X86_64};

use super::stack::SignalContext;
use super::{Address, Captured, Start};

pub(super) const STACK_POINTER: Register = X86_64::RSP;
pub(super) const FRAME_POINTER: Register = X86_64::RBP;
pub(super) const VENDOR: Vendor = Vendor::Default;
/// The low bits that all return addresses share.
pub(super) const ALIGNMENT_BITS: u32 = 0;
pub(super) const CODE_ADDRESS_MASK: usize = usize::MAX;

pub(super) const SIGNAL_CONTEXT: Option<SignalContext> = {
    const fn saved(register: libc::c_int) -> usize {
        offset_of!(libc::ucontext_t, uc_mcontext.gregs) + 8 * register as usize
    }
    Some(SignalContext {
        pc: saved(libc::REG_RIP),
        sp: saved(libc::REG_RSP),
        fp: saved(libc::REG_RBP),
    })
};

/// # Safety
///
/// `out` and `capacity` make a mutable slice.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn walk_from_caller(out: *mut Address, capacity: usize) -> Captured {
    naked_asm!(
        ".cfi_startproc",
        "mov rdx, [rsp]",
        "lea rcx, [rsp + 8]",
        "mov r8, rbp",
        "jmp {walk}",
        ".cfi_endproc",
        walk = sym super::walk,
    )
}

#[unsafe(naked)]
pub(super) extern "C" fn read_caller_registers(start: &mut Start) {
    naked_asm!(
        ".cfi_startproc",
        "mov rax, [rsp]",
        "mov [rdi], rax",
        "lea rax, [rsp + 8]",
        "mov [rdi + 8], rax",
        "mov [rdi + 16], rbp",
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
        asm!("mov {}, [{}]", lateout(reg) word, in(reg) address, options(nostack, readonly, preserves_flags));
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
            "mov {}, [rip + _dl_find_object@GOTPCREL]",
            "mov {}, [rip + _r_debug@GOTPCREL]",
            out(reg) find_object,
            out(reg) debug,
            options(nostack, pure, nomem, preserves_flags),
        );
    }
    (find_object, debug)
}
