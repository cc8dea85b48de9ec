//! The program's callbacks for each allocation, free and frame.
//!
//! For each address, allocations and frees alternate. That takes a table of the blocks that have
//! been announced, since callbacks come and go while blocks live. An event is sent by the thread
//! that owns the block, after it has obtained it or before it gives it up, and with no lock held.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use larder_heap::thread::{current, is_interrupted, with_heap};
use larder_sys::without_cancellation;

use super::announced::{Announced, CacheLine, SHARDS, shard_of};
use super::category::Category;
use super::settings::{self, SettingError};
use super::thread::{INSIDE, Thread};

/// It crosses between modules. Each function gets the context first, and a category as its index.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Callbacks {
    pub context: *mut c_void,
    /// Says whether the block's free is wanted too.
    pub allocated: Option<unsafe extern "C" fn(*mut c_void, *const c_void, usize, u32) -> bool>,
    pub freed: Option<unsafe extern "C" fn(*mut c_void, *const c_void, usize, u32)>,
    pub frame: Option<unsafe extern "C" fn(*mut c_void)>,
}

impl Callbacks {
    fn wants_blocks(&self) -> bool {
        self.allocated.is_some() || self.freed.is_some()
    }

    fn addresses(&self) -> [usize; 4] {
        [
            self.context.addr(),
            self.allocated.map_or(0, |it| it as usize),
            self.freed.map_or(0, |it| it as usize),
            self.frame.map_or(0, |it| it as usize),
        ]
    }
}

#[derive(Clone, Copy)]
struct Block {
    size: usize,
    category: Category,
}

struct Listener {
    callbacks: Callbacks,
    announced: Announced<Block>,
}

static LISTENER: AtomicPtr<Listener> = AtomicPtr::new(ptr::null_mut());
/// The threads that may be using the listener, by shard. Each counts itself in before it looks.
static USERS: [CacheLine<AtomicUsize>; SHARDS] = [const { CacheLine(AtomicUsize::new(0)) }; _];
/// Not a `Lock`, since a forked child must be able to clear it.
static IS_CHANGING: AtomicBool = AtomicBool::new(false);

impl Listener {
    fn announce(&self, address: usize, block: Block) {
        // The last block here may have been freed where no callback could run.
        self.retract(address);
        let (callbacks, start) = (&self.callbacks, ptr::with_exposed_provenance(address));
        // SAFETY: whoever set the callbacks vouches for them and their context.
        let wants_free = callbacks.allocated.is_none_or(|allocated| unsafe {
            allocated(
                callbacks.context,
                start,
                block.size,
                block.category.index() as u32,
            )
        });
        if wants_free && !self.announced.insert(address, block) {
            self.send_free(address, block);
        }
    }

    fn retract(&self, address: usize) -> Option<Block> {
        let block = self.announced.remove(address)?;
        self.send_free(address, block);
        Some(block)
    }

    fn send_free(&self, address: usize, block: Block) {
        let (callbacks, start) = (&self.callbacks, ptr::with_exposed_provenance(address));
        if let Some(freed) = callbacks.freed {
            // SAFETY: whoever set the callbacks vouches for them and their context.
            unsafe {
                freed(
                    callbacks.context,
                    start,
                    block.size,
                    block.category.index() as u32,
                )
            };
        }
    }
}

fn is_in_callback() -> bool {
    Thread::current().is_some_and(|thread| thread.state().is_in_callback.get())
}

/// What `work` allocates is the tracker's own, and nothing that it does is an event.
fn as_callback<R>(work: impl FnOnce() -> R) -> Option<R> {
    let flagged = |local| {
        let thread = Thread(local);
        thread.state().is_in_callback.set(true);
        // A callback that writes a log reaches a cancellation point, which `malloc` must not be.
        let result = without_cancellation(|| thread.inside(work));
        thread.state().is_in_callback.set(false);
        result
    };
    // A free gives its thread no heap, since the thread's last destructor may have run.
    with_heap(current(), flagged)
}

/// Does nothing where the thread may hold a lock that the table or a callback needs.
fn with_listener<R>(address: usize, work: impl FnOnce(&Listener) -> Option<R>) -> Option<R> {
    if is_in_callback() || is_interrupted() || settings::SWITCHING.is_held_for_fork() {
        return None;
    }
    as_callback(|| {
        let users = &USERS[shard_of(address)].0;
        users.fetch_add(1, SeqCst);
        // SAFETY: a listener is freed only once it has been taken out, and its users have left.
        let result = unsafe { LISTENER.load(SeqCst).as_ref() }.and_then(work);
        // If a callback forked, the child has counted this thread out already.
        users.update(Release, Relaxed, |users| users.saturating_sub(1));
        result
    })?
}

/// All that the heap's slow paths pay while there are no callbacks.
#[inline(always)]
pub fn are_set() -> bool {
    !LISTENER.load(Relaxed).is_null()
}

fn announce(start: NonNull<u8>, size: usize, category: Option<Category>) {
    let thread = Thread::current();
    if thread.is_some_and(|thread| thread.has(INSIDE)) {
        return;
    }
    let category = (category.or(thread.map(Thread::category))).unwrap_or(Category::NONE);
    let address = start.expose_provenance().get();
    with_listener(address, |listener| {
        (listener.callbacks.wants_blocks())
            .then(|| listener.announce(address, Block { size, category }))
    });
}

