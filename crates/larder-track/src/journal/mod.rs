//! Gathers what has happened since a capture was last written to.

mod categories;
mod clock;
mod convert;
mod highest;
mod peak;
mod threads;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use larder_capture::{self as capture, Update};

pub(super) use convert::Sent;
pub(super) use highest::note_live;
pub(super) use threads::watch_arrivals;

use super::category::Category;
use super::changes::{self, SINCE_WINDOW};
use super::counts::Counts;
use super::fault::Fault;
use super::frames::{self, PERIOD};
use super::pools::PoolSnapshot;
use super::record::table::{Table, chunks};
use super::record::{STACK_IDS, sites};
use super::settings::Level;
use super::{internal, settings, usage};
use larder_heap::stopwatch;
use larder_sys::lock::Lock;
use larder_sys::reentry;

/// If the writer falls this many rows behind, windows grow longer instead of more numerous.
const PENDING_ROWS: usize = 1 << 20;
/// Past this many between two writes, frames merge.
const PENDING_FRAMES: usize = 1 << 20;
/// Past this many faults or closed pools between two writes, the rest are only counted.
const PENDING_EVENTS: usize = 4096;
const SITES_PER_UPDATE: usize = 8192;

/// Each site's counts when the last window closed, and how many blocks it had freed in their frame.
struct Baselines(Table<[AtomicU64; 5], { chunks(STACK_IDS) }>);

impl Baselines {
    /// Brings a site's baseline up to date, and returns the change if there was any.
    fn advance(&mut self, site: u32) -> Option<capture::Row> {
        let Some(baseline) = self.0.get_or_map(site) else {
            usage::count_untracked();
            return None;
        };
        let [allocations, frees, allocated_bytes, freed_bytes, in_frame] =
            baseline.each_ref().map(|word| word.load(Relaxed));
        let before = Counts {
            allocations,
            allocated_bytes,
            frees,
            freed_bytes,
        };
        let now = sites::counts(site);
        // A free that is under way can make this fall short, until the next window.
        let now_in_frame = in_frame.max(now.frees.saturating_sub(sites::freed_later(site)));
        let words = [
            now.allocations,
            now.frees,
            now.allocated_bytes,
            now.freed_bytes,
            now_in_frame,
        ];
        (baseline.iter().zip(words)).for_each(|(word, value)| word.store(value, Relaxed));
        (now != before).then(|| convert::row(site, before, now, now_in_frame - in_frame))
    }
}

pub(super) struct Journal {
    started: Instant,
    /// Frames, windows, marks, faults and closed pools, until they are taken. The rows have the
    /// recorder's ids for sites, which are not yet the capture's.
    pending: Update,
    pending_rows: usize,
    /// How many frames and slices have ended, and the totals at the last.
    frames: u64,
    at_frame: Counts,
    /// Once a frame has been marked, time slices stop.
    has_frame_marks: bool,
    window_start_us: u64,
    category_baselines: Vec<Counts>,
    /// Their sum.
    at_window: Counts,
    /// By category, what its last row of charges said.
    charges: Vec<[u64; 2]>,
    site_baselines: Baselines,
    peak: capture::Peak,
    threads: threads::Threads,
    clock: clock::Clock,
    highest: highest::Highest,
}

/// It is `Some` while a capture is being recorded. Blocks are then tagged, so that work inside
/// the tracker uses only the tracker's heap.
pub(super) static JOURNAL: Lock<Option<Box<Journal>>> = Lock::counted(None);
/// It is set a little earlier, as starting takes too long to do under the lock.
static IS_ON: AtomicBool = AtomicBool::new(false);

fn with_journal<R>(work: impl FnOnce(&mut Journal) -> R) -> Option<R> {
    if !IS_ON.load(Relaxed) {
        return None;
    }
    internal::run_locked(|| JOURNAL.lock().as_deref_mut().map(work)).flatten()
}

