//! Tells the heap of threads that never allocate.
//!
//! A `free` cannot start the background thread, since glibc may call it under a lock that
//! `pthread_create` takes. So the heap must know of a worker that only frees before it does so.

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use larder_heap::background;
use libc::{pthread_attr_t, pthread_key_t, pthread_t};

/// `pthread_exit` and cancellation unwind through it.
type Routine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;
type Create =
    unsafe extern "C" fn(*mut pthread_t, *const pthread_attr_t, Routine, *mut c_void) -> c_int;

struct System {
    create: Create,
    /// Its destructor sees a thread end.
    key: Option<pthread_key_t>,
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
    if let Some(key) = system().key {
        // SAFETY: the key exists, and its destructor ignores the value.
        unsafe { libc::pthread_setspecific(key, ptr::dangling()) };
    }
    // SAFETY: the routine was stored before this thread was created.
    unsafe { transmute(ROUTINES[index].load(Relaxed)) }
}

extern "C" fn end(_: *mut c_void) {
    background::remove_worker();
}

/// The library's constructor calls this, so that no later call needs the loader's lock.
pub fn prepare() {
    system();
}

fn system() -> &'static System {
    static SYSTEM: OnceLock<System> = OnceLock::new();
    // SAFETY: the C library, which this one links, defines the function with this type.
    SYSTEM.get_or_init(|| unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, c"pthread_create".as_ptr());
        let mut key = 0;
        System {
            create: transmute::<*mut c_void, Create>(next),
            key: (libc::pthread_key_create(&mut key, Some(end)) == 0).then_some(key),
        }
    })
}

fn is_larders(routine: Routine) -> bool {
    unsafe extern "C" {
        static __ehdr_start: u8;
        static _etext: u8;
    }
    (&raw const __ehdr_start..&raw const _etext).contains(&(routine as *const u8))
}

fn entry_for(routine: Routine) -> Option<Routine> {
    let routine = routine as *mut ();
    let is_its = |place: &AtomicPtr<()>| {
        let taken = place.compare_exchange(ptr::null_mut(), routine, Relaxed, Relaxed);
        taken.err().is_none_or(|other| other == routine)
    };
    ROUTINES.iter().position(is_its).map(|index| ENTRIES[index])
}

/// # Safety
/// POSIX's contract.
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    let system = system();
    // SAFETY: passed on to the caller. An entry does what its routine does.
    let create = |routine| unsafe { (system.create)(thread, attributes, routine, argument) };
    let is_counted = system.key.is_some() && !is_larders(routine);
    let Some(entry) = is_counted.then(|| entry_for(routine)).flatten() else {
        return create(routine);
    };
    background::add_worker();
    let error = create(entry);
    match error {
        0 => background::after_creating_worker(),
        _ => background::remove_worker(),
    }
    error
}
