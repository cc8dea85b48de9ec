//! Growth outside the heap.
//!
//! What the program maps, and what it takes from devices, is counted exactly in every frame. What
//! only becomes resident is measured now and then, and must pass stricter tests. Resident code and
//! files are never growth, since they rise in any program and the system can take them back.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::rise::Rise;
use super::series::Series;
use super::trend::Live;
use super::{Growth, Rising, Timeline, place};
use crate::analysis::process::origin;
use crate::analysis::selection::numbered;
use crate::analysis::wrappers::Names;
use crate::{Area, AreaKind, AreaRecord, AreaRow};

/// How many areas, of those that rose most, are followed over time.
const FOLLOWED_AREAS: usize = 256;
/// A resident size must have risen from one measurement to the next this many times.
const LEAST_RISES: usize = 5;

#[derive(Clone, Copy)]
struct Counter {
    kind: AreaKind,
    is_exact: bool,
    /// Any less is how an allocator, a collector or a cache of stacks settles.
    least: Live,
}

const fn counter(kind: AreaKind, is_exact: bool, bytes: u64, blocks: u64) -> Counter {
    Counter {
        kind,
        is_exact,
        least: Live { bytes, blocks },
    }
}

/// Of two counters of one kind, only the one that rises more counts.
const COUNTERS: [Counter; 8] = [
    counter(AreaKind::Mapping, true, 1 << 20, 0),
    counter(AreaKind::Mapping, false, 4 << 20, 0),
    counter(AreaKind::File, true, 1 << 20, 0),
    counter(AreaKind::Device, true, 1, 0),
    counter(AreaKind::Unnamed, false, 4 << 20, 0),
    counter(AreaKind::Data, false, 4 << 20, 0),
    counter(AreaKind::Block, false, 4 << 20, 0),
    // The same stacks only get deeper.
    counter(AreaKind::Stacks, false, 4 << 20, 8),
];

/// The records of one counter.
#[derive(Clone)]
struct History<'a> {
    timeline: &'a Timeline<'a>,
    counter: Counter,
    /// Each with its place.
    records: Vec<(u64, &'a AreaRecord)>,
    /// By area, whether it counts.
    members: Vec<bool>,
}

