//! Measurements: the allocations of one piece of work, on whichever threads it runs.
//!
//! A thread is in at most one, which may lie in others. While it is, each of its calls takes the slow
//! path. A measured block bears the recorder's tag until it is freed or its measurement ends, so a
//! thread that is in none takes the slow path for that block alone.

mod open;
mod trace;

use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use larder_heap::tags;
use larder_heap::thread::CENTRAL;
use larder_sys::inheritance;
use larder_sys::lock::Lock;

use crate::hooks::RECORDED;
use crate::settings::{self, Level, SettingError};
use crate::thread::{FORBIDDING, INSIDE, MEASURED, Thread};
use crate::{Fault, detour, hooks, internal, scope};
use open::{Block, Failure, Measurements};
use trace::Trace;

/// A measurement's number, which is never given twice.
pub type Id = u64;
pub const NONE: Id = 0;

/// What a measurement is for. Each also fails at a fault that no handler has dealt with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Faults,
    Counts,
    NoAllocation,
}

pub const PURPOSES: [Purpose; 3] = [Purpose::Faults, Purpose::Counts, Purpose::NoAllocation];

/// It crosses between modules. `larder::Measurement` says what each figure is.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Counts {
    pub allocations: u64,
    pub reallocations: u64,
    pub frees: u64,
    pub allocated_bytes: u64,
    pub live_blocks: u64,
    pub live_bytes: u64,
    pub peak_bytes: u64,
}

/// It is taken only inside the tracker, and never under another of its locks.
pub(crate) static OPEN: Lock<Measurements> = Lock::counted(Measurements::new());
/// How many of them are for [`Purpose::Counts`], and so must hear of frees.
static COUNTING: AtomicUsize = AtomicUsize::new(0);

const NO_HEAP: &str = "a thread of the work could get no cache from the heap, so it was not seen";

fn with_open<R>(work: impl FnOnce(&mut Measurements) -> R) -> Option<R> {
    internal::run(|| work(&mut OPEN.lock()))
}

/// Keeps a frame's first slow free from taking a page fault.
pub(crate) fn warm() {
    std::hint::black_box(&COUNTING).load(Relaxed);
}

/// The calling thread's measurement. `None` if it has no heap in this copy of Larder.
#[inline]
pub fn try_current() -> Option<Id> {
    Thread::current().map(|thread| thread.state().measurement.get())
}

/// The same, for handing to work that may outlast the measurement.
pub fn share() -> Id {
    let id = try_current().filter(|&id| id != NONE);
    (id.and_then(|id| with_open(|open| open.share(id)))).unwrap_or(NONE)
}

/// Puts the calling thread in a measurement, or in none, and returns the one that it was in.
pub fn swap(id: Id) -> Id {
    let thread = match id {
        NONE => Thread::current(),
        _ => Thread::warm(),
    };
    let Some(thread) = thread else {
        if id != NONE {
            fail(id, || Failure::new(NO_HEAP, None));
        }
        return NONE;
    };
    thread.set(MEASURED, id != NONE);
    thread.state().measurement.replace(id)
}

/// [`swap`], for a fiber or a future. It stays in the thread's measurement if its own has ended, or
/// takes the thread's in.
pub fn resume(own: Id) -> Id {
    let threads = try_current().unwrap_or(NONE);
    if own == NONE && threads == NONE {
        return NONE;
    }
    swap(with_open(|open| open.choose(own, threads)).unwrap_or(own))
}

/// Opens a measurement inside the calling thread's. No thread is in it yet.
pub fn open(purpose: Purpose) -> Result<Id, SettingError> {
    settings::read_environment_once();
    if detour::get().is_some() {
        return Err(SettingError::because(
            "a region serves this process's allocations, and not the heap",
        ));
    }
    let thread = Thread::warm().ok_or(SettingError::because(
        "this thread can get no cache from the heap",
    ))?;
    if thread.has(INSIDE) && purpose != Purpose::Faults {
        return Err(SettingError::because(
            "nothing is counted inside `uncounted`, a fault handler or a callback",
        ));
    }
    if purpose != Purpose::Faults {
        thread.inside(|| inheritance::watch(for_new_thread, |id| _ = swap(id)));
    }
    if purpose == Purpose::Counts {
        settings::start_tagging()?;
        COUNTING.fetch_add(1, Relaxed);
    }
    let parent = thread.state().measurement.get();
    Ok(thread.inside(|| OPEN.lock().open(purpose, parent, identity(thread))))
}

fn identity(thread: Thread) -> usize {
    thread.0.state().addr()
}

/// The tracker's own threads inherit nothing.
fn for_new_thread() -> Id {
    match Thread::current().is_some_and(|thread| thread.has(INSIDE)) {
        true => NONE,
        false => share(),
    }
}

