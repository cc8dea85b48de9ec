//! The slot as a pthread key. Apple's loader, and Rust on Android, free `thread_local!` values from a
//! key of their own, before an exit hook could read them.

use std::ffi::c_void;
use std::ptr;

use super::ExitKey;
use crate::{exit_hook, process};

static KEY: ExitKey = ExitKey::new();

#[inline(always)]
pub fn get() -> *const () {
    // SAFETY: the key is never deleted.
    let read = |key| unsafe { libc::pthread_getspecific(key) };
    match KEY.existing().map_or(ptr::null_mut(), read) {
        value if value.is_null() => crate::slot::zeros(),
        value => value.cast(),
    }
}

pub fn set(value: *const ()) {
    KEY.set(on_exit, value.cast_mut().cast());
    if KEY.existing().is_none() {
        process::warn(format_args!("the process has no thread-specific key left"));
        std::process::abort();
    }
}

/// The system calls again for a few rounds while the slot is set.
extern "C" fn on_exit(value: *mut c_void) {
    exit_hook::run(value.cast());
}

/// Has a function called when this module is loaded.
#[macro_export]
macro_rules! at_load {
    ($function:path) => {
        #[used]
        #[cfg_attr(target_os = "android", unsafe(link_section = ".init_array.00000"))]
        #[cfg_attr(
            target_vendor = "apple",
            unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs")
        )]
        static AT_LOAD: extern "C" fn() = {
            extern "C" fn loaded() {
                // The system does not withdraw a key's destructor, nor stop the heap's thread.
                $crate::modules::stay_loaded();
                $function();
            }
            loaded
        };
    };
}
pub use at_load;
