//! One word of thread-local storage, which starts as null and has no destructor.

#[cfg(all(
    feature = "initial-exec-tls",
    target_os = "linux",
    target_arch = "x86_64"
))]
mod storage {
    //! In a shared library `thread_local!` calls `__tls_get_addr`, which is slow and may allocate.
    //! This slot lives in the static TLS block, at an offset that the loader fills in.

    use std::arch::{asm, global_asm};

    /// Lends its mangled name to the slot, so that two versions of this crate can be linked.
    static NAME: u8 = 0;

    global_asm!(
        ".pushsection .tbss,\"awT\",@nobits",
        ".balign 8",
        ".globl {name}_slot",
        ".hidden {name}_slot",
        ".type {name}_slot,@tls_object",
        ".size {name}_slot,8",
        "{name}_slot:",
        ".zero 8",
        ".popsection",
        name = sym NAME,
    );

    #[inline(always)]
    pub fn get() -> *const () {
        let value;
        // SAFETY: reads this thread's copy of the slot declared above.
        unsafe {
            asm!(
                "mov {value}, qword ptr [rip + {name}_slot@GOTTPOFF]",
                "mov {value}, qword ptr fs:[{value}]",
                value = out(reg) value,
                name = sym NAME,
                options(nostack, preserves_flags, pure, readonly),
            );
        }
        value
    }

    pub fn set(value: *const ()) {
        // SAFETY: writes this thread's copy of the slot declared above.
        unsafe {
            asm!(
                "mov {offset}, qword ptr [rip + {name}_slot@GOTTPOFF]",
                "mov qword ptr fs:[{offset}], {value}",
                offset = out(reg) _,
                value = in(reg) value,
                name = sym NAME,
                options(nostack, preserves_flags),
            );
        }
    }
}

#[cfg(target_os = "macos")]
use super::thread::slot as storage;

#[cfg(not(any(
    target_os = "macos",
    all(
        feature = "initial-exec-tls",
        target_os = "linux",
        target_arch = "x86_64"
    )
)))]
mod storage {
    use std::cell::Cell;

    crate::lasting_local! {
        static SLOT: Cell<*const ()> = std::ptr::null();
    }

    #[inline(always)]
    pub fn get() -> *const () {
        SLOT.try_with(Cell::get).unwrap_or_default()
    }

    pub fn set(value: *const ()) {
        let _ = SLOT.try_with(|slot| slot.set(value));
    }
}

pub use storage::{get, set};
