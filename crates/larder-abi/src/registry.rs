//! What a host keeps for each guest: the way to call it, and the blocks to free once it has gone.
//!
//! A guest's destructor also runs when the process exits, while other threads may still use those
//! blocks. So they are freed only when the module is seen to have been unmapped.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};

use crate::table::{BlockLink, Event, Guest, Receive};
use crate::{bind, guest, own};
use larder_sys::lock::Lock;
use larder_sys::{Native, Os, fork, process};

/// How many guests can be loaded at once.
const LIMIT: usize = 1024;
/// A handler may itself be what ends the process, and then never returns.
const PATIENCE_MS: u64 = 2000;

#[derive(Clone, Copy)]
struct Record {
    /// Zero if there is no guest.
    identity: usize,
    /// Non-zero once it has detached, and different each time.
    departure: u64,
    blocks: *mut BlockLink,
}

// SAFETY: the blocks are reached only under the lock.
unsafe impl Send for Record {}

const VACANT: Record = Record {
    identity: 0,
    departure: 0,
    blocks: ptr::null_mut(),
};

/// A caller counts itself in before it looks, and a guest clears the way before it waits.
struct Receiver {
    receive: AtomicPtr<()>,
    callers: AtomicUsize,
}

static RECORDS: Lock<[Record; LIMIT]> = Lock::new([VACANT; LIMIT]);
static RECEIVERS: [Receiver; LIMIT] = [const {
    Receiver {
        receive: AtomicPtr::new(ptr::null_mut()),
        callers: AtomicUsize::new(0),
    }
}; LIMIT];
/// How many places have ever been taken.
static USED: AtomicUsize = AtomicUsize::new(0);
static DEPARTED: AtomicUsize = AtomicUsize::new(0);
static LISTENERS: [AtomicU32; 3] = [const { AtomicU32::new(0) }; 3];

impl Guest {
    fn index(self) -> usize {
        (self.0 as usize).wrapping_sub(1)
    }
}

/// Never zero, and never the same twice.
pub(crate) extern "C" fn unique_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

/// Attaching again gives the same number.
pub(crate) extern "C" fn attach(identity: usize, receive: Receive) -> Guest {
    watch_forks();
    // One that left from this very address has been unmapped to make room.
    reap_if(|other| other == identity || !bind::is_loaded(other));
    let mut records = RECORDS.lock();
    let is_this = |record: &Record| record.identity == identity && record.departure == 0;
    let place = (records.iter().position(is_this))
        .or_else(|| records.iter().position(|record| record.identity == 0));
    let Some(index) = place else {
        process::warn(format_args!(
            "more than {LIMIT} modules hold a copy of Larder"
        ));
        std::process::abort();
    };
    records[index].identity = identity;
    RECEIVERS[index].receive.store(receive as *mut (), SeqCst);
    USED.fetch_max(index + 1, Relaxed);
    Guest(index as u32 + 1)
}

pub(crate) extern "C" fn detach(guest: Guest) {
    let receiver = &RECEIVERS[guest.index()];
    receiver.receive.store(ptr::null_mut(), SeqCst);
    let deadline = Native.now_ms() + PATIENCE_MS;
    while receiver.callers.load(SeqCst) > 0 && Native.now_ms() < deadline {
        // On Windows a nap ends a process that is exiting, and this wait ends by itself.
        cfg_select! {
            windows => { std::thread::sleep(std::time::Duration::from_millis(1)) }
            _ => { larder_sys::thread::nap() }
        }
    }
    let mut records = RECORDS.lock();
    records[guest.index()].departure = unique_number();
    DEPARTED.fetch_add(1, Relaxed);
}

/// Frees what unloaded guests left behind. The caller holds no lock of Larder's.
#[inline]
pub(crate) fn reap() {
    if DEPARTED.load(Relaxed) > 0 {
        reap_if(|identity| !bind::is_loaded(identity));
    }
}

#[cold]
fn reap_if(is_gone: impl Fn(usize) -> bool) {
    for index in 0..USED.load(Relaxed) {
        // The loader's lock is never taken under ours.
        let seen = RECORDS.lock()[index];
        if seen.departure == 0 || !is_gone(seen.identity) {
            continue;
        }
        let mut records = RECORDS.lock();
        if records[index].departure != seen.departure {
            continue;
        }
        let mut next = std::mem::replace(&mut records[index], VACANT).blocks;
        DEPARTED.fetch_sub(1, Relaxed);
        drop(records);
        while let Some(link) = NonNull::new(next) {
            // SAFETY: each is a live block, and the code that used it has been unmapped.
            unsafe {
                next = link.as_ref().next;
                own::free(link.cast());
            }
        }
    }
}

