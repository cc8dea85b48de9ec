//! What C adds to a zone's blocks: counted pins, and owner pointers.
//!
//! An owner pointer may itself lie in a block. It then moves with that block, and ends with it.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{self, NonNull};

use larder::zone::ZoneHandle;

use crate::backing::past_limit;

pub(super) type Owner = NonNull<*mut c_void>;

pub(super) struct Entry {
    pub(super) handle: ZoneHandle,
    /// Null while the block is purged.
    pub(super) address: *mut u8,
    pub(super) size: usize,
    pub(super) tag: u32,
    pub(super) pins: u64,
    owner: Option<Owner>,
}

impl Entry {
    fn tell_owner(&self) {
        if let Some(owner) = self.owner {
            // SAFETY: the promise of `set_owner`, which the ledger keeps for one inside a block.
            unsafe { owner.write_unaligned(self.address.cast()) };
        }
    }

    fn span(&self) -> Range<usize> {
        let start = self.address.addr();
        start..start + if start == 0 { 0 } else { self.size }
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    /// By slot.
    entries: Vec<Option<Entry>>,
    /// The slot that each owner's address belongs to.
    owned: BTreeMap<usize, usize>,
    /// The owner of the block that room is being made for.
    pub(super) waiting: Option<Owner>,
}

fn slot(handle: ZoneHandle) -> usize {
    handle.__to_bits()[0] as usize
}

impl Ledger {
    /// Makes sure that one more block can be placed.
    pub(super) fn reserve(&mut self) -> bool {
        self.entries.try_reserve(1).is_ok()
    }

    /// The entry of a block that the zone has vouched for.
    pub(super) fn entry(&mut self, handle: ZoneHandle) -> &mut Entry {
        self.at(slot(handle))
    }

    fn at(&mut self, slot: usize) -> &mut Entry {
        self.entries[slot].as_mut().expect("the block is entered")
    }

    pub(super) fn entries(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.entries.iter_mut().flatten()
    }

    pub(super) fn owned_by(&mut self, owner: Owner) -> Option<&mut Entry> {
        Some(self.at(*self.owned.get(&owner.addr().get())?))
    }

    /// Enters a new or refilled block.
    pub(super) fn place(&mut self, handle: ZoneHandle, bytes: *mut [u8], tag: u32) {
        let slot = slot(handle);
        if slot >= self.entries.len() {
            self.entries.resize_with(slot + 1, || None);
        }
        let entry = Entry {
            handle,
            address: bytes.cast(),
            size: bytes.len(),
            tag,
            pins: 0,
            owner: self.entries[slot].take().and_then(|purged| purged.owner),
        };
        self.entries[slot].insert(entry).tell_owner();
    }

    /// The block's old owner is left as it is, and the new one's old block has none.
    ///
    /// # Safety
    ///
    /// `owner` can be written until it is replaced or the block is freed, or it lies in a block.
    pub(super) unsafe fn set_owner(&mut self, handle: ZoneHandle, owner: Option<Owner>) {
        if let Some(old) = self.entry(handle).owner {
            self.owned.remove(&old.addr().get());
        }
        let enter = |it: Owner| past_limit(|| self.owned.insert(it.addr().get(), slot(handle)));
        if let Some(other) = owner.and_then(enter) {
            self.at(other).owner = None;
        }
        let entry = self.entry(handle);
        entry.owner = owner;
        entry.tell_owner();
    }

    /// Gives the owners that start in a span new places, or none.
    fn rehouse(&mut self, span: Range<usize>, place: impl Fn(usize) -> Option<Owner>) {
        if let Some(waiting) = self.waiting.filter(|it| span.contains(&it.addr().get())) {
            self.waiting = place(waiting.addr().get());
        }
        if self.owned.range(span.clone()).next().is_none() {
            return;
        }
        // The new places may overlap the old.
        past_limit(|| {
            for (address, slot) in Vec::from_iter(self.owned.extract_if(span, |_, _| true)) {
                self.at(slot).owner = place(address);
                self.owned
                    .extend(place(address).map(|it| (it.addr().get(), slot)));
            }
        });
    }

    pub(super) fn note_move(&mut self, handle: ZoneHandle, to: *mut u8) {
        let from = self.entry(handle).span();
        let place = |address| NonNull::new(to.wrapping_add(address - from.start).cast());
        self.rehouse(from.clone(), place);
        let entry = self.entry(handle);
        entry.address = to;
        entry.tell_owner();
    }

    pub(super) fn note_resize(&mut self, handle: ZoneHandle, size: usize) {
        let entry = self.entry(handle);
        let old = entry.span();
        entry.size = size;
        if size < old.len() {
            // An owner that the new end cuts in two goes as well.
            let whole = size.saturating_sub(size_of::<Owner>() - 1);
            self.rehouse(old.start + whole..old.end, |_| None);
        }
    }

    pub(super) fn note_purge(&mut self, handle: ZoneHandle) {
        let span = self.entry(handle).span();
        self.rehouse(span, |_| None);
        let entry = self.entry(handle);
        entry.address = ptr::null_mut();
        entry.tell_owner();
    }

    pub(super) fn note_free(&mut self, handle: ZoneHandle) {
        self.note_purge(handle);
        // SAFETY: it names no owner.
        unsafe { self.set_owner(handle, None) };
        self.entries[slot(handle)] = None;
    }
}
