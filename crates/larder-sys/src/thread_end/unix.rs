//! Linux and macOS.

use std::ffi::c_void;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// Has `hook` called with `argument`, which is not null, as this thread ends, if the system can.
/// Every call passes the same hook, and comes from the copy that stays loaded.
pub fn on_exit(hook: unsafe extern "C" fn(*mut c_void), argument: *mut c_void) {
    const NONE: usize = usize::MAX;
    static KEY: AtomicUsize = AtomicUsize::new(NONE);

    let mut created = 0;
    // SAFETY: only a key that was created here is set or deleted.
    unsafe {
        if KEY.load(Acquire) == NONE
            && libc::pthread_key_create(&mut created, Some(hook)) == 0
            && (KEY.compare_exchange(NONE, created as usize, AcqRel, Acquire)).is_err()
        {
            libc::pthread_key_delete(created);
        }
        if let key @ ..NONE = KEY.load(Acquire) {
            libc::pthread_setspecific(key as libc::pthread_key_t, argument.cast_const());
        }
    }
}