/// # Safety
///
/// `link` is the start of a live block, and stays the host's until it is unregistered.
pub(crate) unsafe extern "C" fn register_block(guest: Guest, link: NonNull<BlockLink>) {
    let mut records = RECORDS.lock();
    let next = std::mem::replace(&mut records[guest.index()].blocks, link.as_ptr());
    let previous = ptr::null_mut();
    // SAFETY: passed on to the caller; the lock guards every link.
    unsafe {
        link.write(BlockLink { next, previous });
        if let Some(next) = next.as_mut() {
            next.previous = link.as_ptr();
        }
    }
}

/// # Safety
///
/// This guest has registered `link`.
pub(crate) unsafe extern "C" fn unregister_block(guest: Guest, link: NonNull<BlockLink>) {
    let mut records = RECORDS.lock();
    // SAFETY: passed on to the caller; the lock guards every link.
    unsafe {
        let BlockLink { next, previous } = link.read();
        if let Some(next) = next.as_mut() {
            next.previous = previous;
        }
        match previous.as_mut() {
            Some(previous) => previous.next = next,
            None => records[guest.index()].blocks = next,
        }
    }
}

impl Receiver {
    /// # Safety
    ///
    /// `payload` is what the event carries.
    unsafe fn tell(&self, event: Event, payload: *const c_void) -> bool {
        self.callers.fetch_add(1, SeqCst);
        let receive = self.receive.load(SeqCst);
        // SAFETY: it is null or a `Receive`, whose module waits for us before it goes.
        let answer = unsafe {
            std::mem::transmute::<*mut (), Option<Receive>>(receive)
                .is_some_and(|receive| receive(event, payload))
        };
        // If the guest forked, the child has counted this call out already.
        (self.callers).update(SeqCst, SeqCst, |callers| callers.saturating_sub(1));
        answer
    }
}

pub(crate) fn set_listener(event: Event, guest: Guest) {
    if let Some(listener) = LISTENERS.get(event.0 as usize) {
        listener.store(guest.0, SeqCst);
    }
}

/// Returns the guest's answer, or false if it has gone.
///
/// # Safety
///
/// `payload` is what the event carries.
pub(crate) unsafe fn tell_listener<T>(event: Event, payload: &T) -> bool {
    let guest = Guest(LISTENERS[event.0 as usize].load(SeqCst));
    let payload = ptr::from_ref(payload).cast();
    // SAFETY: passed on to the caller.
    unsafe {
        match guest {
            Guest::HOST => guest::receive(event, payload),
            _ => (RECEIVERS.get(guest.index())).is_some_and(|it| it.tell(event, payload)),
        }
    }
}

fn tell_all(event: Event) {
    debug_assert!(matches!(
        event,
        Event::FRAME_ENDS | Event::THREAD_ENDS | Event::SCOPE_CHANGES
    ));
    for receiver in &RECEIVERS[..USED.load(Relaxed)] {
        // SAFETY: these events carry nothing.
        unsafe { receiver.tell(event, ptr::null()) };
    }
    // SAFETY: likewise.
    unsafe { guest::receive(event, ptr::null()) };
}

#[cfg(feature = "tracking")]
pub(crate) fn end_frame() {
    reap();
    tell_all(Event::FRAME_ENDS);
}

#[cfg(feature = "tracking")]
pub(crate) fn change_scope() {
    tell_all(Event::SCOPE_CHANGES);
}

/// A destructor of the guest's own would keep it loaded until the thread ends.
pub(crate) extern "C" fn watch_thread() -> bool {
    struct ThreadEnd;

    impl Drop for ThreadEnd {
        fn drop(&mut self) {
            tell_all(Event::THREAD_ENDS);
        }
    }

    thread_local!(static THREAD_END: ThreadEnd = const { ThreadEnd });
    THREAD_END.try_with(|_| ()).is_ok()
}

pub(crate) fn watch_forks() {
    fn before() {
        // SAFETY: the C library calls `after` next, and the lock is never taken twice.
        unsafe { RECORDS.hold_for_fork() }
    }

    fn after() {
        // SAFETY: the C library called `before`.
        unsafe { RECORDS.release_after_fork() }
    }

    /// The threads that were in guests are gone, and must not be waited for.
    fn after_in_child() {
        for receiver in &RECEIVERS[..USED.load(Relaxed)] {
            receiver.callers.store(0, SeqCst);
        }
        after();
    }

    let handlers = &fork::Handlers {
        before,
        in_parent: after,
        in_child: after_in_child,
    };
    fork::watch(fork::Stage::Guests, handlers);
}
