//! Each thread's counts for each category, and when they are added to the shared gauges.
//!
//! The heap's fast paths count by themselves, as far as they are allowed. A call that passes that
//! point comes here, is counted, and has the thread *review* the category: publish how far its live
//! bytes have moved, look at its budget, and allow the fast paths some more.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};

use larder_heap::Total;
use larder_heap::tags::FIRST_WIDE;
use larder_heap::thread::{self, CENTRAL};

use super::at_peak::{self, Held, ROUNDS, Saved};
use super::category::Category;
use super::gauge::{self, OVERALL, Part};
use super::settings::{self, Level};
use super::thread::Thread;
use super::{budget, changes, internal, usage};

/// A peak can be off by this many bytes for each thread and category that contributes to it, since a
/// thread adds to the shared sums only when its own have moved this far. While the level has only
/// been `full`, peaks are exact.
pub const PEAK_PRECISION: usize = 32 << 10;

/// A row earns its right to hold back bytes: one for so many that it has allocated or freed. So many
/// threads and categories that each do little cannot hide a peak between them.
const TRAFFIC_PER_SLACK: u64 = 64;

fn earned_slack(allocated: u64, freed: u64) -> usize {
    (allocated.wrapping_add(freed) / TRAFFIC_PER_SLACK).min(PEAK_PRECISION as u64) as usize
}

/// The row that counts all categories together, for the exact overall peak. No counted block has this tag.
const ALL: u16 = 0;

/// What the slow path has counted. Only the row's thread writes it.
#[repr(C)]
struct SlowCounts {
    blocks: AtomicU64,
    bytes: AtomicU64,
}

impl SlowCounts {
    #[inline(always)]
    fn add(&self, bytes: usize) {
        (self.blocks).store(self.blocks.load(Relaxed).wrapping_add(1), Release);
        add(&self.bytes, bytes);
    }

    #[inline(always)]
    fn plus(&self, fast: Total) -> Total {
        Total {
            blocks: fast.blocks.wrapping_add(self.blocks.load(Acquire)),
            bytes: fast.bytes.wrapping_add(self.bytes.load(Acquire)),
        }
    }
}

#[repr(C)]
pub(super) struct Notes {
    allocated: SlowCounts,
    freed: SlowCounts,
    /// The live bytes that the gauges have heard of.
    published: AtomicU64,
    /// The slow path's live bytes at the last review.
    reviewed: AtomicU64,
    ceiling: AtomicU64,
    /// While peaks are exact: the bytes allocated and freed, with those of nested categories.
    with_nested: [AtomicU64; 2],
    /// For an open row: its calls when it was last looked at for changes.
    pub(super) seen: AtomicU64,
    /// The count of allocated bytes at which the next sample falls, or zero.
    pub(super) sample_at: AtomicU64,
    at_peak: Saved,
}

/// The blocks and bytes that a thread's closed rows have allocated, so that a sum need not visit them.
struct ClosedRows {
    allocated: &'static [AtomicU64; 2],
    /// It is odd while a row is being opened.
    turns: &'static AtomicU64,
}

impl ClosedRows {
    /// `change` adds or subtracts.
    fn count(&self, row: Row, change: fn(&AtomicU64, u64, Ordering) -> u64) {
        let Total { blocks, bytes } = row.allocated();
        change(&self.allocated[0], blocks, Release);
        change(&self.allocated[1], bytes, Release);
    }
}

