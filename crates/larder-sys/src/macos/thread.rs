//! Threads on macOS: waiting and exit.

pub use std::thread::sleep;

use std::ptr;
use std::sync::atomic::AtomicU32;

use super::keeping_errno;
pub use crate::no_liveness::LivenessMutex;
pub use crate::unix::thread_id as id;

/// Waiting on an address is public only from macOS 14.4, so a waiter polls.
pub fn wait(_word: &AtomicU32, _expected: u32) {
    nap();
}

pub fn wake_one(_word: &AtomicU32) {}

pub fn nap() {
    let pause = libc::timespec {
        tv_sec: 0,
        tv_nsec: 20_000,
    };
    // SAFETY: the call only reads the time.
    keeping_errno(|| unsafe { libc::nanosleep(&pause, ptr::null_mut()) });
}

/// The slot is a pthread key. The loader frees `thread_local!` values from a key of its own, before
/// an exit hook could read them.
pub(crate) mod slot {
    use std::ffi::c_void;
    use std::ptr;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::{AcqRel, Acquire};

    use crate::process;

    /// The system keeps the low keys for itself.
    const NO_KEY: usize = 0;
    static KEY: AtomicUsize = AtomicUsize::new(NO_KEY);

    #[inline(always)]
    pub fn get() -> *const () {
        let value: *const () = match KEY.load(Acquire) {
            NO_KEY => ptr::null(),
            // SAFETY: the key is never deleted.
            key => unsafe { libc::pthread_getspecific(key as _) }.cast(),
        };
        if value.is_null() {
            crate::slot::zeros()
        } else {
            value
        }
    }

    pub fn set(value: *const ()) {
        let key = match KEY.load(Acquire) {
            NO_KEY => create_key(),
            key => key,
        };
        // SAFETY: the key is never deleted.
        unsafe { libc::pthread_setspecific(key as _, value.cast()) };
    }

    #[cold]
    fn create_key() -> usize {
        let mut key = 0;
        // SAFETY: the destructor is a safe function, whose module stays loaded.
        if unsafe { libc::pthread_key_create(&mut key, Some(on_exit)) } != 0 {
            process::warn(format_args!("the process has no thread-specific key left"));
            std::process::abort();
        }
        (KEY.compare_exchange(NO_KEY, key as usize, AcqRel, Acquire))
            // SAFETY: no other thread has seen this key.
            .inspect_err(|_| _ = unsafe { libc::pthread_key_delete(key) })
            .map_or_else(|earlier| earlier, |_| key as usize)
    }

    /// The system has cleared the slot. It calls again for a few rounds while the slot is set.
    extern "C" fn on_exit(value: *mut c_void) {
        set(value.cast());
        super::EXIT_HOOK.get().inspect(|hook| hook(&()));
    }
}

pub static EXIT_HOOK: crate::callback::Callback<(), ()> = crate::callback::Callback::new();

/// Defines `$arm`, which a thread whose slot is set calls to have `$hook` called when it ends.
#[macro_export]
macro_rules! at_thread_exit {
    ($arm:ident, $hook:path) => {
        fn $arm() {
            $crate::thread::EXIT_HOOK.set(Some(|()| $hook()));
        }
    };
}
pub use at_thread_exit;

/// Has a function called when this module is loaded.
#[macro_export]
macro_rules! at_load {
    ($function:path) => {
        #[used]
        #[unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs")]
        static AT_LOAD: extern "C" fn() = {
            extern "C" fn loaded() {
                // The system withdraws neither a key's destructor nor a handler of `fork`.
                $crate::modules::stay_loaded();
                $function();
            }
            loaded
        };
    };
}
pub use at_load;
