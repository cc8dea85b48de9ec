//! The systems with POSIX threads.

use std::ffi::c_void;

use crate::unix::ExitKey;

/// Has `hook` called with `argument`, which is not null, as this thread ends, if the system can.
/// Every call passes the same hook, and comes from the copy that stays loaded.
pub fn on_exit(hook: unsafe extern "C" fn(*mut c_void), argument: *mut c_void) {
    static KEY: ExitKey = ExitKey::new();
    KEY.set(hook, argument);
}
