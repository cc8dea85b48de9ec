//! Stands in front of `pthread_setname_np`, so that a recording hears of a thread's name at once.

use std::ffi::{c_char, c_int};

use libc::pthread_t;

use super::imports::Import;
use crate::thread_info::{id_of, note_name};

static SET_NAME: Import = Import::new(c"pthread_setname_np");

pub(super) const STAND_IN: (&Import, *const ()) = (&SET_NAME, set_name as _);

unsafe extern "C-unwind" fn set_name(thread: pthread_t, name: *const c_char) -> c_int {
    type SetName = unsafe extern "C-unwind" fn(pthread_t, *const c_char) -> c_int;

    // SAFETY: the program's own call, for which the thread must be live.
    unsafe {
        let (id, error) = (id_of(thread), SET_NAME.real::<SetName>()(thread, name));
        if error == 0 {
            note_name(id, name);
        }
        error
    }
}
