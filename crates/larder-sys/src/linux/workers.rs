//! Tells a heap that replaces `malloc` of the threads that the program creates.
//!
//! Its `free` cannot start the background thread, since glibc may call it under a lock that
//! `pthread_create` takes. So the heap must know of a worker that only frees before it does so.

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use libc::{pthread_attr_t, pthread_key_t, pthread_t};

use super::imports::{self, Import};

/// `pthread_exit` and cancellation unwind through it.
pub type Routine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;
pub type Create =
    unsafe extern "C" fn(*mut pthread_t, *const pthread_attr_t, Routine, *mut c_void) -> c_int;

pub struct Watcher {
    pub before_creating: fn(),
    pub after_creating: fn(),
    /// The thread is ending, or could not be created.
    pub on_end: fn(),
}

/// With a key whose destructor sees a thread end.
static WATCHER: OnceLock<(Watcher, pthread_key_t)> = OnceLock::new();
static CREATE: Import = Import::new(c"pthread_create");

crate::lasting_local! {
    static IS_CREATING_OWN: Cell<bool> = false;
}

/// Each of the program's start routines gets an entry, so that starting a thread allocates nothing.
/// The threads of any further routine are known to the heap once they allocate.
static ROUTINES: [AtomicPtr<()>; ENTRIES.len()] = [const { AtomicPtr::new(ptr::null_mut()) }; _];

macro_rules! entries {
    ($($index:literal)*) => { [$(enter::<$index>),*] };
}

const ENTRIES: [Routine; 32] = entries!(
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
);

unsafe extern "C-unwind" fn enter<const INDEX: usize>(argument: *mut c_void) -> *mut c_void {
    // SAFETY: it is the routine that the program gave with this argument.
    unsafe { begin(INDEX)(argument) }
}

#[inline(never)]
fn begin(index: usize) -> Routine {
    if let Some(&(_, key)) = WATCHER.get() {
        // SAFETY: the key exists, and its destructor ignores the value.
        unsafe { libc::pthread_setspecific(key, ptr::dangling()) };
    }
    // SAFETY: the routine was stored before this thread was created.
    unsafe { transmute(ROUTINES[index].load(Relaxed)) }
}

fn entry_for(routine: Routine) -> Option<Routine> {
    let routine = routine as *mut ();
    let is_its = |place: &AtomicPtr<()>| {
        let taken = place.compare_exchange(ptr::null_mut(), routine, Relaxed, Relaxed);
        taken.err().is_none_or(|other| other == routine)
    };
    ROUTINES.iter().position(is_its).map(|index| ENTRIES[index])
}

/// Has `watcher` hear of the threads that go through [`create`].
///
/// # Safety
///
/// This module is never unloaded.
pub unsafe fn watch(watcher: Watcher) {
    extern "C" fn end(_: *mut c_void) {
        WATCHER.get().inspect(|(watcher, _)| (watcher.on_end)());
    }
    let mut key = 0;
    // SAFETY: the destructor stays loaded, as the caller promises.
    if unsafe { libc::pthread_key_create(&mut key, Some(end)) } == 0 {
        _ = WATCHER.set((watcher, key));
    }
}

/// Calls `create` with `routine`, or with a routine that does the same and is watched.
pub fn create(routine: Routine, create: impl FnOnce(Routine) -> c_int) -> c_int {
    let watcher = WATCHER.get().filter(|_| !IS_CREATING_OWN.get());
    let Some(((watcher, _), entry)) = watcher.and_then(|it| Some((it, entry_for(routine)?))) else {
        return create(routine);
    };
    (watcher.before_creating)();
    let error = create(entry);
    match error {
        0 => (watcher.after_creating)(),
        _ => (watcher.on_end)(),
    }
    error
}

/// The threads that `spawn` creates are Larder's own, and not watched.
pub fn create_own<T>(spawn: impl FnOnce() -> T) -> T {
    let before = IS_CREATING_OWN.replace(true);
    let result = spawn();
    IS_CREATING_OWN.set(before);
    result
}

/// Sends glibc's `pthread_create` through [`create`], for a linked copy, which cannot define the name.
///
/// # Safety
///
/// This module is never unloaded, and the process is still starting.
pub unsafe fn stand_in() {
    unsafe extern "C" fn pthread_create(
        thread: *mut pthread_t,
        attributes: *const pthread_attr_t,
        routine: Routine,
        argument: *mut c_void,
    ) -> c_int {
        // SAFETY: only the redirection leads here, and the rest is passed on to the caller.
        create(routine, |routine| unsafe {
            CREATE.real::<Create>()(thread, attributes, routine, argument)
        })
    }
    // SAFETY: passed on to the caller, and the stand-in passes its call on.
    unsafe { imports::redirect(&[(&CREATE, pthread_create as _)]) };
}

/// Where the C library's own allocations lie, whoever serves them.
pub fn address_of_a_c_block() -> usize {
    // SAFETY: the block is freed unused.
    super::keeping_errno(|| unsafe {
        let block = std::hint::black_box(libc::malloc(1));
        libc::free(block);
        block.addr()
    })
}
