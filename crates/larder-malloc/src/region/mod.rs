//! `larder run --region`: serves the program from one fixed block.
//!
//! The heap's fast paths are shut, and its slow paths offer each call to the region first. The heap
//! keeps Larder's own blocks, and those from before the region began. It also serves a signal
//! handler that has interrupted the region, whose lock that thread may hold.

mod capture;
mod deferred;
mod ledger;

use std::alloc::Layout;
use std::fmt;
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;

use larder::region::{Region, RegionError, SetupError};
use larder_sys::fork::{self, Handlers, Stage};
use larder_sys::lock::{Guard, Lock};
use larder_sys::reentry::exclusive_in_region;
use larder_track::SettingError;
use larder_track::detour::{self, Detour};

use crate::backend::{Block, DEFAULT_ALIGN};
use capture::Capture;
use larder_protocol::{Page, Settings};
use ledger::Ledger;

/// Where blocks fall depends on the region's alignment, which must not vary between runs.
const START_ALIGN: usize = 2 << 20;

static ACTIVE: OnceLock<Active> = OnceLock::new();

pub struct Active {
    addresses: Range<usize>,
    state: Lock<State>,
    capture: Option<Capture>,
}

struct State {
    region: Region<'static>,
    ledger: Ledger,
    pace: capture::Pace,
}

pub enum StartError {
    Map(io::Error),
    Setup(SetupError),
    Heap(SettingError),
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Map(error) => write!(f, "the system will not map it: {error}"),
            Self::Setup(error) => write!(f, "it is too small: {error}"),
            Self::Heap(error) => error.fmt(f),
        }
    }
}

/// Maps a block for good.
fn map(size: usize) -> io::Result<&'static mut [MaybeUninit<u8>]> {
    let mapping = larder_sys::map_for_good(size.saturating_add(START_ALIGN), None)?.as_ptr();
    // SAFETY: the mapping is new, and has room for the block after the padding.
    unsafe {
        let start = mapping.add(mapping.addr().wrapping_neg() % START_ALIGN);
        Ok(std::slice::from_raw_parts_mut(start.cast(), size))
    }
}

/// Comes last in start-up, so that the region holds nothing of Larder's.
pub fn start(
    size: usize,
    settings: &Settings,
    page: Option<&'static Page>,
    is_program: bool,
) -> Result<(), StartError> {
    let memory = map(size).map_err(StartError::Map)?;
    let start = memory.as_ptr().addr();
    let region = Region::new(memory).map_err(StartError::Setup)?;
    // SAFETY: the two serve and take back the region's blocks, which the backend keeps from the
    // heap's other calls. Nothing sets a level later.
    unsafe {
        detour::open(Detour {
            allocate: serve,
            free: take_back,
        })
    }
    .map_err(StartError::Heap)?;
    let active = Active {
        addresses: start..start + size,
        capture: settings
            .output
            .map(|path| Capture::new(path, is_program, &region)),
        state: Lock::new(State {
            region,
            ledger: Ledger::new(page, is_program),
            pace: capture::Pace::new(size),
        }),
    };
    ACTIVE.get_or_init(|| active);
    let handlers = &Handlers {
        before: before_fork,
        in_parent: after_fork,
        in_child,
    };
    fork::watch(Stage::Region, handlers);
    Ok(())
}

/// The region, if there is one and the calling thread is working for the program.
#[inline(always)]
pub fn for_program() -> Option<&'static Active> {
    let active = ACTIVE.get()?;
    std::hint::cold_path();
    (!is_interrupted() && detour::admits()).then_some(active)
}

fn is_interrupted() -> bool {
    exclusive_in_region(|| ()).is_none()
}

/// The region, if the block is one of its own.
#[inline(always)]
pub fn holding(block: Block) -> Option<&'static Active> {
    active().filter(|active| active.addresses.contains(&block.addr().get()))
}

#[inline(always)]
pub fn active() -> Option<&'static Active> {
    ACTIVE.get()
}

/// Runs work whose allocations are Larder's own, and so stay out of the region.
pub fn outside<R>(work: impl FnOnce() -> R) -> R {
    match active() {
        Some(_) => larder_track::run_anyway(work),
        None => work(),
    }
}

fn serve(layout: Layout) -> Option<*mut u8> {
    let block = for_program()?.alloc(layout);
    Some(block.map_or(ptr::null_mut(), |block| block.as_ptr().cast()))
}

