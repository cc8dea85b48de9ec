//! The blocks that are live under full tracking, as a scan sees them while other threads go on.

use std::ops::Range;

use larder_sys::lock::Guard;

use super::side_table::Slot;
use super::{LIVE, RECORDS, Record, sites};

/// Every block is aligned to `1 << GRANULE_SHIFT` bytes.
pub(crate) const GRANULE_SHIFT: u32 = 4;

/// Two of these are equal if they are the same block, as far as a coarse clock can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Block {
    /// Its address in granules, so that a scan does not take its own tables for pointers.
    pub(crate) granule: usize,
    pub(crate) size: usize,
    pub(crate) site: u32,
    pub(crate) born_ms: u32,
}

impl Block {
    pub(super) fn new(address: usize, record: &Record) -> Self {
        Self {
            granule: address >> GRANULE_SHIFT,
            size: record.size,
            site: sites::site_of_shard(record.shard),
            born_ms: record.born_ms,
        }
    }

    pub(crate) fn range(&self) -> Range<usize> {
        let start = self.granule << GRANULE_SHIFT;
        start..start + self.size
    }

    pub(crate) fn is_live(&self, lock: &Guard<()>) -> bool {
        let address = self.range().start;
        RECORDS.peek(lock, address).is_some_and(|slot| {
            slot.state_of(address) == Some(LIVE)
                && Self::new(address, &Record::unpack(slot.read())) == *self
        })
    }
}

/// The site of the live block that starts at an address, if it has a record.
pub(crate) fn site_at(lock: &Guard<()>, address: usize) -> Option<u32> {
    let slot = RECORDS.peek(lock, address)?;
    (slot.state_of(address) == Some(LIVE))
        .then(|| sites::site_of_shard(Record::unpack(slot.read()).shard))
}

/// The records of the blocks that start in one slice of the heap.
pub(crate) struct Slice<'a> {
    start: usize,
    slots: &'a [Slot],
}

impl Slice<'_> {
    pub(crate) fn start(&self) -> usize {
        self.start
    }

    /// How many blocks it has room for, within a factor of two.
    pub(crate) fn capacity(&self) -> usize {
        self.slots.len()
    }

    /// In order of address.
    pub(crate) fn live(&self) -> impl Iterator<Item = Block> {
        self.slots.iter().filter_map(|slot| {
            let (offset, record) = (slot.offset_in_use()?, Record::unpack(slot.read()));
            (record.is_exact()).then(|| Block::new(self.start + offset, &record))
        })
    }

    /// The addresses and birth of the last block in each place that is free now.
    pub(crate) fn freed(&self) -> impl Iterator<Item = (Range<usize>, u32)> {
        self.slots.iter().filter_map(|slot| {
            let start = self.start + slot.offset_if_gone()?;
            let record = Record::unpack(slot.read());
            Some((start..start + record.size, record.born_ms))
        })
    }

    /// Where the records themselves lie.
    pub(crate) fn place(&self) -> Range<usize> {
        let Range { start, end } = self.slots.as_ptr_range();
        start.addr()..end.addr()
    }
}

/// How many slots a walk over all slices looks at.
pub(crate) fn slot_count() -> usize {
    RECORDS.slot_count()
}

/// About the size of the recorder's slots and tables.
pub(crate) fn record_bytes() -> usize {
    slot_count() * size_of::<Slot>() + super::table::mapped_bytes()
}

/// Visits slices in order of address from number `first` on, until `visit` says to stop. Returns
/// the number to go on from, unless the walk is over.
pub(crate) fn visit_slices(
    lock: &Guard<()>,
    first: u64,
    mut visit: impl FnMut(Slice) -> bool,
) -> Option<u64> {
    RECORDS.visit_arrays(lock, first, |start, slots| visit(Slice { start, slots }))
}