impl<'a> History<'a> {
    /// `frames` has the time and the place at which each frame ends.
    fn of(timeline: &'a Timeline<'a>, frames: &[(u64, u64)], counter: Counter) -> Option<Self> {
        let (areas, marks) = (timeline.capture.areas(), timeline.capture.marks());
        // The tracker's own tables fill as it works.
        let is_larders = |it: &Area| Names::new(None, None, Some(&it.name)).is_larders();
        let is_member = |it: &Area| it.kind == counter.kind && !is_larders(it);
        let mut members = Vec::from_iter(areas.list.iter().map(is_member));
        let records = if counter.is_exact {
            &areas.held
        } else {
            &areas.resident
        };
        if !counter.is_exact {
            // Measurements catch what is mapped and unmapped all the time only by chance.
            let (most, mut released) = (areas.after(records), vec![0u64; members.len()]);
            for row in records.iter().flat_map(|it| &it.rows) {
                let id = row.area as usize;
                released[id] =
                    released[id].saturating_add(row.peak_bytes.saturating_sub(row.bytes));
                members[id] &= released[id] <= most[id].peak_bytes;
            }
        }
        let placed = |record: &'a AreaRecord| {
            let (_, end) = frames.get(frames.partition_point(|it| it.0 < record.time_us))?;
            let mark = marks.binary_search_by_key(&record.time_us, |it| it.time_us);
            Some((end.saturating_sub(mark.is_ok().into()), record))
        };
        members.contains(&true).then(|| Self {
            timeline,
            counter,
            records: records.iter().map_while(placed).collect(),
            members,
        })
    }

    /// Keeps only the areas that have a row in the first quarter of the selection, or before it.
    fn keep_early(&mut self) {
        let places = &self.timeline.span.places;
        let (end, mut early) = (
            places.start + (places.end - places.start) / 4,
            vec![false; self.members.len()],
        );
        for (_, record) in self.records.iter().take_while(|it| it.0 <= end) {
            self.rows(record)
                .for_each(|row| early[row.area as usize] = true);
        }
        self.members = early;
    }

    fn rows(&self, record: &'a AreaRecord) -> impl Iterator<Item = &'a AreaRow> {
        (record.rows.iter()).filter(|row| self.members[row.area as usize])
    }

    /// One series for each of `keys`: the sum of the areas that `key` gives it.
    fn series(&self, keys: usize, key: impl Fn(u32) -> Option<usize>) -> Vec<Series> {
        let (mut by_area, mut sums) = (
            vec![(0u64, 0u64); self.members.len()],
            vec![(0u64, 0u64); keys],
        );
        let (mut all, mut freed) = (vec![Series::default(); keys], vec![0u64; keys]);
        let mut changed = Vec::new();
        for (index, &(at, record)) in self.records.iter().enumerate() {
            for (row, key) in self
                .rows(record)
                .filter_map(|row| Some((row, key(row.area)?)))
            {
                let was =
                    std::mem::replace(&mut by_area[row.area as usize], (row.bytes, row.count));
                sums[key].0 = sums[key].0.wrapping_sub(was.0).wrapping_add(row.bytes);
                sums[key].1 = sums[key].1.wrapping_sub(was.1).wrapping_add(row.count);
                freed[key] = freed[key].saturating_add(was.0.saturating_sub(row.bytes));
                changed.push(key);
            }
            if self.records.get(index + 1).is_some_and(|next| next.0 <= at) {
                continue;
            }
            for key in changed.drain(..) {
                let (bytes, blocks) = sums[key];
                // Nothing is known of the time before the first measurement.
                match !self.counter.is_exact && at == self.records[0].0 {
                    true => all[key] = Series::new(Live { bytes, blocks }),
                    false => {
                        all[key].push(at, Live { bytes, blocks }, std::mem::take(&mut freed[key]))
                    }
                }
            }
        }
        all
    }

    fn total(&self) -> Series {
        self.series(1, |_| Some(0)).swap_remove(0)
    }

    /// The rise that is certain, and the one that may be growth. A program can give pages back and
    /// keep their addresses, so mappings that gain no resident memory prove nothing.
    fn rises(&self) -> [Option<Rise>; 2] {
        let [certain, possible] = self.trends();
        let rest = certain.as_ref().and_then(|it| self.without_empty(it));
        match rest.is_some_and(|it| it.trends()[0].is_none()) {
            true => [None, possible.or(certain)],
            false => [certain, possible],
        }
    }

    /// Without the mappings that grew in the later half of a rise, while their resident size did not.
    fn without_empty(&self, rise: &Rise) -> Option<Self> {
        if !self.counter.is_exact || self.counter.kind != AreaKind::Mapping {
            return None;
        }
        let areas = self.timeline.capture.areas();
        let (resident, held) = (&areas.resident, &areas.held);
        let places = rise.ends[0].start..rise.ends[1].end;
        let mut during = self.records.iter().filter(|it| places.contains(&it.0));
        let times = [during.next()?, during.next_back()?].map(|it| it.1.time_us);
        let [first, end] = times.map(|us| resident.partition_point(|it| it.time_us <= us));
        (end >= first + 3).then_some(())?;
        // A measurement ends at some time before the next begins.
        let middle = first.midpoint(end);
        let measured = [middle, end].map(|end| areas.after(&resident[..end]));
        let mapped = [middle - 1, middle, end - 1].map(|index| {
            let end = held.partition_point(|it| it.time_us <= resident[index].time_us);
            areas.after(&held[..end])
        });
        let mut rest = self.clone();
        for (id, is_member) in rest.members.iter_mut().enumerate() {
            let [began, ended, last] = mapped.each_ref().map(|it| it[id].bytes);
            let gain = last.saturating_sub(began.max(ended));
            let resident_gain = measured[1][id].bytes.saturating_sub(measured[0][id].bytes);
            *is_member &= gain <= last / 16 || resident_gain > gain / 512;
        }
        (rest.members != self.members).then_some(rest)
    }

    fn trends(&self) -> [Option<Rise>; 2] {
        let (total, least) = (self.total(), self.counter.least);
        let counts = |rise: &Rise| {
            let steps = || {
                let floors = total.floors(&(rise.ends[0].start..rise.ends[1].end), 1024);
                let is_step = |it: &&[u64]| it[1].saturating_sub(it[0]) > rise.by.bytes / 4096;
                floors.windows(2).filter(is_step).count()
            };
            rise.by.bytes >= least.bytes
                && rise.by.blocks >= least.blocks
                && (self.counter.is_exact || steps() >= LEAST_RISES)
        };
        total.rise(&self.timeline.span).map(|it| it.filter(counts))
    }

    /// The areas that hold more at the end of a rise than at its start, the most first.
    fn gainers(&self, rise: &Rise) -> Vec<u32> {
        let mut ends = vec![[0u64; 2]; self.members.len()];
        for &(at, record) in &self.records {
            for row in self.rows(record) {
                let ends = ends[row.area as usize].iter_mut().zip(&rise.ends);
                ends.filter(|it| at <= it.1.start)
                    .for_each(|it| *it.0 = row.bytes);
            }
        }
        let mut ids = Vec::from_iter((0..).zip(&ends).filter(|(_, it)| it[1] > it[0]));
        ids.sort_by_key(|(_, it)| Reverse(it[1] - it[0]));
        ids.iter().take(FOLLOWED_AREAS).map(|it| it.0).collect()
    }

    /// Those that rise steadily by themselves if they explain most of the rise, and otherwise all.
    fn suspects(&self, rise: &Rise) -> Vec<u32> {
        let gainers = self.gainers(rise);
        let keys = HashMap::from_iter(gainers.iter().copied().zip(0..));
        let each = self.series(gainers.len(), |id| keys.get(&id).copied());
        let own = |series: &Series| {
            series
                .rise(&self.timeline.span)
                .into_iter()
                .flatten()
                .next()
        };
        let steady = gainers
            .iter()
            .zip(&each)
            .filter_map(|(&id, it)| Some((id, own(it)?.by.bytes)));
        let (steady, bytes): (Vec<_>, Vec<_>) = steady.unzip();
        match bytes.into_iter().fold(0, u64::saturating_add) >= rise.by.bytes / 4 * 3 {
            true => steady,
            false => gainers,
        }
    }

    /// A row for each caller among the suspects.
    fn explain(&self, rise: &Rise) -> Vec<Growth> {
        let capture = self.timeline.capture;
        let (mut origins, mut callers, mut keys) = (
            Vec::<crate::Origin>::new(),
            HashMap::default(),
            HashMap::default(),
        );
        for id in self.suspects(rise) {
            let origin = origin(capture, &capture.areas().list[id as usize]);
            let key = *callers
                .entry(origin.caller.clone())
                .or_insert(origins.len());
            keys.insert(id, key);
            match origins.get_mut(key) {
                Some(known) => known.site_count += origin.site_count,
                None => origins.push(origin),
            }
        }
        let each = self.series(origins.len(), |id| keys.get(&id).copied());
        let row = |(series, origin): (&Series, _)| {
            let [first, last] = series.at_ends(rise);
            let mut by = last.above(first);
            by.bytes = by.bytes.min(rise.by.bytes);
            (by.bytes > rise.by.bytes / 64).then(|| Growth::new(by, rise, series, origin))
        };
        let mut rows = Vec::from_iter(each.iter().zip(origins).filter_map(row));
        let named = rows
            .iter()
            .fold(0u64, |sum, it| sum.saturating_add(it.bytes));
        if named < rise.by.bytes / 2 {
            let area = Area {
                kind: self.counter.kind,
                ..Default::default()
            };
            let mut origin = origin(capture, &area);
            origin.caller = "(other callers)".into();
            let (bytes, blocks) = (rise.by.bytes - named, 0);
            rows.push(Growth::new(
                Live { bytes, blocks },
                rise,
                &self.total(),
                origin,
            ));
        }
        rows
    }
}

