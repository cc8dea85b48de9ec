//! Measures who owns the resident memory outside the heap, and gives a capture its areas.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use larder_capture::{Area, AreaKind, AreaRecord, AreaRow, Areas, Sample, limits};
use larder_core::checker;
use larder_sys::address_space::{Content, Reader, Region, cpu_time};
use larder_sys::residency::Probe;
use larder_sys::sandbox::unless_confined;
use larder_sys::{Native, Os, background, reentry};

use super::filling::{self, Filling};
use super::ledger::{Ledger, Piece};
use super::with_ledger;
use crate::memory_sample;
use crate::names::captured_stack;

/// Measuring takes at most one part in this many of a recording's time, or two near a new peak.
const SHARE: u32 = 64;
/// It may take this much before it has earned it.
const ADVANCE: Duration = Duration::from_millis(4);
/// The program's calls wait for the copying of no more than this many pieces.
const PIECES_AT_ONCE: usize = 512;
/// Kept for the areas that have no name, and those that stand for further stacks.
const SPARE_AREAS: usize = 512 + filling::MOST_AREAS;
/// The library of `larder run`, which the program would not have by itself.
const PRELOADED: &str = "liblarder_malloc";

/// An area that only measurements find: its kind, its path, and who mapped it.
type Name = (AreaKind, Rc<str>, Option<u32>);

/// What a capture already holds of the areas.
pub(crate) struct Splitter {
    reader: Reader,
    /// Only a thread with descriptors of its own keeps one.
    probe: Option<Probe>,
    /// By the ledger's id for an owner: the capture's.
    owner_ids: Vec<u32>,
    ids: HashMap<Name, u32>,
    /// By id, what was resident at the last measurement.
    resident: Vec<AreaRow>,
    /// The starts and serial numbers of the pieces that it did not find.
    missing: Vec<(usize, u64)>,
    /// What the next update brings.
    new: Areas,
    spent: Duration,
    /// A snapshot must leave the ledger as a recording needs it.
    is_snapshot: bool,
    highest: u64,
    /// What was resident of the preloaded library at the last measurement: its code, and its variables
    /// with the stacks of Larder's threads.
    preloaded: [u64; 2],
    filling: Filling,
}

fn is_preloaded(region: &Region) -> bool {
    let name = region.path.rsplit(['/', ':']).next().unwrap_or_default();
    matches!(region.content, Content::Code | Content::Data) && name.starts_with(PRELOADED)
}

fn locked<R>(work: impl FnOnce(&mut Ledger) -> R) -> R {
    reentry::without_signals(|| with_ledger(work))
}

fn pieces() -> Vec<(usize, Piece)> {
    let mut all = Vec::<(usize, Piece)>::new();
    loop {
        let (from, len) = (all.last().map_or(0, |it| it.1.end), all.len());
        all.reserve(PIECES_AT_ONCE);
        locked(|ledger| {
            let next = ledger.pieces.range(from..).take(PIECES_AT_ONCE);
            all.extend(next.map(|(&start, &piece)| (start, piece)));
        });
        if all.len() < len + PIECES_AT_ONCE {
            return all;
        }
    }
}

/// Ranges in order of their starts, which are asked about in order of address.
struct Cursor<'a, T>(&'a [(Range<usize>, T)]);

impl<T: Copy> Cursor<'_, T> {
    /// What holds `address`, and where that answer ends.
    fn at(&mut self, address: usize) -> (Option<T>, usize) {
        while let [(range, _), rest @ ..] = self.0
            && (range.end <= address || range.is_empty())
        {
            self.0 = rest;
        }
        match self.0.first() {
            Some((range, value)) if range.start <= address => (Some(*value), range.end),
            next => (None, next.map_or(usize::MAX, |it| it.0.start)),
        }
    }
}

impl Splitter {
    pub(crate) fn new(has_own_descriptors: bool) -> Self {
        let (mut reader, probe) = (Reader::new(), has_own_descriptors.then(Probe::new));
        probe.iter().for_each(|probe| reader.keep_open(probe));
        Self {
            reader,
            probe,
            owner_ids: Vec::new(),
            ids: HashMap::new(),
            resident: Vec::new(),
            missing: Vec::new(),
            new: Areas::default(),
            spent: Duration::ZERO,
            is_snapshot: false,
            highest: 0,
            preloaded: [0; 2],
            filling: Filling::default(),
        }
    }

    fn add(&mut self, kind: AreaKind, name: &str, stack: Vec<larder_capture::Address>) -> u32 {
        let mut area = Area::default();
        (area.kind, area.name, area.stack) = (kind, name.into(), stack);
        self.new.list.push(area);
        self.resident.push(AreaRow::default());
        self.resident.len() as u32 - 1
    }

