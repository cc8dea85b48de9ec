//! What C adds to a zone's blocks: counted pins, and owner pointers.
//!
//! An owner pointer may itself lie in a block. It then moves with that block, and ends with it. Only
//! [`Ledger::reserve`] allocates.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{self, NonNull};

use larder::zone::records::{NONE, Paged, Treap};
use larder::zone::{ZoneError, ZoneHandle};

pub(super) type Owner = NonNull<*mut c_void>;

pub(super) struct Entry {
    pub(super) handle: ZoneHandle,
    /// Null while the block is purged.
    pub(super) address: *mut u8,
    pub(super) size: usize,
    pub(super) tag: u32,
    pub(super) pins: u64,
    /// It is to be freed when its last pin goes.
    pub(super) is_released: bool,
    owner: Option<Owner>,
    /// In the tree of owners, if it has one.
    children: [u32; 2],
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

pub(super) struct Ledger {
    /// By slot.
    entries: Paged<Option<Entry>>,
    /// The tree of the slots that have owners, by the owner's address.
    owned: u32,
    /// The owner of the block that room is being made for.
    pub(super) waiting: Option<Owner>,
}

impl Default for Ledger {
    fn default() -> Self {
        Self {
            entries: Paged::default(),
            owned: NONE,
            waiting: None,
        }
    }
}

impl Treap for Ledger {
    fn key(&self, slot: u32) -> usize {
        self.at(slot).owner.map_or(0, |it| it.addr().get())
    }

    fn children(&self, slot: u32) -> [u32; 2] {
        self.at(slot).children
    }

    fn set_children(&mut self, slot: u32, children: [u32; 2]) {
        self.at_mut(slot).children = children;
    }
}

fn slot(handle: ZoneHandle) -> u32 {
    handle.__to_bits()[0]
}

impl Ledger {
    /// Makes sure that one more block can be placed. A zone numbers its slots from one, in turn.
    pub(super) fn reserve(&mut self) -> Result<(), ZoneError> {
        self.entries.reserve(self.entries.end() as usize + 2)
    }

    /// The entry of a block that the zone has vouched for.
    pub(super) fn entry(&mut self, handle: ZoneHandle) -> &mut Entry {
        self.at_mut(slot(handle))
    }

    fn at(&self, slot: u32) -> &Entry {
        self.entries[slot].as_ref().expect("the block is entered")
    }

    fn at_mut(&mut self, slot: u32) -> &mut Entry {
        self.entries[slot].as_mut().expect("the block is entered")
    }

    /// The slot of the first owner that starts in a span.
    fn first_owned_in(&self, span: Range<usize>) -> Option<u32> {
        (self.first_from(self.owned, span.start)).filter(|&slot| self.key(slot) < span.end)
    }

    pub(super) fn owned_by(&self, owner: Owner) -> Option<&Entry> {
        let found = self.first_from(self.owned, owner.addr().get())?;
        Some(self.at(found)).filter(|entry| entry.owner == Some(owner))
    }

    /// Enters a new or refilled block.
    pub(super) fn place(&mut self, handle: ZoneHandle, bytes: *mut [u8], tag: u32) {
        while self.entries.end() <= slot(handle) {
            self.entries.push(None);
        }
        let entry = self.entries[slot(handle)].get_or_insert(Entry {
            handle,
            address: ptr::null_mut(),
            size: 0,
            tag,
            pins: 0,
            is_released: false,
            owner: None,
            children: [NONE; 2],
        });
        (entry.address, entry.size, entry.tag) = (bytes.cast(), bytes.len(), tag);
        entry.tell_owner();
    }

    /// Marks a block to go with its last pin, and says whether it is entered. Its owner is nulled and
    /// dropped now, since whoever gives the block up may not last that long.
    pub(super) fn release(&mut self, handle: ZoneHandle) -> bool {
        let is_entered = (1..self.entries.end()).contains(&slot(handle))
            && (self.entries[slot(handle)].as_ref()).is_some_and(|entry| entry.handle == handle);
        if is_entered {
            let entry = self.entry(handle);
            entry.is_released = true;
            let address = std::mem::take(&mut entry.address);
            entry.tell_owner();
            entry.address = address;
            self.disown(slot(handle));
        }
        is_entered
    }

    fn disown(&mut self, slot: u32) {
        if self.at(slot).owner.is_some() {
            self.owned = self.remove(self.owned, slot);
            self.at_mut(slot).owner = None;
        }
    }

    /// The block is in no tree. The owner's old block is left with none.
    fn own(&mut self, slot: u32, owner: Option<Owner>) {
        if let Some(other) = owner.and_then(|it| self.owned_by(it)) {
            self.disown(self::slot(other.handle));
        }
        self.at_mut(slot).owner = owner;
        if owner.is_some() {
            self.owned = self.insert(self.owned, slot);
        }
    }

    /// The block's old owner is left as it is, and the new one's old block has none.
    ///
    /// # Safety
    ///
    /// `owner` can be written until it is replaced or the block is freed, or it lies in a block.
    pub(super) unsafe fn set_owner(&mut self, handle: ZoneHandle, owner: Option<Owner>) {
        if self.entry(handle).owner != owner {
            self.disown(slot(handle));
            self.own(slot(handle), owner);
        }
        self.entry(handle).tell_owner();
    }

    /// Gives the owners that start in a span new places, or none.
    fn rehouse(&mut self, span: Range<usize>, place: impl Fn(usize) -> Option<Owner>) {
        if let Some(waiting) = self.waiting.filter(|it| span.contains(&it.addr().get())) {
            self.waiting = place(waiting.addr().get());
        }
        if self.first_owned_in(span.clone()).is_none() {
            return;
        }
        // They all leave the tree first, since the new places may overlap the old.
        let [below, rest] = self.split(self.owned, span.start);
        let [mut inside, above] = self.split(rest, span.end);
        self.owned = self.join([below, above]);
        while let Some(slot) = self.first_from(inside, 0) {
            inside = self.remove(inside, slot);
            self.own(slot, place(self.key(slot)));
        }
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
        self.disown(slot(handle));
        self.entries[slot(handle)] = None;
    }
}