impl Journal {
    fn new() -> Self {
        settings::WAS_TURNED_OFF.store(false, Relaxed);
        let category_baselines: Vec<_> = Category::all().map(Counts::of).collect();
        let totals = (category_baselines.iter().copied()).fold(Counts::ZERO, Counts::plus);
        // The first window tells of the charges from before the recording.
        Category::all()
            .filter(|it| it.charges() != [0; 2])
            .for_each(changes::note);
        let mut site_baselines = Baselines(Table::new());
        sites::take_changed();
        (1..=sites::last()).for_each(|site| _ = site_baselines.advance(site));
        Self {
            started: Instant::now(),
            pending: Update::default(),
            pending_rows: 0,
            frames: 0,
            at_frame: totals,
            at_window: totals,
            has_frame_marks: frames::marked() > 0,
            window_start_us: 0,
            category_baselines,
            charges: Vec::new(),
            site_baselines,
            peak: peak::so_far(),
            threads: threads::Threads::new(),
            clock: clock::Clock::new(),
            highest: highest::Highest::new(),
        }
    }

    fn now_us(&self) -> u64 {
        (self.started.elapsed().as_micros() as u64).max(self.window_start_us)
    }

    /// Ends the open window, and returns the running totals that it ended at.
    fn close_window(&mut self) -> Counts {
        let mut window = capture::Window::default();
        for category in SINCE_WINDOW.take() {
            let (index, counts) = (category.index(), Counts::of(category));
            if index >= self.category_baselines.len() {
                self.category_baselines.resize(index + 1, Counts::ZERO);
            }
            let before = std::mem::replace(&mut self.category_baselines[index], counts);
            if before != counts {
                window
                    .categories
                    .push(convert::row(index as u32, before, counts, 0));
                self.at_window = self.at_window.plus(counts.since(before));
            }
            let charges @ [charged, lent] = category.charges();
            if charges != self.charges.get(index).copied().unwrap_or_default() {
                self.charges
                    .resize(self.charges.len().max(index + 1), [0; 2]);
                self.charges[index] = charges;
                (window.charges).push(capture::ChargeRow::new(index as u32, charged, lent));
            }
        }
        let (totals, baselines) = (self.at_window, &self.category_baselines);
        let freed = |it: Category| baselines.get(it.index()).map_or(0, |it| it.freed_bytes);
        // Below level `full`, the totals may be above all that threads have published.
        totals.overall_peak(|| SINCE_WINDOW.freed_since(freed));
        let changed = sites::take_changed();
        window.sites.reserve_exact(changed.len());
        let advance = |&site: &u32| self.site_baselines.advance(site);
        window.sites.extend(changed.iter().filter_map(advance));
        window.threads = self.threads.close_window();
        window.frames = self.first_open_frame()..self.frames + 1;
        window.sampling = crate::sampler::end_window();
        // A frame's or a mark's time tells which windows came before it.
        window.end_us = self.now_us().max(self.window_start_us + 1);
        peak::date(&mut self.peak, &window);
        window.start_us = std::mem::replace(&mut self.window_start_us, window.end_us);
        crate::process::end_window(window.end_us);
        let rows = window.categories.len()
            + window.sites.len()
            + window.threads.len()
            + window.charges.len();
        if rows > 0 {
            self.pending_rows += rows;
            self.pending.windows.push(window);
        }
        totals
    }

    /// The frame that the open window began in: this one, unless the writer has fallen behind.
    fn first_open_frame(&self) -> u64 {
        let ended_since = |frame: &&capture::Frame| frame.end_us > self.window_start_us;
        let since = self.pending.frames.iter().rev().take_while(ended_since);
        self.frames - since.map(|frame| frame.merged + 1).sum::<u64>()
    }

    fn end_frame(&mut self, is_slice: bool) {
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
        frame.peak_bytes = self.highest.end_frame(self.at_frame, totals);
        if !is_slice {
            frame.time = self.clock.end_frame(frame.end_us);
        }
        match self.pending.frames.get_mut(PENDING_FRAMES - 1) {
            Some(last) => last.absorb(&frame),
            None => self.pending.frames.push(frame),
        }
        self.at_frame = totals;
        self.frames += 1;
    }

