//! The exact books of what the program has mapped, and has allocated from devices.

use std::collections::BTreeMap;
use std::ops::Range;

use larder_capture::{AreaKind, AreaRecord, AreaRow, limits};
use larder_sys::address_space::{Backing, Change};
use larder_unwind::Address;

use crate::stack::CAPACITY;

/// Past this many owners, further stacks are left out. The rest of a capture's areas are for names.
pub(super) const OWNERS: usize = limits::AREAS / 2;
/// If the writer falls this many rows behind, changes wait for a later window.
const PENDING_ROWS: usize = 1 << 16;
/// The smallest size of a page.
const PAGE: usize = 4096;

/// One stack's mappings or device memory, or a device's heap.
#[derive(Default)]
pub(super) struct Owner {
    pub(super) kind: AreaKind,
    pub(super) name: String,
    pub(super) stack: Vec<Address>,
    now: AreaRow,
    /// What its last row said.
    written: AreaRow,
    is_changed: bool,
    /// The resident bytes that it has unmapped since the last measurement.
    released: u64,
    /// How many of those it can have held at once.
    most: u64,
}

/// What is left of one mapping.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub(super) end: usize,
    pub(super) owner: u32,
    pub(super) backing: Backing,
    pub(super) serial: u64,
}

impl Piece {
    /// Whether it is neither a file nor a device.
    pub(super) fn is_memory(&self) -> bool {
        !matches!(self.backing, Backing::File | Backing::Device)
    }

    /// Reserved addresses hold nothing yet, and a device's memory is counted when it is allocated.
    fn counted(&self, len: usize) -> i64 {
        match self.backing {
            Backing::Memory | Backing::File => len as i64,
            Backing::Reserved | Backing::Discarded | Backing::Device => 0,
        }
    }
}

pub(crate) struct Ledger {
    pub(super) owners: Vec<Owner>,
    /// By a word for the kind and the heap, followed by the stack.
    ids: BTreeMap<Box<[u64]>, u32>,
    /// By their starts. None overlap.
    pub(super) pieces: BTreeMap<usize, Piece>,
    pub(super) devices: super::device::Devices,
    changed: Vec<u32>,
    /// Their rows have the owners' ids, which are not yet the capture's.
    pending: Vec<AreaRecord>,
    pending_rows: usize,
    /// The bytes of all pieces.
    pub(super) mapped: u64,
}

impl Ledger {
    pub(super) const fn new() -> Self {
        Self {
            owners: Vec::new(),
            ids: BTreeMap::new(),
            pieces: BTreeMap::new(),
            devices: super::device::Devices::new(),
            changed: Vec::new(),
            pending: Vec::new(),
            pending_rows: 0,
            mapped: 0,
        }
    }

    /// Whether a change can be booked without running out of memory, which would abort the program.
    pub(super) fn make_room(&mut self) -> bool {
        const OWNERS_OF_A_DEVICE: usize = 32;
        let ids = self.owners.len() + OWNERS_OF_A_DEVICE - self.changed.len();
        self.owners.try_reserve(OWNERS_OF_A_DEVICE).is_ok()
            && self.changed.try_reserve(ids).is_ok()
            && (std::hint::black_box(&mut Vec::<u8>::new()).try_reserve(128 << 10)).is_ok()
    }

    pub(super) fn add_owner(&mut self, kind: AreaKind, name: String, stack: &[Address]) -> u32 {
        self.owners.push(Owner {
            kind,
            name,
            stack: stack.to_vec(),
            ..Owner::default()
        });
        self.owners.len() as u32 - 1
    }

    /// The owner for a stack, in a device's heap if one is given.
    pub(super) fn owner(&mut self, kind: AreaKind, heap: Option<u32>, stack: &[Address]) -> u32 {
        let mut key = [0; CAPACITY + 1];
        key[0] = kind as u64 | heap.map_or(0, |it| u64::from(it) + 1) << 8;
        key[1..][..stack.len()].copy_from_slice(Address::all_bits(stack));
        let key = &key[..=stack.len()];
        if let Some(&id) = self.ids.get(key) {
            return id;
        } else if self.owners.len() >= OWNERS && !stack.is_empty() {
            return self.owner(kind, heap, &[]);
        }
        let name = heap.map(|it| self.owners[it as usize].name.clone());
        let id = self.add_owner(kind, name.unwrap_or_default(), stack);
        self.ids.insert(key.into(), id);
        id
    }

    pub(super) fn count(&mut self, id: u32, bytes: i64, count: i64) {
        let owner = &mut self.owners[id as usize];
        owner.now.bytes = owner.now.bytes.saturating_add_signed(bytes);
        owner.now.count = owner.now.count.saturating_add_signed(count);
        owner.now.peak_bytes = owner.now.peak_bytes.max(owner.now.bytes);
        owner.most = owner.most.max(owner.now.bytes);
        if !std::mem::replace(&mut owner.is_changed, true) {
            self.changed.push(id);
        }
    }