    fn add_owners(&mut self, ledger: &Ledger) {
        for owner in &ledger.owners[self.owner_ids.len()..] {
            let id = self.add(owner.kind, &owner.name, captured_stack(&owner.stack));
            self.owner_ids.push(id);
        }
    }

    fn id(&mut self, name: Name) -> u32 {
        let (kind, path, owner) = &name;
        if let Some(&id) = self.ids.get(&name) {
            return id;
        }
        const OTHERS: &str = "(others)";
        if self.ids.len() + SPARE_AREAS >= limits::AREAS - super::ledger::OWNERS
            && !matches!(&**path, "" | OTHERS)
        {
            return self.id((*kind, OTHERS.into(), None));
        }
        let stack = owner.map(|id| locked(|it| captured_stack(&it.owners[id as usize].stack)));
        let id = self.add(*kind, path, stack.unwrap_or_default());
        self.ids.insert(name, id);
        id
    }

    fn area(&mut self, region: &Region, piece: Option<Piece>) -> u32 {
        let path = || region.path.clone();
        match (piece, region.content) {
            (Some(piece), content)
                if piece.is_memory() || region.path.is_empty() || content == Content::Memory =>
            {
                self.owner_ids[piece.owner as usize]
            }
            (Some(piece), _) => self.id((AreaKind::File, path(), Some(piece.owner))),
            (None, Content::File) => self.id((AreaKind::File, path(), None)),
            (None, Content::Code) => self.id((AreaKind::Code, path(), None)),
            (None, Content::Data) => self.id((AreaKind::Data, path(), None)),
            (None, Content::Stack | Content::LardersStack) => {
                self.id((AreaKind::Stacks, "".into(), None))
            }
            (None, Content::Memory) => self.id((AreaKind::Unnamed, "".into(), None)),
        }
    }

    /// Strikes off the pieces that a system call has unmapped unseen. One that is missing only once
    /// may be newer than the regions, or its unmapping may be about to be booked.
    fn forget_unmapped(&mut self, pieces: &[(usize, Piece)], regions: &[Region]) {
        let before = std::mem::take(&mut self.missing);
        for &(start, Piece { end, serial, .. }) in pieces {
            let next = regions.get(regions.partition_point(|it| it.range.end <= start));
            if next.is_some_and(|it| it.range.start < end) {
                continue;
            } else if before.binary_search(&(start, serial)).is_ok() {
                locked(|ledger| ledger.remove(start..end, serial + 1, 0));
            } else {
                self.missing.push((start, serial));
            }
        }
    }

    /// By id, what is resident of the regions, without the ranges that the probe was asked about.
    fn measure(&mut self, regions: &[Region], probe: &mut Probe) -> Vec<AreaRow> {
        let up = |address: usize| address.next_multiple_of(Native.page_size());
        let asked = probe.asked.take().into_iter().flatten();
        let mut counted = Vec::from_iter(asked.map(|it| (it.start..up(it.end), ())));
        counted.sort_unstable_by_key(|it| it.0.start);
        let pieces = pieces();
        self.forget_unmapped(&pieces, regions);
        let pieces = Vec::from_iter(
            pieces
                .iter()
                .map(|&(start, it)| (up(start)..up(it.end), it)),
        );
        let released = locked(|ledger| {
            self.add_owners(ledger);
            let owners = ledger.owners.iter_mut().filter(|_| !self.is_snapshot);
            Vec::from_iter(owners.map(|it| it.take_released()))
        });

        let (mut counted, mut pieces) = (Cursor(&counted), Cursor(&pieces));
        let mut rows = vec![AreaRow::default(); self.resident.len()];
        self.preloaded = [0; 2];
        for region in regions {
            let (mut start, mut left) = (region.range.start, region.resident.unwrap_or(usize::MAX));
            while start < region.range.end {
                let ((is_counted, until), (piece, end)) = (counted.at(start), pieces.at(start));
                let part = start..region.range.end.min(until).min(end);
                start = part.end;
                if is_counted.is_some() || left == 0 {
                    continue;
                }
                let known = region.resident.filter(|_| part == region.range);
                let bytes = known
                    .or_else(|| probe.resident_bytes(part))
                    .unwrap_or(0)
                    .min(left);
                left -= bytes;
                if is_preloaded(region)
                    || (region.content == Content::LardersStack && piece.is_none())
                {
                    self.preloaded[usize::from(region.content != Content::Code)] += bytes as u64;
                } else if bytes > 0 {
                    let id = self.area(region, piece) as usize;
                    rows.resize(self.resident.len(), AreaRow::default());
                    rows[id].bytes += bytes as u64;
                    rows[id].count += 1;
                }
            }
        }
        for (&id, released) in self.owner_ids.iter().zip(released).filter(|it| it.1 > 0) {
            rows[id as usize].peak_bytes = rows[id as usize].bytes + released;
        }
        rows
    }