    fn take_update(&mut self) -> Update {
        self.close_window();
        self.pending_rows = 0;
        let mut update = std::mem::take(&mut self.pending);
        update.interrupted |= settings::WAS_TURNED_OFF.swap(false, Relaxed);
        update.at_peak.peak = Some(self.peak.clone());
        update.totals.time_us = self.now_us();
        update
    }
}

/// Starts the journal, unless it is already on or there is no memory for it.
pub(super) fn start() -> bool {
    settings::read_environment_once();
    let start = || {
        if IS_ON.swap(true, Relaxed) {
            return false;
        }
        crate::process::restart();
        let journal = Box::new(Journal::new());
        reentry::without_signals(|| JOURNAL.lock().insert(journal).threads.start());
        stopwatch::switch(true);
        true
    };
    settings::start_tagging().is_ok() && internal::run(start) == Some(true)
}

fn take() -> Option<Box<Journal>> {
    let mut journal = JOURNAL.lock();
    stopwatch::switch(false);
    IS_ON.store(false, Relaxed);
    journal.take()
}

pub(super) fn stop() {
    drop(take());
}

/// Stops the journal without freeing anything, for a fork handler. Says whether it was on.
pub(super) fn forget() -> bool {
    take().map(Box::leak).is_some()
}

pub(super) fn end_frame() {
    with_journal(|journal| {
        // Such a frame would seem to allocate nothing. The first is start-up, which may come before tracking.
        let is_after_start_up = std::mem::replace(&mut journal.has_frame_marks, true);
        journal.pending.interrupted |= is_after_start_up && settings::current() == Level::Off;
        if !is_after_start_up {
            crate::sampler::end_start_up();
        }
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
        // A capture would keep no more.
        if journal.pending.marks.len() == capture::limits::MARKS {
            journal.pending.dropped.marks += 1;
            return;
        }
        let mut mark = capture::Mark::default();
        mark.time_us = match journal.pending_rows < PENDING_ROWS {
            true => {
                journal.close_window();
                journal.window_start_us
            }
            false => journal.now_us(),
        };
        (mark.name, mark.frame) = (name.into(), journal.frames);
        journal.pending.marks.push(mark);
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
    with_journal(
        |journal| match journal.pending.pools.len() < PENDING_EVENTS {
            true => journal.pending.pools.push(convert::pool(pool, true)),
            false => usage::count_untracked(),
        },
    );
}

/// All that has changed since `sent`. Most of the sites go to `append` first, a part at a time, so
/// that few are in memory at once. The thread is inside the tracker.
pub(super) fn take_update<E>(
    sent: &mut Sent,
    mut append: impl FnMut(Update) -> Result<(), E>,
) -> Result<Update, E> {
    let mut update = with_journal(Journal::take_update).unwrap_or_default();
    threads::add_to_update(&mut update);
    let mut changed = sent.sites_from_before();
    changed.extend(update.thread_sites.iter().map(|it| it.0));
    let rows = update.windows.iter().flat_map(|window| &window.sites);
    changed.extend(rows.map(|row| row.id));
    changed.sort_unstable();
    changed.dedup();
    let mut parts = changed.chunks(SITES_PER_UPDATE);
    let last = parts.next_back().unwrap_or_default();
    for sites in parts {
        let mut part = Update::default();
        sent.add_sites(&mut part, sites);
        append(part)?;
    }
    sent.add_sites(&mut update, last);
    sent.renumber(&mut update);
    sent.add_state(&mut update);
    Ok(update)
}

/// The present state, with no timeline.
pub(super) fn snapshot(areas: capture::Areas) -> Update {
    let mut update = Update::default();
    update.areas = areas;
    internal::run(|| {
        // It brings the peak up to date.
        usage::totals();
        update.at_peak.peak = Some(peak::so_far());
        let mut sent = Sent::new();
        let sites = sent.sites_from_before();
        sent.add_sites(&mut update, &sites);
        threads::add_to_snapshot(&mut update);
        sent.renumber(&mut update);
        sent.add_state(&mut update);
    });
    update
}