    fn insert(&mut self, start: usize, piece: Piece) {
        let bytes = piece.counted(piece.end - start);
        self.count(piece.owner, bytes, bytes.signum());
        self.mapped += bytes as u64;
        self.pieces.insert(start, piece);
    }

    fn take(&mut self, start: usize) -> Option<Piece> {
        let piece = self.pieces.remove(&start)?;
        let bytes = piece.counted(piece.end - start);
        self.count(piece.owner, -bytes, -bytes.signum());
        self.mapped -= bytes as u64;
        Some(piece)
    }

    /// Cuts a range out of the pieces that are older than `serial`, and gives the first one's backing.
    /// `resident` of its bytes were.
    pub(super) fn remove(
        &mut self,
        range: Range<usize>,
        serial: u64,
        resident: usize,
    ) -> Option<Backing> {
        let (mut end, mut backing) = (range.end, None);
        while end > range.start
            && let Some((&start, &piece)) = self.pieces.range(..end).next_back()
            && piece.end > range.start
        {
            end = start;
            if piece.serial >= serial {
                continue;
            }
            self.take(start);
            if start < range.start {
                let end = range.start;
                self.insert(start, Piece { end, ..piece });
            }
            if piece.end > range.end {
                self.insert(range.end, piece);
            }
            let lost = piece.end.min(range.end) - start.max(range.start);
            let lost = (lost as u128 * resident as u128 / range.len() as u128) as u64;
            let owner = &mut self.owners[piece.owner as usize];
            (owner.released, owner.most) =
                (owner.released.saturating_add(lost), owner.most.max(lost));
            backing = Some(piece.backing);
        }
        backing
    }

    /// Books a call that `stack` has made. Its new mapping, if any, gets this serial number.
    pub(super) fn apply(&mut self, change: &Change, stack: &[Address], serial: u64) {
        let (old, new, before) = (change.old.clone(), change.new.clone(), change.before);
        let moved = self.remove(old, before.serial, before.resident);
        if new.is_empty() {
            return;
        }
        self.remove(new.clone(), u64::MAX, before.resident);
        let moved = moved.filter(|&it| it != Backing::Discarded);
        let backing = change.backing.or(moved).unwrap_or(Backing::Memory);
        let kind = match backing {
            Backing::File | Backing::Device => AreaKind::File,
            _ => AreaKind::Mapping,
        };
        let owner = self.owner(kind, None, stack);
        // The break may move by a few bytes at a time.
        let below = self.pieces.range(..new.start).next_back();
        let joins =
            |(_, it): &(_, &Piece)| it.end == new.start && it.end % PAGE != 0 && it.owner == owner;
        let start = below.filter(joins).map_or(new.start, |(&start, _)| start);
        self.take(start);
        let end = new.end;
        self.insert(
            start,
            Piece {
                end,
                owner,
                backing,
                serial,
            },
        );
    }

    /// Books that the memory in a range has been committed or decommitted. It keeps its owners.
    pub(super) fn set_backing(&mut self, range: Range<usize>, backing: Backing) {
        let mut end = range.end;
        while end > range.start
            && let Some((&start, &piece)) = self.pieces.range(..end).next_back()
            && piece.end > range.start
        {
            end = start;
            let stays_closed = (piece.backing, backing) == (Backing::Reserved, Backing::Discarded);
            if !piece.is_memory() || piece.backing == backing || stays_closed {
                continue;
            }
            let mut part = start.max(range.start)..piece.end.min(range.end);
            self.remove(part.clone(), u64::MAX, 0);
            // Like parts of one mapping join again, so that the pieces stay few.
            let is_alike = |it: &Piece| (it.serial, it.backing) == (piece.serial, backing);
            if let Some((&start, below)) = self.pieces.range(..part.start).next_back()
                && below.end == part.start
                && is_alike(below)
            {
                self.take(start);
                part.start = start;
            }
            if let Some(above) = self.pieces.get(&part.end).copied().filter(is_alike) {
                self.take(part.end);
                part.end = above.end;
            }
            let changed = Piece {
                end: part.end,
                backing,
                ..piece
            };
            self.insert(part.start, changed);
        }
    }

    /// Has the next window give every owner's row, for a new capture.
    pub(super) fn restart(&mut self) {
        (self.pending, self.pending_rows) = (Vec::new(), 0);
        for id in 0..self.owners.len() {
            let owner = &mut self.owners[id];
            (owner.written, owner.released) = (AreaRow::default(), 0);
            owner.now.peak_bytes = 0;
            self.count(id as u32, 0, 0);
        }
    }

