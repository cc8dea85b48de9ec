//! Passes a word from a thread to each thread that it creates.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Once, OnceLock};

use libc::{pthread_attr_t, pthread_t};

use super::imports::{self, Import};
use super::workers::{Create, Routine};
use super::{sandbox, thread};

/// What the creating thread passes on, unless that is zero, and what the new thread does with it.
type Functions = (fn() -> u64, fn(u64));

static FUNCTIONS: OnceLock<Functions> = OnceLock::new();
static CREATE: Import = Import::new(c"pthread_create");

/// Only the first call counts. It has no effect where glibc's `pthread_create` cannot be stood in
/// front of: in a static executable, in a library that can be unloaded, and under a sanitizer.
pub fn watch(give: fn() -> u64, receive: fn(u64)) {
    static REDIRECTED: Once = Once::new();

    FUNCTIONS.get_or_init(|| (give, receive));
    REDIRECTED.call_once(|| {
        sandbox::unless_confined(|| {
            if imports::is_this_module_permanent() {
                // SAFETY: as was just checked, and the stand-in passes its call on.
                unsafe { imports::redirect(&[(&CREATE, pthread_create as _)]) };
            }
        });
    });
}

unsafe extern "C" fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    // SAFETY: only the redirection leads here, and the rest is passed on to the caller.
    unsafe {
        create(routine, argument, |routine, argument| {
            CREATE.real::<Create>()(thread, attributes, routine, argument)
        })
    }
}

/// It lies on the creating thread's stack, so that passing it on allocates nothing.
struct Start {
    routine: Routine,
    argument: *mut c_void,
    word: u64,
    receive: fn(u64),
    is_read: AtomicU32,
}

/// Calls `create` with a routine and an argument that do what these two do, and inherit the word.
///
/// # Safety
///
/// `create` returns zero exactly if it has started a thread that calls what it is given.
pub unsafe fn create(
    routine: Routine,
    argument: *mut c_void,
    create: impl FnOnce(Routine, *mut c_void) -> c_int,
) -> c_int {
    let given = FUNCTIONS.get().map(|&(give, receive)| (give(), receive));
    let Some((word @ 1.., receive)) = given else {
        return create(routine, argument);
    };
    let start = Start {
        routine,
        argument,
        word,
        receive,
        is_read: AtomicU32::new(0),
    };
    let error = create(enter, (&raw const start).cast_mut().cast());
    while error == 0 && start.is_read.load(Acquire) == 0 {
        thread::nap();
    }
    error
}

unsafe extern "C-unwind" fn enter(start: *mut c_void) -> *mut c_void {
    let start = start.cast_const().cast::<Start>();
    // SAFETY: the creating thread keeps it until the store. The routine is the program's own.
    unsafe {
        let (routine, argument) = ((*start).routine, (*start).argument);
        let (word, receive) = ((*start).word, (*start).receive);
        (*start).is_read.store(1, Release);
        receive(word);
        routine(argument)
    }
}
