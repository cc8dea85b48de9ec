//! Gathers what has happened since a capture was last written to.

mod convert;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use larder_capture::{self as capture, Update};

use super::category::Category;
use super::counters::Counts;
use super::fault::Fault;
use super::frames::{self, PERIOD};
use super::pools::PoolSnapshot;
use super::record::RECORDER;
use super::{internal, settings, usage};
use larder_sys::lock::Lock;

/// If the writer falls this many rows behind, windows grow longer instead of more numerous.
const PENDING_ROWS: usize = 1 << 20;
/// Past these, between two writes, the rest count as untracked.
const PENDING_FRAMES: usize = 1 << 20;
const PENDING_EVENTS: usize = 4096;

/// What a site's figures were when the last window closed.
#[derive(Clone, Copy, Default)]
struct Baseline {
    counts: Counts,
    freed_in_frame: u64,
    /// Whether it is in [`Journal::changed_sites`].
    has_changed: bool,
}

pub(super) struct Journal {
    started: Instant,
    /// Frames, windows, marks, faults and closed pools, until they are taken.
    pending: Update,
    pending_rows: usize,
    /// How many frames and slices have ended, and the totals at the last.
    frames: u64,
    at_frame: Counts,
    /// Once a frame has been marked, time slices stop.
    has_frame_marks: bool,
    window_start_us: u64,
    category_baselines: Vec<Counts>,
    site_baselines: Vec<Baseline>,
    changed_sites: Vec<u32>,
    sent: convert::Sent,
}

/// It is `Some` while a capture is being recorded. The heap is then diverted, so that work inside
/// the tracker uses only the tracker's heap.
pub(super) static JOURNAL: Lock<Option<Box<Journal>>> = Lock::new(None);

fn with_journal<R>(work: impl FnOnce(&mut Journal) -> R) -> Option<R> {
    JOURNAL.lock().as_ref()?;
    internal::run(|| JOURNAL.lock().as_deref_mut().map(work)).flatten()
}

fn push_unless_full<T>(list: &mut Vec<T>, limit: usize, item: T) {
    if list.len() < limit {
        list.push(item);
    } else {
        usage::count_untracked();
    }
}

impl Journal {
    fn new() -> Self {
        settings::WAS_TURNED_OFF.store(false, Relaxed);
        let category_baselines: Vec<_> = Category::all().map(Counts::of).collect();
        let mut recorder = RECORDER.lock();
        recorder.sites.take_touched(|_, _| {});
        let baseline = |site: &super::record::sites::Site| Baseline {
            counts: site.stats.counts,
            freed_in_frame: site.stats.freed_in_frame,
            has_changed: true,
        };
        Self {
            started: Instant::now(),
            pending: Update::default(),
            pending_rows: 0,
            frames: 0,
            at_frame: category_baselines
                .iter()
                .copied()
                .fold(Counts::ZERO, Counts::plus),
            has_frame_marks: frames::marked() > 0,
            window_start_us: 0,
            category_baselines,
            site_baselines: recorder.sites.list.iter().map(baseline).collect(),
            changed_sites: (0..recorder.sites.list.len() as u32).collect(),
            sent: convert::Sent::default(),
        }
    }

    fn now_us(&self) -> u64 {
        self.started.elapsed().as_micros() as u64
    }

    /// Ends the open window, and returns the running totals that it ended at.
    fn close_window(&mut self) -> Counts {
        let mut window = capture::Window::default();
        let mut totals = Counts::ZERO;
        for category in Category::all() {
            let (index, counts) = (category.index(), Counts::of(category));
            if index == self.category_baselines.len() {
                self.category_baselines.push(Counts::ZERO);
            }
            let before = std::mem::replace(&mut self.category_baselines[index], counts);
            if before != counts {
                window
                    .categories
                    .push(convert::row(index as u32, before, counts, 0));
            }
            totals = totals.plus(counts);
        }
        // Most of the room is made first, as the game's allocations wait for the lock.
        let (sites, touched) = {
            let sites = &RECORDER.lock().sites;
            (sites.list.len(), sites.touched_count())
        };
        self.site_baselines.resize(sites, Baseline::default());
        window.sites.reserve(touched + touched / 8);
        let mut recorder = RECORDER.lock();
        self.site_baselines
            .resize(recorder.sites.list.len(), Baseline::default());
        recorder.sites.take_touched(|id, stats| {
            let (counts, freed_in_frame) = (stats.counts, stats.freed_in_frame);
            let now = Baseline {
                counts,
                freed_in_frame,
                has_changed: true,
            };
            let before = std::mem::replace(&mut self.site_baselines[id as usize], now);
            window.sites.push(convert::row(
                id,
                before.counts,
                counts,
                freed_in_frame - before.freed_in_frame,
            ));
            if !before.has_changed {
                self.changed_sites.push(id);
            }
        });
        drop(recorder);
        window.frames = self.first_open_frame()..self.frames + 1;
        window.end_us = self.now_us();
        window.start_us = std::mem::replace(&mut self.window_start_us, window.end_us);
        let rows = window.categories.len() + window.sites.len();
        if rows > 0 {
            self.pending_rows += rows;
            self.pending.windows.push(window);
        }
        totals
    }

