//! Our `dlsym`. It hooks what the real one finds, and hides our exports where nothing is behind them.
//!
//! The real one gives `RTLD_NEXT` and `RTLD_DEFAULT` their meaning by its return address. So for
//! every name but the hooked ones, ours jumps to it with the caller's return address in place.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::{Address, Hook, hooked, scope};
use crate::region;
use larder_sys::keeping_errno;
use larder_sys::objects;

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> Address;

/// Returned in two registers: a function to jump to, or else the result.
#[repr(C)]
struct Decision {
    result: Address,
    pass_to: Option<Dlsym>,
}

#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> Address {
    naked_asm!(
        ".cfi_startproc",
        "mov rdx, [rsp]",
        "sub rsp, 24",
        ".cfi_adjust_cfa_offset 24",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "call {}",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "add rsp, 24",
        ".cfi_adjust_cfa_offset -24",
        "test rdx, rdx",
        "jz 2f",
        "jmp rdx",
        "2: ret",
        ".cfi_endproc",
        sym decide,
    )
}

#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> Address {
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-32]!",
        ".cfi_def_cfa_offset 32",
        ".cfi_offset x29, -32",
        ".cfi_offset x30, -24",
        "stp x0, x1, [sp, #16]",
        "mov x2, x30",
        "bl {}",
        "mov x16, x1",
        "cbz x16, 2f",
        "ldp x0, x1, [sp, #16]",
        "2: ldp x29, x30, [sp], #32",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "cbz x16, 3f",
        "br x16",
        "3: ret",
        ".cfi_endproc",
        sym decide,
    )
}

unsafe extern "C" fn decide(handle: *mut c_void, name: *const c_char, caller: Address) -> Decision {
    keeping_errno(|| {
        super::function::search_new_libraries();
        // SAFETY: these are the program's arguments for `dlsym`.
        let result = unsafe {
            Hook::named(name).and_then(|hook| region::outside(|| answer(handle, hook, caller)))
        };
        match result {
            Some(result) => Decision {
                result,
                pass_to: None,
            },
            None => Decision {
                result: ptr::null_mut(),
                pass_to: Some(next_dlsym()),
            },
        }
    })
}

/// The result for a hooked name, or `None` where the real `dlsym` gives the right one.
///
/// # Safety
/// `handle` is a valid first argument for `dlsym`.
unsafe fn answer(handle: *mut c_void, hook: Hook, caller: Address) -> Option<Address> {
    let real = if handle == libc::RTLD_NEXT {
        // A library behind us never sees our export. It wraps the call, as we do.
        let is_behind = objects::position_of(caller) >= objects::position_of(decide as Address);
        if is_behind || scope::in_global(hook).is_some() {
            return None;
        }
        None
    } else {
        // SAFETY: the caller's promise.
        let found = unsafe { next_dlsym()(handle, hook.name().as_ptr()) };
        match (found == hook.export(), handle == libc::RTLD_DEFAULT) {
            // The real one keeps a library loaded once this scope has given out its function.
            (true, true) => (scope::in_global(hook).inspect(|&real| objects::keep_loaded(real)))
                .or_else(|| scope::beside(hook, caller)),
            (true, false) => scope::in_global(hook),
            (false, false) if !found.is_null() => Some(found),
            (false, _) => return None,
        }
    };
    Some(match real {
        Some(real) => {
            let result = hooked(hook, real, caller);
            objects::forget_error();
            result
        }
        // Failing once more leaves the error that the program expects.
        None => scope::in_global(hook).unwrap_or(ptr::null_mut()),
    })
}

/// The `dlsym` that the program would have without us: glibc's, or another library's wrapper.
pub fn next_dlsym() -> Dlsym {
    /// glibc moved `dlsym` in 2.34. The others are its first versions on x86-64 and AArch64.
    const VERSIONS: [&CStr; 3] = [c"GLIBC_2.34", c"GLIBC_2.2.5", c"GLIBC_2.17"];
    static NEXT: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

    let mut next = NEXT.load(Relaxed);
    if next.is_null() {
        let name = c"dlsym".as_ptr();
        // SAFETY: the scope is valid, and the names are C strings.
        let glibcs = VERSIONS
            .iter()
            .map(|version| unsafe { libc::dlvsym(libc::RTLD_NEXT, name, version.as_ptr()) })
            .find(|found| !found.is_null())
            .unwrap_or_else(|| super::undefined(c"dlsym"));
        // SAFETY: it is `dlsym`, and finds at least itself.
        next = unsafe { transmute::<Address, Dlsym>(glibcs)(libc::RTLD_NEXT, name) };
        NEXT.store(next, Relaxed);
    }
    // SAFETY: the name gives the type.
    unsafe { transmute::<Address, Dlsym>(next) }
}