    fn is_due(&self, time_us: u64) -> bool {
        let earned = Duration::from_micros(time_us) / SHARE + ADVANCE;
        self.spent <= earned
            || self.spent <= 2 * earned
                && background::memory().resident > self.highest + self.highest / 64
    }

    /// Takes a sample, and if there is time for it or it is `needed`, measures the areas with it.
    pub(crate) fn sample(&mut self, time_us: u64, is_needed: bool) -> Option<Sample> {
        let keeps_probe = self.probe.is_some();
        let mut probe = self.probe.take().unwrap_or_else(Probe::new);
        // A checker's shadow memory would drown the program's.
        let is_split = checker::current().is_none()
            && !reentry::holds_lock()
            && (is_needed || self.is_due(time_us));
        let sample = is_split.then(|| self.sample_with_areas(time_us, &mut probe));
        let sample = sample.flatten().or_else(|| {
            memory_sample::take(time_us, &mut probe, None, |_, _| {})
                .map(|it| self.with_preloaded(it))
        });
        self.probe = keeps_probe.then_some(probe);
        sample
    }

    /// Counts the preloaded library and those stacks as the tracker's.
    fn with_preloaded(&self, mut sample: Sample) -> Sample {
        let [code, variables] = self.preloaded;
        if sample.resident_heap_bytes > 0 {
            sample.resident_tracker_bytes += code + variables;
            sample.tracker_code_bytes = code;
        }
        sample
    }

    fn sample_with_areas(&mut self, time_us: u64, probe: &mut Probe) -> Option<Sample> {
        let began = cpu_time();
        // First, so that whatever the heap has mapped by now is among the ranges that it asks about.
        let regions = self.reader.regions(probe);
        self.spent += cpu_time() - began;
        let (regions, mut rows) = (regions?, Vec::new());
        let mut filling = std::mem::take(&mut self.filling);
        let mut outside = |probe: &mut Probe| {
            let began = cpu_time();
            rows = self.measure(&regions, probe);
            self.spent += cpu_time() - began;
            rows.iter().map(|row| row.bytes).chain(self.preloaded).sum()
        };
        probe.asked = Some(Vec::new());
        let each_block = |block, resident| filling.note(block, resident);
        let sample = memory_sample::take(time_us, probe, Some(&mut outside), each_block);
        probe.asked = None;
        for row in filling.rows(|area| self.add(area.kind, &area.name, area.stack)) {
            rows.resize(self.resident.len(), AreaRow::default());
            rows[row.area as usize] = row;
        }
        self.filling = filling;
        let sample = sample.filter(|it| it.resident_heap_bytes + it.resident_tracker_bytes > 0)?;
        let sample = self.with_preloaded(sample);
        self.highest = self.highest.max(sample.resident_bytes);

        let mut record = AreaRecord::default();
        record.time_us = time_us;
        record.resident_bytes = sample
            .resident_bytes
            .saturating_sub(sample.resident_tracker_bytes);
        for ((id, mut row), last) in (0..).zip(rows).zip(&mut self.resident) {
            if (row.bytes, row.count) != (last.bytes, last.count) || row.peak_bytes > 0 {
                (row.area, *last) = (id, row);
                record.rows.push(row);
            }
        }
        self.new.resident.push(record);
        Some(sample)
    }

    /// Takes what the ledger has noted at the ends of windows.
    pub(crate) fn take_update(&mut self) -> Areas {
        self.update(Ledger::take_pending)
    }

    /// The present state, for a capture with no timeline.
    pub(crate) fn snapshot() -> (Option<Sample>, Areas) {
        let mut this = Self::new(false);
        this.is_snapshot = true;
        let sample = unless_confined(|| this.sample(0, true)).flatten();
        let areas = this.update(|ledger| {
            let mut record = AreaRecord::default();
            record.rows = (0..)
                .zip(&ledger.owners)
                .map(|(id, it)| it.row(id))
                .collect();
            Vec::from_iter((!record.rows.is_empty()).then_some(record))
        });
        (sample, areas)
    }

    fn update(&mut self, held: impl FnOnce(&mut Ledger) -> Vec<AreaRecord>) -> Areas {
        if !reentry::holds_lock() {
            self.new.held = locked(|ledger| {
                self.add_owners(ledger);
                held(ledger)
            });
        }
        for row in self.new.held.iter_mut().flat_map(|it| &mut it.rows) {
            row.area = self.owner_ids[row.area as usize];
        }
        self.new.watched = Some(super::watched());
        std::mem::take(&mut self.new)
    }
}