    /// The frame that the open window began in: this one, unless the writer has fallen behind.
    fn first_open_frame(&self) -> u64 {
        let ended_since = |frame: &&capture::Frame| frame.end_us > self.window_start_us;
        self.frames
            - self
                .pending
                .frames
                .iter()
                .rev()
                .take_while(ended_since)
                .count() as u64
    }

    fn end_frame(&mut self, is_slice: bool) {
        if self.pending.frames.len() == PENDING_FRAMES {
            return usage::count_untracked();
        }
        let mut frame = capture::Frame::default();
        let totals = if self.pending_rows < PENDING_ROWS {
            let totals = self.close_window();
            frame.end_us = self.window_start_us;
            totals
        } else {
            frame.end_us = self.now_us();
            Category::all()
                .map(Counts::of)
                .fold(Counts::ZERO, Counts::plus)
        };
        frame.is_slice = is_slice;
        frame.counts = convert::counts(totals.since(self.at_frame));
        frame.live_bytes = totals.live_bytes();
        self.pending.frames.push(frame);
        self.at_frame = totals;
        self.frames += 1;
    }

    fn take_update(&mut self) -> Update {
        self.close_window();
        self.pending_rows = 0;
        let mut update = std::mem::take(&mut self.pending);
        for &id in &self.changed_sites {
            self.site_baselines[id as usize].has_changed = false;
        }
        convert::add_state(&mut update, &mut self.sent, Some(&self.changed_sites));
        self.changed_sites.clear();
        update.interrupted = settings::WAS_TURNED_OFF.swap(false, Relaxed);
        update.totals.time_us = self.now_us();
        update
    }
}

/// Starts the journal, unless it is already on or there is no memory for it.
pub(super) fn start() -> bool {
    settings::read_environment_once();
    let start = || {
        let mut journal = JOURNAL.lock();
        journal.is_none() && journal.replace(Box::new(Journal::new())).is_none()
    };
    settings::divert_heap().is_ok() && internal::run(start) == Some(true)
}

pub(super) fn stop() {
    let journal = JOURNAL.lock().take();
    drop(journal);
}

/// Stops the journal without freeing anything, for a fork handler. Says whether it was on.
pub(super) fn forget() -> bool {
    JOURNAL.lock().take().map(Box::leak).is_some()
}

pub(super) fn end_frame() {
    with_journal(|journal| {
        journal.has_frame_marks = true;
        journal.end_frame(false);
    });
}

/// Ends a time slice, unless frames are being marked.
pub(super) fn end_slice() {
    with_journal(|journal| {
        if !journal.has_frame_marks {
            journal.end_frame(true);
            PERIOD.fetch_add(1, Relaxed);
        }
    });
}

pub(super) fn note_mark(name: &str) {
    with_journal(|journal| {
        if journal.pending.marks.len() < PENDING_EVENTS {
            journal.close_window();
        }
        let mut mark = capture::Mark::default();
        (mark.name, mark.frame, mark.time_us) =
            (name.into(), journal.frames, journal.window_start_us);
        push_unless_full(&mut journal.pending.marks, PENDING_EVENTS, mark);
    });
}

pub(super) fn note_fault(fault: &Fault) {
    // A capture's total says how many more there were.
    with_journal(|journal| {
        if journal.pending.faults.len() < PENDING_EVENTS {
            journal
                .pending
                .faults
                .push(convert::fault(fault, journal.frames));
        }
    });
}

pub(super) fn note_closed_pool(pool: &PoolSnapshot) {
    with_journal(|journal| {
        push_unless_full(
            &mut journal.pending.pools,
            PENDING_EVENTS,
            convert::pool(pool, true),
        );
    });
}

/// All that has changed since the last call. The first holds everything.
pub(super) fn take_update() -> Update {
    with_journal(Journal::take_update).unwrap_or_default()
}

/// The present state, with no timeline.
pub(super) fn snapshot() -> Update {
    let mut update = Update::default();
    internal::run(|| convert::add_state(&mut update, &mut convert::Sent::default(), None));
    update
}