/// # Safety
/// The caller gives up `block`, which is live.
unsafe fn take_back(block: NonNull<u8>) -> bool {
    // SAFETY: the caller's promise, and the block is the region's.
    let free = |active: &Active| unsafe {
        let freed = active.locked(|mut state| state.region.free(block));
        freed.unwrap_or_else(|| deferred::push(block));
    };
    holding(block.cast()).map(free).is_some()
}

impl Active {
    /// Runs `work` under the lock, unless this is a signal handler that has interrupted such work.
    #[inline(always)]
    fn locked<R>(&self, work: impl FnOnce(Guard<State>) -> R) -> Option<R> {
        exclusive_in_region(|| {
            let mut state = self.state.lock();
            // SAFETY: a process has one region.
            unsafe { deferred::free_all(&mut state.region) };
            work(state)
        })
    }

    #[inline(never)]
    pub fn alloc(&self, layout: Layout) -> Option<Block> {
        let layout = layout.align_to(DEFAULT_ALIGN).ok()?;
        self.locked(|mut state| {
            let result = state.region.try_alloc(layout);
            self.account(state, result)
        })?
    }

    /// # Safety
    /// `block` is a live block of the region. It stays live only on failure.
    #[inline(never)]
    pub unsafe fn realloc(&self, block: Block, layout: Layout) -> Option<Block> {
        let resized = self.locked(|mut state| {
            // SAFETY: the caller's promise.
            let result = unsafe { state.region.try_realloc(block.cast(), layout) };
            self.account(state, result)
        });
        // SAFETY: the caller's promise.
        resized.unwrap_or_else(|| unsafe { self.move_to_heap(block, layout) })
    }

    /// The block's size cannot be read now, so what follows it in the region is copied too.
    ///
    /// # Safety
    /// As for [`Self::realloc`].
    #[cold]
    unsafe fn move_to_heap(&self, block: Block, layout: Layout) -> Option<Block> {
        let moved = crate::backend::alloc(layout.size(), layout.align())?;
        let length = layout.size().min(self.addresses.end - block.addr().get());
        // SAFETY: both ranges are mapped, and the bytes past the old block's end count as unset.
        unsafe {
            libc::memcpy(moved.as_ptr(), block.as_ptr(), length);
            deferred::push(block.cast());
        }
        Some(moved)
    }

    /// # Safety
    /// `block` is a live block of the region.
    pub unsafe fn usable_size(&self, block: Block) -> usize {
        // SAFETY: the caller's promise.
        let size = self.locked(|state| unsafe { state.region.usable_size(block.cast()) });
        size.unwrap_or(0)
    }

    pub fn stats(&self) -> larder::PoolStats {
        let stats = self.locked(|state| state.region.stats());
        stats.unwrap_or_default()
    }

    pub fn collect(&self) {
        self.locked(|mut state| state.region.collect());
    }

    /// Reports before the program has its answer, since it may not live long after.
    #[inline(always)]
    fn account(
        &self,
        mut guard: Guard<State>,
        result: Result<NonNull<u8>, RegionError>,
    ) -> Option<Block> {
        let state = &mut *guard;
        match result {
            Ok(block) => {
                if state.ledger.note_peak(state.region.peak())
                    && let Some(capture) = &self.capture
                    && state.pace.has_grown(state.region.peak())
                {
                    capture.show(&state.region);
                }
                Some(block.cast())
            }
            Err(error) => {
                if state.ledger.note_refusal(&error)
                    && let Some(capture) = &self.capture
                {
                    capture.show_refusal(&state.region);
                    drop(guard);
                    capture.wait_until_written();
                }
                None
            }
        }
    }

    pub fn end_frame(&self) {
        if let Some(capture) = &self.capture {
            self.locked(|mut state| match state.pace.is_map_stale() {
                true => capture.show(&state.region),
                false => capture.show_figures(&state.region),
            });
        }
    }

    pub fn finish(&self) {
        self.locked(|mut state| {
            // A refusal collects too, so the two measures of fragmentation compare.
            state.region.collect();
            state.ledger.note_exit(&state.region);
            if let Some(capture) = &self.capture {
                capture.show(&state.region);
            }
        });
    }
}

unsafe fn before_fork() {
    // SAFETY: `after_fork` follows, and is skipped in the same signal handlers. The lock is never
    // taken twice.
    exclusive_in_region(|| active().inspect(|active| unsafe { active.state.hold_for_fork() }));
}

unsafe fn after_fork() {
    // SAFETY: `before_fork` took it.
    exclusive_in_region(|| active().inspect(|it| unsafe { it.state.release_after_fork() }));
}

unsafe fn in_child() {
    active().and_then(|active| active.locked(|mut state| state.ledger.become_child()));
    // SAFETY: as in the parent.
    unsafe { after_fork() }
}