/// Call it once the block has been obtained.
#[cold]
#[inline(never)]
pub fn allocated(start: NonNull<u8>, size: usize) {
    announce(start, size, None);
}

/// Call it before the block is given up. An address that was never announced is passed over.
#[cold]
#[inline(never)]
pub fn freed(start: NonNull<u8>) {
    retract(start);
}

fn retract(start: NonNull<u8>) -> Option<Block> {
    let address = start.addr().get();
    with_listener(address, |listener| listener.retract(address))
}

/// A reallocation whose free has been sent, since another thread may get the address at any moment.
pub struct Resize {
    start: NonNull<u8>,
    was: Option<Block>,
}

impl Resize {
    pub fn begin(start: NonNull<u8>) -> Self {
        let was = retract(start);
        Thread::current().inspect(|thread| note_resized(*thread, None));
        Self { start, was }
    }

    /// Takes the new block, unless the old one had to stay.
    pub fn end(self, resized: Option<NonNull<u8>>, size: usize) {
        let tracked = || Category::from_tag(Thread::current()?.state().resized_tag.get());
        match (resized, self.was) {
            (Some(start), was) => announce(start, size, tracked().or(was.map(|it| it.category))),
            (None, Some(was)) => announce(self.start, was.size, Some(was.category)),
            (None, None) => {}
        }
    }
}

/// Only the tracker knows the `owner` of a block that is older than the callbacks.
#[inline(always)]
pub(super) fn note_resized(thread: Thread, owner: Option<Category>) {
    let category = owner.map(|_| thread.category().or_owner(owner));
    (thread.state().resized_tag).set(category.map_or(0, Category::tag));
}

pub(super) fn frame() {
    if are_set() {
        with_listener(0, |Listener { callbacks, .. }| {
            // SAFETY: whoever set the callbacks vouches for them and their context.
            callbacks
                .frame
                .map(|frame| unsafe { frame(callbacks.context) })
        });
    }
}

/// Runs `work` as a callback would, while no other thread changes the listener.
fn change(work: impl FnOnce() -> Result<(), SettingError>) -> Result<(), SettingError> {
    if is_in_callback() || is_interrupted() {
        return Err(SettingError::because(
            "a callback or a signal handler cannot change the callbacks",
        ));
    }
    while IS_CHANGING.swap(true, Acquire) {
        larder_sys::thread::nap();
    }
    let outcome = as_callback(work);
    IS_CHANGING.store(false, Release);
    outcome.unwrap_or(Err(SettingError::because(
        "the system has no memory for this thread",
    )))
}

/// Returns once no thread uses the listener any more. The caller is in [`change`].
fn take_listener() -> Option<Box<Listener>> {
    let listener = NonNull::new(LISTENER.swap(ptr::null_mut(), SeqCst))?;
    for users in &USERS {
        while users.0.load(SeqCst) > 0 {
            larder_sys::thread::nap();
        }
    }
    // SAFETY: it came from a box, and nobody else has it now.
    Some(unsafe { Box::from_raw(listener.as_ptr()) })
}

/// Replaces the callbacks. The old ones first get a free for each block that they take to be live.
///
/// # Safety
///
/// Any thread may call the functions with their context, until they have been replaced or abandoned.
pub unsafe fn set(callbacks: Option<Callbacks>) -> Result<(), SettingError> {
    if callbacks.is_some() {
        settings::read_environment_once();
        settings::start_tagging()?;
    }
    change(|| {
        if let Some(old) = take_listener() {
            let blocks = old.announced.drain_while(|| true);
            blocks.for_each(|(address, block)| old.send_free(address, block));
        }
        // The fast paths close first, so that no announced block is freed unseen.
        settings::observe_for_callbacks(callbacks.is_some_and(|it| it.wants_blocks()))?;
        if let Some(callbacks) = callbacks {
            let announced = Announced::new();
            let listener = Box::new(Listener {
                callbacks,
                announced,
            });
            LISTENER.store(Box::into_raw(listener), SeqCst);
        }
        Ok(())
    })
}

/// Removes these callbacks, if they are the present ones, and tells them nothing.
pub fn abandon(callbacks: &Callbacks) -> Result<(), SettingError> {
    change(|| {
        // SAFETY: only a thread in `change` frees the listener.
        let present = unsafe { LISTENER.load(Acquire).as_ref() };
        if present.is_none_or(|it| it.callbacks.addresses() != callbacks.addresses()) {
            return Ok(());
        }
        drop(take_listener());
        settings::observe_for_callbacks(false)
    })
}

/// A child has no callbacks: their locks and the table's may be held by threads that it lacks.
pub(super) fn after_fork_in_child() {
    let was_changing = IS_CHANGING.swap(false, Relaxed);
    if !LISTENER.swap(ptr::null_mut(), Relaxed).is_null() || was_changing {
        USERS.iter().for_each(|users| users.0.store(0, Relaxed));
        // The heap's own handler has run, and only a heap with no tags could refuse.
        _ = settings::observe_for_callbacks(false);
    }
}