/// One thread's counts for one category.
#[derive(Clone, Copy)]
pub(super) struct Row(&'static larder_heap::Row);

impl Row {
    #[inline(always)]
    pub(super) fn notes(self) -> &'static Notes {
        const _: () = assert!(size_of::<Notes>() == size_of::<[AtomicU64; 14]>());
        // SAFETY: both are the same number of these atomics.
        unsafe { &*std::ptr::from_ref::<[AtomicU64; 14]>(&self.0.notes).cast() }
    }

    #[inline]
    pub(super) fn allocated(self) -> Total {
        self.notes().allocated.plus(self.0.allocated())
    }

    #[inline]
    pub(super) fn freed(self) -> Total {
        self.notes().freed.plus(self.0.freed())
    }

    /// The row of all categories keeps them in the notes that it has no other use for.
    fn closed_rows(self) -> ClosedRows {
        ClosedRows {
            allocated: &self.notes().with_nested,
            turns: &self.notes().seen,
        }
    }

    /// The fast paths count only after a review, which follows a count on the slow path.
    #[inline]
    pub(super) fn has_counted(&self) -> bool {
        let notes = self.notes();
        notes.allocated.blocks.load(Acquire) | notes.freed.blocks.load(Acquire) != 0
    }

    /// It changes whenever the row counts.
    pub(super) fn calls(self) -> u64 {
        let (allocated, freed) = (self.allocated(), self.freed());
        [allocated.blocks, allocated.bytes, freed.blocks, freed.bytes]
            .into_iter()
            .fold(0, u64::wrapping_add)
    }

    /// The most that it can ever have held back from the gauges, which is how far it can put a peak off.
    #[cfg(feature = "capture")]
    pub(super) fn peak_error(self) -> u64 {
        match gauge::are_peaks_exact() {
            true => 0,
            false => earned_slack(self.allocated().bytes, self.freed().bytes) as u64,
        }
    }

    /// While the level has only been `full`, the slow path has counted everything.
    #[inline(always)]
    fn part(self) -> Part<'static> {
        let notes = self.notes();
        Part {
            allocated: &notes.allocated.bytes,
            freed: &notes.freed.bytes,
            ceiling: &notes.ceiling,
        }
    }

    /// Its part of its category's gauge, which covers the nested categories too.
    #[inline(always)]
    fn part_with_nested(self) -> Part<'static> {
        let [allocated, freed] = &self.notes().with_nested;
        Part {
            allocated,
            freed,
            ..self.part()
        }
    }

    /// Its part of the sum whose peak is taken, while the level has only been `full`.
    #[inline(always)]
    fn held(self) -> Held {
        let notes = self.notes();
        let freed = notes.freed.blocks.load(Acquire);
        let blocks = notes.allocated.blocks.load(Acquire).wrapping_sub(freed);
        [blocks, self.part().live() as u64]
    }

    /// It comes before the count, since a reader may make a peak of what is not yet published.
    #[inline(always)]
    fn keep_published(self) {
        let notes = self.notes();
        (notes.at_peak).keep(ROUNDS.serial(), || [0, notes.published.load(Relaxed)]);
    }

    /// Saves what it held before a free of `bytes` that has been counted.
    #[inline(always)]
    fn keep_freed(self, serial: u64, bytes: usize) {
        let add = |[blocks, live]: Held| [blocks.wrapping_add(1), live.wrapping_add(bytes as u64)];
        self.notes().at_peak.keep(serial, || add(self.held()));
    }
}

/// The sum whose peak is taken, or zero if it is no new peak.
pub(super) fn measure() -> u64 {
    gauge::if_higher(match gauge::are_peaks_exact() {
        true => gauge::certain_sum(|| rows(ALL).map(Row::part)),
        false => OVERALL.live().max(0) as u64,
    })
}

/// What a category held at the peak with this serial, or while peaks are exact, what all did.
pub(super) fn held_at_peak(category: Option<Category>, serial: u64) -> Held {
    at_peak::sum(rows(category.map_or(ALL, Category::tag)).map(|row| {
        let seen = match gauge::are_peaks_exact() {
            true => row.held(),
            false => [0, row.notes().published.load(Acquire)],
        };
        row.notes().at_peak.get(serial, seen)
    }))
}

pub(super) fn rows(tag: u16) -> impl Iterator<Item = Row> {
    CENTRAL.rows(tag).map(Row)
}