    pub(super) fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    pub(super) fn end_window(&mut self, time_us: u64) {
        if self.pending_rows > PENDING_ROWS {
            return;
        }
        let mut record = AreaRecord::default();
        record.time_us = time_us;
        for id in self.changed.drain(..) {
            let owner = &mut self.owners[id as usize];
            owner.is_changed = false;
            if std::mem::replace(&mut owner.written, owner.now) != owner.now {
                record.rows.push(owner.row(id));
            }
        }
        self.pending_rows += record.rows.len();
        self.pending
            .extend((!record.rows.is_empty()).then_some(record));
    }

    pub(super) fn take_pending(&mut self) -> Vec<AreaRecord> {
        self.pending_rows = 0;
        std::mem::take(&mut self.pending)
    }
}

impl Owner {
    pub(super) fn row(&self, id: u32) -> AreaRow {
        let mut row = self.now;
        row.area = id;
        row
    }

    /// The most that was resident at once, of what it has unmapped since the last call.
    pub(super) fn take_released(&mut self) -> u64 {
        std::mem::take(&mut self.released).min(std::mem::replace(&mut self.most, self.now.bytes))
    }
}

#[cfg(test)]
mod tests {
    use larder_sys::address_space::Before;
    use larder_testkit::Rng;

    use super::*;

    fn change(old: Range<usize>, new: Range<usize>, serial: u64) -> Change {
        Change {
            old: old.start * PAGE..old.end * PAGE,
            new: new.start * PAGE..new.end * PAGE,
            backing: Some(Backing::Memory),
            before: Before {
                serial,
                resident: 0,
            },
        }
    }

    #[test]
    fn every_page_has_the_owner_that_mapped_it_last() {
        let (mut rng, mut ledger, mut pages) = (Rng::for_test(1), Ledger::new(), [None; 200]);
        for serial in 0..3000 {
            let mut range = || {
                let start = rng.below(180);
                start..start + rng.below(20) * rng.below(2)
            };
            let (old, new, caller) = (range(), range(), rng.below(5) as u64);
            pages[old.clone()].fill(None);
            pages[new.clone()].fill(Some(caller));
            ledger.apply(
                &change(old, new, serial),
                &[Address::new(None, caller)],
                serial,
            );

            let mut found = [None; 200];
            for (start, piece) in &ledger.pieces {
                let caller = ledger.owners[piece.owner as usize].stack[0].offset();
                found[start / PAGE..piece.end / PAGE].fill(Some(caller));
            }
            assert_eq!(found, pages);
            for owner in &ledger.owners {
                let own = pages
                    .iter()
                    .filter(|&&it| it == Some(owner.stack[0].offset()));
                assert_eq!(owner.now.bytes as usize, own.count() * PAGE);
            }
        }
    }

    #[test]
    fn only_committed_pages_count_and_like_parts_join() {
        use Backing::{Discarded, Memory, Reserved};
        let (mut rng, mut ledger, mut pages) = (Rng::for_test(2), Ledger::new(), [Memory; 200]);
        for half in 0..2 {
            let new = change(0..0, 100 * half..100 * (half + 1), 0);
            ledger.apply(&new, &[Address::new(None, half as u64)], half as u64);
        }
        for _ in 0..3000 {
            let (start, backing) = (rng.below(170), rng.pick(&[Memory, Reserved, Discarded]));
            let end = start + rng.below(30);
            for page in &mut pages[start..end] {
                if (*page, backing) != (Reserved, Discarded) {
                    *page = backing;
                }
            }
            ledger.set_backing(start * PAGE..end * PAGE, backing);
            let mut runs = 0;
            for (owner, own) in ledger.owners.iter().zip(pages.chunks(100)) {
                let committed = own.iter().filter(|&&it| it == Memory).count();
                assert_eq!(owner.now.bytes as usize, committed * PAGE);
                runs += own.chunk_by(|a, b| a == b).count();
            }
            assert_eq!(ledger.pieces.len(), runs);
        }
    }

    #[test]
    fn a_late_report_of_an_unmapping_spares_the_mapping_that_reused_its_addresses() {
        let mut ledger = Ledger::new();
        ledger.apply(&change(0..0, 0..8, 0), &[Address::new(None, 1)], 0);
        ledger.apply(&change(0..0, 2..4, 1), &[Address::new(None, 2)], 1);
        ledger.apply(&change(0..8, 0..0, 1), &[], 2);
        let held = Vec::from_iter(ledger.owners.iter().map(|it| it.now.bytes as usize));
        assert_eq!(held, [0, 2 * PAGE]);
    }

    #[test]
    fn stacks_past_the_cap_share_one_owner() {
        let mut ledger = Ledger::new();
        for page in 0..2 * OWNERS {
            let stack = [Address::new(None, page as u64)];
            ledger.apply(&change(0..0, page..page + 1, 0), &stack, 0);
        }
        assert_eq!(ledger.owners.len(), OWNERS + 1);
        assert_eq!(ledger.owners[OWNERS].now.count, OWNERS as u64);
    }
}
