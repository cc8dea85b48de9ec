//! macOS and iOS. The module is never unloaded, so the thread runs until the process ends.

use std::cell::UnsafeCell;
use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU32};

pub use super::pthread::Thread;

/// What the thread sleeps on, since waiting on an address is public only from macOS 14.4.
struct Alarm {
    mutex: UnsafeCell<libc::pthread_mutex_t>,
    condition: UnsafeCell<libc::pthread_cond_t>,
}

// SAFETY: both are made to be shared.
unsafe impl Sync for Alarm {}

static ALARM: Alarm = Alarm {
    mutex: UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER),
    condition: UnsafeCell::new(libc::PTHREAD_COND_INITIALIZER),
};

static NAME: AtomicPtr<c_char> = AtomicPtr::new(ptr::null_mut());

pub fn is_first_thread() -> bool {
    // SAFETY: a plain query.
    unsafe { libc::pthread_main_np() != 0 }
}

/// # Safety
///
/// The process has no thread that uses the alarm.
pub(super) unsafe fn prepare(name: &'static CStr) -> bool {
    NAME.store(name.as_ptr().cast_mut(), Relaxed);
    // SAFETY: passed on to the caller. In the child of a `fork`, they still record the parent's thread.
    unsafe {
        ALARM.mutex.get().write(libc::PTHREAD_MUTEX_INITIALIZER);
        ALARM.condition.get().write(libc::PTHREAD_COND_INITIALIZER);
    }
    true
}

pub(super) fn ask_for_ordinary_priority(attributes: &mut libc::pthread_attr_t) {
    let class = libc::qos_class_t::QOS_CLASS_DEFAULT;
    // SAFETY: the call only writes the attributes.
    unsafe { libc::pthread_attr_set_qos_class_np(attributes, class, 0) };
}

/// No thread can name another.
pub(super) fn name_this_thread() {
    // SAFETY: `prepare` has stored a C string.
    unsafe { libc::pthread_setname_np(NAME.load(Relaxed)) };
}

/// # Safety
///
/// Nothing else joins the thread.
pub(super) unsafe fn join(thread: libc::pthread_t) {
    // SAFETY: passed on to the caller; the alarm is initialised.
    unsafe {
        libc::pthread_mutex_lock(ALARM.mutex.get());
        libc::pthread_cond_signal(ALARM.condition.get());
        libc::pthread_mutex_unlock(ALARM.mutex.get());
        libc::pthread_join(thread, ptr::null_mut());
    }
}

pub fn wait_for(word: &AtomicU32, expected: u32, milliseconds: u32) {
    let timeout = libc::timespec {
        tv_sec: 0,
        tv_nsec: (milliseconds * 1_000_000) as _,
    };
    let (mutex, condition) = (ALARM.mutex.get(), ALARM.condition.get());
    // SAFETY: the alarm is initialised, and the mutex is held for the wait.
    unsafe {
        libc::pthread_mutex_lock(mutex);
        if word.load(Relaxed) == expected {
            libc::pthread_cond_timedwait_relative_np(condition, mutex, &timeout);
        }
        libc::pthread_mutex_unlock(mutex);
    }
}