/// What all the threads that have had a heap have allocated in it.
#[cfg(feature = "capture")]
pub(super) fn allocated_by(heap: larder_heap::occupant::SharedHeap) -> Total {
    let plus = |sum: Total, tag: u16| {
        let part = Row(heap.row(tag)).allocated();
        Total {
            blocks: sum.blocks.wrapping_add(part.blocks),
            bytes: sum.bytes.wrapping_add(part.bytes),
        }
    };
    let (tags, closed) = (
        Category::all().map(Category::tag),
        Row(heap.row(ALL)).closed_rows(),
    );
    let turns = closed.turns.load(Acquire);
    let [blocks, bytes] = closed.allocated.each_ref().map(|it| it.load(Acquire));
    let open = (tags.clone().take_while(|&tag| tag < FIRST_WIDE)).chain(heap.open_tags());
    let sum = open.fold(Total { blocks, bytes }, plus);
    match turns % 2 == 0 && closed.turns.load(Acquire) == turns {
        true => sum,
        false => tags.fold(Total::default(), plus),
    }
}

/// The rows of wide tags that can count now, in every thread.
pub(super) fn open_rows() -> impl Iterator<Item = (Category, Row)> {
    (CENTRAL.open_rows()).filter_map(|(tag, row)| Some((Category::from_tag(tag)?, Row(row))))
}

/// All the parts of a category's gauge.
pub(super) fn parts(category: Category) -> impl Iterator<Item = Part<'static>> {
    let charges = category.entry().charges.part();
    rows(category.tag())
        .map(Row::part_with_nested)
        .chain([charges])
}

/// Only one thread writes the counter.
#[inline(always)]
fn add(counter: &AtomicU64, bytes: usize) {
    counter.store(counter.load(Relaxed).wrapping_add(bytes as u64), Release);
}

/// Does what [`expire_limits`] does, for every category.
#[cfg(feature = "stacks")]
pub(super) fn expire_all_limits() {
    (Category::all().take(usize::from(FIRST_WIDE) - 1)).for_each(expire_limits);
    CENTRAL.open_rows().for_each(|(_, row)| row.close());
}

/// Has every thread review at its next call, and so take note of a new budget.
pub(super) fn expire_limits(category: Category) {
    CENTRAL
        .rows(category.tag())
        .for_each(larder_heap::Row::close);
}

impl Thread {
    #[inline(always)]
    pub(super) fn row(self, category: Category) -> Row {
        Row(self.0.row(category.tag()))
    }

    /// It comes before any counting under a category, and says whether there was memory for the row.
    #[inline]
    pub(super) fn open(self, category: Category) -> bool {
        self.0.is_open(category.tag()) || self.open_wide(category)
    }

    #[inline]
    pub(super) fn open_or_overflow(self, category: Category) -> Category {
        match self.open(category) {
            true => category,
            false => Category::OVERFLOW,
        }
    }

    #[cold]
    #[inline(never)]
    fn open_wide(self, category: Category) -> bool {
        let mut levels = category
            .and_parents()
            .take_while(|it| it.tag() >= FIRST_WIDE);
        // SAFETY: nobody frees these blocks.
        if !levels.all(|it| unsafe { self.0.add_row(it.tag(), internal::allocate_untagged) }) {
            usage::count_untracked();
            return false;
        }
        let closed_rows = Row(self.0.row(ALL)).closed_rows();
        closed_rows.turns.fetch_add(1, Release);
        closed_rows.count(self.row(category), AtomicU64::fetch_sub);
        self.0.open_row(category.tag(), |tag| {
            // Otherwise what thousands of idle rows hold back would add up to a false peak.
            if let Some(closed) = Category::from_tag(tag) {
                let row = self.row(closed);
                let live = row.allocated().bytes.wrapping_sub(row.freed().bytes);
                if !gauge::are_peaks_exact() {
                    row.keep_published();
                }
                Self::publish(closed, row, live);
                closed_rows.count(row, AtomicU64::fetch_add);
                changes::note(closed);
            }
        });
        closed_rows.turns.fetch_add(1, Release);
        true
    }

    /// A review follows.
    #[inline(always)]
    pub(super) fn count_allocation(self, category: Category, bytes: usize) {
        let (row, all) = (self.row(category), Row(self.0.row(ALL)));
        if row.notes().allocated.blocks.load(Relaxed) == 0 {
            changes::USED.insert(category);
        }
        if !gauge::are_peaks_exact() {
            row.keep_published();
            return row.notes().allocated.add(bytes);
        }
        let serial = ROUNDS.serial();
        for row in [row, all] {
            row.notes().at_peak.keep(serial, || row.held());
            row.notes().allocated.add(bytes);
        }
        self.move_site_after(serial);
        OVERALL.follow(all.part(), || rows(ALL).map(Row::part));
        self.raise_levels(category, bytes);
    }