fn histories<'a>(timeline: &'a Timeline<'a>) -> Vec<History<'a>> {
    if timeline.capture.areas().list.is_empty() {
        return Vec::new();
    }
    let frames = numbered(timeline.capture).map(|(numbers, it)| (it.end_us, place(numbers.end)));
    let frames = Vec::from_iter(frames);
    Vec::from_iter(
        COUNTERS
            .iter()
            .filter_map(|&it| History::of(timeline, &frames, it)),
    )
}

/// Adds to the heap's growth, certain and possible, and leaves each its first `top` rows.
pub(super) fn add(timeline: &Timeline, all: &mut [Rising; 2], top: usize) {
    let mut histories = histories(timeline);
    // A block that came later may be the very growth that the heap shows, as a buffer that doubles is.
    if all.iter().any(|it| it.bytes > 0) {
        let blocks = histories
            .iter_mut()
            .filter(|it| it.counter.kind == AreaKind::Block);
        blocks.for_each(History::keep_early);
    }
    // Where anything is in doubt, the second figure is all that there may be.
    let mut at_most = all[0].bytes.max(all[1].bytes);
    for kind in histories.chunk_by(|a, b| a.counter.kind == b.counter.kind) {
        let (rises, mut known) = (Vec::from_iter(kind.iter().map(History::rises)), 0);
        for (certainty, rising) in all.iter_mut().enumerate() {
            let found = kind
                .iter()
                .zip(&rises)
                .filter_map(|(it, rises)| Some((it, rises[certainty].as_ref()?)));
            // The exact counter explains the other's rise, unless that is far larger.
            let weight = |(it, rise): &(&History, &Rise)| {
                rise.by.bytes / if it.counter.is_exact { 1 } else { 2 }
            };
            let Some((history, rise)) = found.max_by_key(weight).filter(|it| weight(it) > known)
            else {
                continue;
            };
            known = rise.by.bytes;
            rising.bytes = rising.bytes.saturating_add(rise.by.bytes);
            if top > 0 {
                rising.rows.extend(history.explain(rise));
                rising.rows.sort_by_key(|row| Reverse(row.bytes));
                rising.rows.truncate(top);
            }
        }
        at_most = at_most.saturating_add(known);
    }
    if all[1].bytes > 0 {
        all[1].bytes = at_most;
    }
}

#[cfg(feature = "budget")]
impl crate::Analysis<'_> {
    /// The most that a rerun could take for growth outside the heap: the net rise of each counter that
    /// comes near its threshold, as far as a quarter of it is in the later half of the selection.
    pub(crate) fn drift_outside(&self) -> u64 {
        let Some(timeline) = Timeline::of(self) else {
            return 0;
        };
        let drift = |history: &History| {
            let floors = history.total().floors(&timeline.span.places, 64);
            let (earlier, later) = floors.split_at(floors.len() / 2);
            let rise_from =
                |low: &[u64]| Some(later.iter().max()?.saturating_sub(*low.iter().min()?));
            let late = rise_from(&floors[earlier.len().saturating_sub(1)..])?;
            let (drift, least) = (
                rise_from(&floors)?.min(late.saturating_mul(4)),
                history.counter.least.bytes,
            );
            (drift > least / 2).then_some(drift.max(2 * least))
        };
        (histories(&timeline).iter().filter_map(drift)).fold(0, u64::saturating_add)
    }
}
