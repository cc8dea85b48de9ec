//! Our `dlopen`. It has a recording keep the plugin's file, which may be deleted as soon as it is loaded.
//!
//! The real one searches the folders of its caller, which it knows by its return address. So ours
//! jumps to it with that in place.

use std::arch::naked_asm;
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use larder_sys::keeping_errno;
use larder_sys::sandbox::unless_confined;

use crate::frames::next_dlsym;

#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 24",
        ".cfi_adjust_cfa_offset 24",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "call {}",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "add rsp, 24",
        ".cfi_adjust_cfa_offset -24",
        "jmp rax",
        ".cfi_endproc",
        sym prepare,
    )
}

#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void {
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-32]!",
        ".cfi_def_cfa_offset 32",
        ".cfi_offset x29, -32",
        ".cfi_offset x30, -24",
        "stp x0, x1, [sp, #16]",
        "bl {}",
        "mov x16, x0",
        "ldp x0, x1, [sp, #16]",
        "ldp x29, x30, [sp], #32",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "br x16",
        ".cfi_endproc",
        sym prepare,
    )
}

/// Returns the `dlopen` that the program would have without us.
unsafe extern "C" fn prepare(path: *const c_char, flags: c_int) -> *mut c_void {
    static NEXT: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    keeping_errno(|| {
        if !path.is_null() && flags & libc::RTLD_NOLOAD == 0 {
            // SAFETY: it is the program's argument for `dlopen`.
            let path = unsafe { CStr::from_ptr(path) }.to_bytes();
            // A bare name is looked for in other folders.
            if path.contains(&b'/') {
                unless_confined(|| keep(Path::new(OsStr::from_bytes(path))));
            }
        }
        if NEXT.load(Relaxed).is_null() {
            // SAFETY: the scope is valid, and the name is a C string.
            NEXT.store(
                unsafe { next_dlsym()(libc::RTLD_NEXT, c"dlopen".as_ptr()) },
                Relaxed,
            );
        }
        NEXT.load(Relaxed)
    })
}

fn keep(path: &Path) {
    const PTHREAD_CANCEL_DISABLE: c_int = 1;
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: c_int, previous: &mut c_int) -> c_int;
    }
    let mut previous = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut previous);
    larder_track::recording::keep_module(path);
    crate::tracking::fit_stack_depth_to(path);
    pthread_setcancelstate(previous, &mut 0);
}
