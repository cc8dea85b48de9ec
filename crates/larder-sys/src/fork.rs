//! The one ordered list of fork handlers, which hold Larder's locks across `fork` so that the child
//! inherits whole state.
//!
//! The C library prepares the handlers that were registered first last. Ours should be those,
//! because another library's may wait for a thread that is allocating. So the host registers them
//! as it is loaded. The C library drops them when the module is unloaded.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use crate::lock::Lock;

/// The order in which locks nest. Stages prepare in this order, and finish in the reverse.
#[derive(Clone, Copy)]
pub enum Stage {
    /// The C API's scratch and frame arenas.
    Arenas,
    /// A region that stands in for `malloc`.
    Region,
    /// Takes no lock, but before glibc 2.35 waits for stack walks. Those wait for the loader's lock,
    /// whose holder may allocate.
    Unwinder,
    Tracker,
    /// The host's list of its guests.
    Guests,
    Heap,
    /// The records of a checker's blocks.
    Checked,
}

const STAGES: usize = Stage::Checked as usize + 1;

/// The forking thread calls `before`, and then one of the other two.
pub struct Handlers {
    pub before: unsafe fn(),
    pub in_parent: unsafe fn(),
    /// The child has only this thread.
    pub in_child: unsafe fn(),
}

static WATCHED: [AtomicPtr<Handlers>; STAGES] = [const { AtomicPtr::new(ptr::null_mut()) }; _];
/// The stages that the fork under way has prepared. Another may be added meanwhile.
static PREPARED: Lock<[Option<&Handlers>; STAGES]> = Lock::new([None; _]);

/// Gives a stage its handlers. Repeating the call costs one load.
#[inline]
pub fn watch(stage: Stage, handlers: &'static Handlers) {
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);

    let slot = &WATCHED[stage as usize];
    if cfg!(larder_posix) && slot.load(Relaxed).is_null() {
        slot.store(ptr::from_ref(handlers).cast_mut(), Release);
        // The flag is set first, because the C library may allocate.
        if !IS_REGISTERED.swap(true, Relaxed) {
            register(before, in_parent, in_child);
        }
    }
}

#[cold]
fn register(_before: extern "C" fn(), _in_parent: extern "C" fn(), _in_child: extern "C" fn()) {
    #[cfg(larder_posix)]
    // SAFETY: the C library calls them in pairs, as they expect.
    crate::keeping_errno(|| unsafe {
        libc::pthread_atfork(Some(_before), Some(_in_parent), Some(_in_child))
    });
}

extern "C" fn before() {
    // SAFETY: `finish` releases the lock and calls each stage's other handler. A slot is null or
    // points to a static.
    unsafe {
        PREPARED.hold_for_fork();
        for (stage, slot) in WATCHED.iter().enumerate() {
            let handlers = slot.load(Acquire).as_ref();
            PREPARED.lock()[stage] = handlers;
            handlers.inspect(|handlers| (handlers.before)());
        }
    }
}

fn finish(handler: fn(&Handlers) -> unsafe fn()) {
    let prepared = *PREPARED.lock();
    // SAFETY: this thread has run `before`, which prepared just these stages.
    unsafe {
        (prepared.into_iter().flatten().rev()).for_each(|handlers| handler(handlers)());
        PREPARED.release_after_fork();
    }
}

extern "C" fn in_parent() {
    finish(|handlers| handlers.in_parent);
}

extern "C" fn in_child() {
    crate::sandbox::after_fork_in_child();
    finish(|handlers| handlers.in_child);
}