    /// Keeps the peak of each level exact.
    #[inline]
    fn raise_levels(self, category: Category, bytes: usize) {
        for level in category.and_parents() {
            let part = self.row(level).part_with_nested();
            add(part.allocated, bytes);
            level.entry().gauge.follow(part, || parts(level));
        }
    }

    #[inline]
    fn lower_levels(self, category: Category, bytes: usize) {
        for level in category.and_parents() {
            add(self.row(level).part_with_nested().freed, bytes);
        }
    }

    /// A review follows.
    #[inline(always)]
    pub(super) fn count_free(self, category: Category, bytes: usize) {
        let (row, all) = (self.row(category), Row(self.0.row(ALL)));
        if !gauge::are_peaks_exact() {
            row.keep_published();
            return row.notes().freed.add(bytes);
        }
        self.lower_levels(category, bytes);
        let before = ROUNDS.serial();
        for row in [row, all] {
            row.notes().at_peak.keep(before, || row.held());
            row.notes().freed.add(bytes);
        }
        let serial = ROUNDS.after_fall(bytes, measure);
        if serial != before {
            row.keep_freed(serial, bytes);
            all.keep_freed(serial, bytes);
        }
        self.move_site_after(serial);
    }

    #[inline(always)]
    fn move_site_after(self, _serial: u64) {
        #[cfg(feature = "stacks")]
        super::record::at_peak::follow_category(self, _serial);
    }

    /// Adds a row's change to the gauges. After a fall, it returns the serial of the last peak
    /// that may include the freed bytes, and otherwise zero.
    fn publish(category: Category, row: Row, live: u64) -> u64 {
        let before = row.notes().published.load(Relaxed);
        let change = live.wrapping_sub(before) as i64;
        row.notes().published.store(live, Release);
        OVERALL.add(change);
        #[cfg(feature = "capture")]
        super::journal::note_live(OVERALL.live());
        category
            .and_parents()
            .for_each(|it| it.entry().gauge.add(change));
        if change >= 0 || gauge::are_peaks_exact() {
            return 0;
        }
        let serial = ROUNDS.after_fall(change.unsigned_abs() as usize, measure);
        row.notes().at_peak.keep(serial, || [0, before]);
        serial
    }

    /// This may call the budget handler, so the caller holds no lock.
    #[inline(always)]
    pub(super) fn review(self, category: Category) {
        let (row, level) = (self.row(category), settings::current());
        let (notes, most) = (row.notes(), budget::slack(category));
        let [allocated, freed] = [&notes.allocated, &notes.freed].map(|it| it.bytes.load(Relaxed));
        let moved = (allocated.wrapping_sub(freed)).wrapping_sub(notes.reviewed.load(Relaxed));
        if matches!(level, Level::Categories | Level::Sampled)
            || (moved as i64).unsigned_abs() > most.min(earned_slack(allocated, freed)) as u64 / 2
        {
            self.review_fully(category, most);
        }
    }

    #[inline(never)]
    fn review_fully(self, category: Category, most_slack: usize) {
        let row = self.row(category);
        let (notes, allocated, freed) = (row.notes(), row.allocated().bytes, row.freed().bytes);
        let slack = most_slack.min(earned_slack(allocated, freed)) as i64;
        notes.reviewed.store(row.part().live() as u64, Relaxed);
        // It wraps below zero in a thread that frees what others allocate.
        let live = allocated.wrapping_sub(freed);
        let mut change = live.wrapping_sub(notes.published.load(Relaxed)) as i64;
        let mut serial = 0;
        if change.abs() > slack / 2 {
            serial = Self::publish(category, row, live);
            change = 0;
        }
        self.move_site_after(serial);
        let rise = (slack - change.max(0)) as usize;
        #[cfg(feature = "stacks")]
        let rise = rise.min(self.bytes_before_sample(row, allocated));
        thread::allow(category.tag(), rise, (slack + change.min(0)) as usize);
        budget::review(category, change);
    }
}