/// Ends a measurement. If it has failed, `explain` is called inside the tracker.
pub fn close(id: Id, explain: Option<&mut dyn FnMut(&str)>) -> Counts {
    internal::run_anyway(|| {
        let Some(ended) = OPEN.lock().close(id) else {
            return Counts::default();
        };
        if ended.purpose == Purpose::Counts {
            // The blocks have their own tags again.
            COUNTING.fetch_sub(1, Release);
        }
        if let Some(explain) = explain {
            internal::uncounted(|| ended.report().inspect(|report| explain(report)));
        }
        ended.counts
    })
}

/// Says whether the measurement is open. The first failure stands.
fn fail(id: Id, describe: impl FnOnce() -> Failure) -> bool {
    let has_failed = with_open(|open| open.failure(id).map(|it| it.is_some())).flatten();
    if has_failed == Some(false) {
        internal::run(|| {
            let failure = describe();
            (OPEN.lock().failure(id)).map(|place| _ = place.get_or_insert(failure))
        });
    }
    has_failed.is_some()
}

/// Makes the calling thread's measurement fail, here, and says whether it has one.
pub fn fail_here(cause: impl ToString) -> bool {
    let Some(thread) = Thread::current() else {
        return false;
    };
    let mut id = thread.state().measurement.get();
    if thread.has(FORBIDDING) {
        id = with_open(|open| open.of_forbidding(id, identity(thread))).unwrap_or(id);
    }
    id != NONE && fail(id, || Failure::new(cause, Some(Trace::here())))
}

pub(crate) fn note_unhandled(fault: &Fault) {
    fail_here(std::fmt::from_fn(|f| match fault.size {
        Some(size) => write!(f, "{} ({size} bytes)", fault.kind),
        None => write!(f, "{}", fault.kind),
    }));
}

/// Whether a measurement would see the block that `probe` allocates, shows to its argument, and frees.
pub fn sees(probe: impl Fn(&mut dyn FnMut(NonNull<u8>))) -> bool {
    // As the tracker's own, the block is in no figure.
    let mut is_block = false;
    internal::run_anyway(|| {
        probe(&mut |block| is_block = CENTRAL.has_block_at(block) || hooks::is_trackers(block));
    });
    // A sanitizer, or a wrapper that adds a header, gives another address.
    is_block || {
        let (outer, was_forbidding) = (swap(NONE), scope::swap_forbidding(false));
        let was_inside = scope::swap_inside(false);
        let counts = open(Purpose::Faults).map(|id| {
            swap(id);
            probe(&mut |_| ());
            close(id, None)
        });
        scope::swap_inside(was_inside);
        scope::swap_forbidding(was_forbidding);
        swap(outer);
        counts.is_ok_and(|counts| counts.allocations > 0)
    }
}

/// Counts an allocation of a thread that is [`MEASURED`].
///
/// # Safety
///
/// The caller owns `block`, which is the heap's. If blocks are being tagged, it has its tag.
#[cold]
#[inline(never)]
pub(crate) unsafe fn allocated(thread: Thread, block: NonNull<u8>, size: usize, is_resize: bool) {
    let id = thread.state().measurement.get();
    // SAFETY: passed on to the caller. Blocks are tagged before any measurement counts.
    let hold = || unsafe { Block::hold(block, size) };
    match with_open(|open| open.count_allocation(id, size, is_resize, hold)).flatten() {
        None => _ = swap(NONE),
        Some(false) => {}
        Some(true) => {
            internal::run(|| {
                let trace = Trace::here();
                OPEN.lock().blame(id, size, trace);
            });
        }
    }
}

/// A block that has been taken out of its measurement.
pub(crate) struct Released(Id, usize);

/// Call it before a block's tag is read for a free, or if not `is_final`, for a resize.
///
/// # Safety
///
/// Blocks are being tagged. Unless tracking is full and the call is the program's, `block` is live.
#[inline(always)]
pub(crate) unsafe fn release(
    thread: Thread,
    block: NonNull<u8>,
    is_final: bool,
) -> Option<Released> {
    match COUNTING.load(Acquire) {
        0 => None,
        // SAFETY: passed on to the caller.
        _ => unsafe { release_if_held(thread, block, is_final) },
    }
}

#[cold]
#[inline(never)]
unsafe fn release_if_held(thread: Thread, block: NonNull<u8>, is_final: bool) -> Option<Released> {
    let is_programs = !thread.has(INSIDE);
    let counts = is_final && is_programs && thread.has(MEASURED);
    let may_be_held = is_programs && settings::current() >= Level::Full
        // SAFETY: as for `release`.
        || unsafe { tags::of(block) }.load(Acquire) == RECORDED;
    if !counts && !may_be_held {
        return None;
    }
    with_open(|open| {
        if counts {
            open.count_free(thread.state().measurement.get());
        }
        let (id, size) = open.release(block.addr().get())?;
        Some(Released(id, size))
    })?
}

impl Released {
    /// Undoes [`release`], for a block that could not be resized.
    ///
    /// # Safety
    ///
    /// The caller owns `block`, which has its tag.
    #[cold]
    pub(crate) unsafe fn undo(&self, block: NonNull<u8>) {
        // SAFETY: passed on to the caller.
        with_open(|open| open.keep(self.0, || unsafe { Block::hold(block, self.1) }));
    }
}
