//! Weak references to a sanitizer's runtime, which stable Rust can make only in assembly.

cfg_select! {
    all(
        any(target_os = "linux", target_os = "android"),
        any(target_arch = "x86_64", target_arch = "aarch64"),
        target_pointer_width = "64",
    ) => {
        /// Whether a checker can be found in this build.
        pub const IS_SUPPORTED: bool = true;

        macro_rules! address_of {
            ($name:ident) => {{
                let address: *const ();
                #[cfg(target_arch = "x86_64")]
                core::arch::asm!(
                    concat!(".weak ", stringify!($name)),
                    concat!("mov {0}, qword ptr [rip + ", stringify!($name), "@GOTPCREL]"),
                    out(reg) address,
                    options(pure, nomem, nostack, preserves_flags),
                );
                #[cfg(target_arch = "aarch64")]
                core::arch::asm!(
                    concat!(".weak ", stringify!($name)),
                    concat!("adrp {0}, :got:", stringify!($name)),
                    concat!("ldr {0}, [{0}, :got_lo12:", stringify!($name), "]"),
                    out(reg) address,
                    options(pure, nomem, nostack, preserves_flags),
                );
                address
            }};
        }
    }
    _ => {
        /// Whether a checker can be found in this build.
        pub const IS_SUPPORTED: bool = cfg!(larder_asan);

        macro_rules! address_of {
            ($name:ident) => {
                core::ptr::null::<()>()
            };
        }
    }
}
pub(super) use address_of;

/// The function of this name and type, if the process has one.
macro_rules! weak {
    ($name:ident: fn($($parameter:ty),*) $(-> $result:ty)?) => {
        // SAFETY: the assembly reads a word that the loader has filled in: null, or the function.
        unsafe {
            core::mem::transmute::<*const (), Option<unsafe extern "C" fn($($parameter),*) $(-> $result)?>>(
                $crate::checker::symbols::address_of!($name),
            )
        }
    };
}
pub(super) use weak;

type Mark = Option<unsafe extern "C" fn(*const u8, usize)>;

// A build for AddressSanitizer has its runtime on every system.
#[cfg(larder_asan)]
unsafe extern "C" {
    fn __asan_poison_memory_region(start: *const u8, len: usize);
    fn __asan_unpoison_memory_region(start: *const u8, len: usize);
}

pub(super) fn poison() -> Mark {
    cfg_select! {
        larder_asan => { Some(__asan_poison_memory_region) }
        _ => { weak!(__asan_poison_memory_region: fn(*const u8, usize)) }
    }
}

pub(super) fn unpoison() -> Mark {
    cfg_select! {
        larder_asan => { Some(__asan_unpoison_memory_region) }
        _ => { weak!(__asan_unpoison_memory_region: fn(*const u8, usize)) }
    }
}
