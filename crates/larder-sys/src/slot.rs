//! One word of thread-local storage, which has no destructor. It starts out pointing at [`zeros`],
//! so that its user can read through it with no test for null.

use std::sync::atomic::AtomicU64;

#[repr(C, align(64))]
pub struct Zeros([AtomicU64; 1024]);

static ZEROS: Zeros = Zeros([const { AtomicU64::new(0) }; 1024]);

/// Nothing writes to them.
#[inline(always)]
pub const fn zeros() -> *const () {
    (&raw const ZEROS).cast()
}

#[cfg(all(
    not(larder_provider),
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
        ".pushsection .tdata,\"awT\",@progbits",
        ".balign 8",
        ".globl {name}_slot",
        ".hidden {name}_slot",
        ".type {name}_slot,@tls_object",
        ".size {name}_slot,8",
        "{name}_slot:",
        ".quad {zeros}",
        ".popsection",
        name = sym NAME,
        zeros = sym super::ZEROS,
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

    #[inline(always)]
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

#[cfg(larder_provider)]
use super::provider::slot as storage;
#[cfg(all(
    not(larder_provider),
    any(target_os = "android", target_vendor = "apple")
))]
use super::unix::keyed_slot as storage;

#[cfg(not(any(
    larder_provider,
    target_os = "android",
    target_vendor = "apple",
    all(
        feature = "initial-exec-tls",
        target_os = "linux",
        target_arch = "x86_64"
    )
)))]
mod storage {
    use std::cell::Cell;

    crate::lasting_local! {
        static SLOT: Cell<*const ()> = super::zeros();
    }

    #[inline(always)]
    pub fn get() -> *const () {
        SLOT.try_with(Cell::get).unwrap_or(super::zeros())
    }

    #[inline(always)]
    pub fn set(value: *const ()) {
        let _ = SLOT.try_with(|slot| slot.set(value));
    }
}

pub use storage::{get, set};
