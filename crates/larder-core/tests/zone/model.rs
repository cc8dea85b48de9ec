//! A zone beside a plain record of what it should hold. The record learns of moves and purges only
//! through the hook, so a missing or misordered event shows.

use std::ops::Range;
use std::sync::mpsc::Receiver;

use larder_core::BlockState;
use larder_core::zone::{
    Event, Keep, Pinned, PinnedMut, Request, Tag, Zone, ZoneError, ZoneHandle,
};

use crate::oracle::{Oracle, Placed};
use crate::{map, picture};

#[derive(Clone, Copy)]
pub struct Wish {
    pub size: usize,
    pub align: usize,
    pub keep: Keep,
    pub tag: Tag,
}

pub struct Entry<'z> {
    pub handle: ZoneHandle,
    /// `None` once it is purged.
    pub address: Option<usize>,
    pub bytes: Vec<u8>,
    pub align: usize,
    pub keep: Keep,
    pub tag: Tag,
    pub pins: Vec<Pinned<'z>>,
    pub locked: Option<*mut [u8]>,
}

impl Entry<'_> {
    fn placed(&self) -> Option<Placed> {
        Some(Placed {
            address: self.address?,
            size: self.bytes.len().max(1),
            align: self.align,
            is_immovable: self.loose().is_err(),
            is_purgeable: self.keep != Keep::Permanent,
        })
    }

    pub fn resident(&self) -> Result<usize, ZoneError> {
        self.address.ok_or(ZoneError::Purged)
    }

    pub fn loose(&self) -> Result<(), ZoneError> {
        match (self.pins.is_empty(), self.locked) {
            (false, _) => Err(ZoneError::Pinned),
            (_, Some(_)) => Err(ZoneError::Locked),
            _ => Ok(()),
        }
    }
}

pub struct Model<'z, 'm> {
    pub zone: &'z Zone<'m>,
    pub entries: Vec<Entry<'z>>,
    events: Receiver<Event>,
    memory: Range<usize>,
    stamp: u8,
    moves: u64,
    purges: u64,
}

impl<'z, 'm> Model<'z, 'm> {
    pub fn new(zone: &'z Zone<'m>, events: Receiver<Event>, memory: Range<usize>) -> Self {
        Self {
            zone,
            entries: Vec::new(),
            events,
            memory,
            stamp: 0,
            moves: 0,
            purges: 0,
        }
    }

    pub fn oracle(&self) -> Oracle {
        let mut blocks = Vec::from_iter(self.entries.iter().filter_map(Entry::placed));
        blocks.sort_by_key(|block| block.address);
        let memory = self.memory.clone();
        Oracle { memory, blocks }
    }

    fn scribble(&mut self, bytes: &mut [u8]) {
        self.stamp = self.stamp.wrapping_add(37);
        for (index, byte) in bytes.iter_mut().enumerate() {
            *byte = self.stamp ^ (index % 251) as u8;
        }
    }

    /// Makes a call that needs room. A refusal must be one that the oracle allows, must give the right
    /// figures, and must change nothing.
    fn attempt<T>(
        &mut self,
        is_possible: bool,
        call: impl FnOnce(&'z Zone<'m>) -> Result<T, ZoneError>,
    ) -> Option<T> {
        let before = picture(self.zone);
        let refusal = match call(self.zone) {
            Ok(done) => return Some(done),
            Err(ZoneError::NoRoom(refusal)) => refusal,
            Err(other) => panic!("{other}"),
        };
        assert!(!is_possible, "{refusal}, in {:?}", before.1);
        assert_eq!(self.events.try_recv().ok(), None);
        assert_eq!(picture(self.zone), before);
        let told = [refusal.pinned, refusal.permanent, refusal.purgeable];
        assert_eq!((told, refusal.free), (self.census(), before.0.free));
        None
    }

    /// Allocates a block, or refills the purged one at an index. Says whether there was room.
    pub fn allocate(&mut self, wish: Wish, purged: Option<usize>) -> bool {
        let request = Request::bytes(wish.size).align(wish.align);
        let request = request.keep(wish.keep).tag(wish.tag);
        let earlier = purged.map(|index| self.entries[index].handle);
        let is_possible = self.oracle().has_room(wish.size, wish.align);
        let block: Option<PinnedMut<'z>> = self.attempt(is_possible, |zone| match earlier {
            Some(handle) => zone.refill(handle, request),
            None => zone.try_alloc_pinned(request),
        });
        let Some(mut block) = block else {
            return false;
        };
        self.hear(None);
        assert_eq!(block.len(), wish.size);
        self.scribble(&mut block);
        if let Some(index) = purged {
            assert_eq!(self.entries.swap_remove(index).handle, block.handle());
        }
        self.entries.push(Entry {
            handle: block.handle(),
            address: Some(block.as_ptr().addr()),
            bytes: block.to_vec(),
            align: wish.align,
            keep: wish.keep,
            tag: wish.tag,
            pins: Vec::new(),
            locked: None,
        });
        true
    }

    pub fn resize(&mut self, index: usize, size: usize) {
        let entry = &self.entries[index];
        let handle = entry.handle;
        let address = match entry.loose().and(entry.resident()) {
            Ok(address) => address,
            Err(error) => return assert_eq!(self.zone.resize(handle, size), Err(error)),
        };
        let is_possible = self.oracle().can_resize(address, size);
        if (self.attempt(is_possible, |zone| zone.resize(handle, size))).is_some() {
            self.hear(Some(handle));
            let mut block = self.zone.pin_mut(handle).unwrap();
            let kept = size.min(self.entries[index].bytes.len());
            assert_eq!(block.len(), size);
            assert_eq!(block[..kept], self.entries[index].bytes[..kept]);
            self.scribble(&mut block);
            self.entries[index].bytes = block.to_vec();
        }
    }

    pub fn free(&mut self, index: usize) {
        let entry = &self.entries[index];
        assert_eq!(self.zone.free(entry.handle), entry.loose());
        if entry.loose().is_ok() {
            assert_eq!(self.zone.free(entry.handle), Err(ZoneError::StaleHandle));
            self.entries.swap_remove(index);
        }
    }

    pub fn free_tag(&mut self, tag: Tag) {
        let report = self.zone.free_tag(tag);
        let is_freed = |entry: &mut Entry<'_>| entry.tag == tag && entry.loose().is_ok();
        let freed = Vec::from_iter(self.entries.extract_if(.., is_freed));
        let resident = freed.iter().filter(|entry| entry.address.is_some());
        let bytes = resident.map(|entry| entry.bytes.len()).sum();
        assert_eq!((report.blocks, report.bytes), (freed.len(), bytes));
        let mut left = self.entries.iter().filter(|entry| entry.tag == tag);
        assert_eq!(report.skipped.len(), left.clone().count());
        assert!(left.all(|entry| report.skipped.contains(&entry.handle)));
    }

    /// Applies the events so far, and returns how many bytes they moved. Only a block that is being
    /// resized may move outside a compaction.
    pub fn hear(&mut self, resized: Option<ZoneHandle>) -> usize {
        let (mut is_compacting, mut moved) = (false, 0);
        while let Ok(event) = self.events.try_recv() {
            match event {
                Event::BeforeCompaction | Event::AfterCompaction => {
                    assert_eq!(is_compacting, event == Event::AfterCompaction);
                    is_compacting = !is_compacting;
                }
                Event::Moved {
                    handle,
                    from,
                    to,
                    size,
                    ..
                } => {
                    assert!(is_compacting || resized == Some(handle));
                    assert_ne!(from, to.cast_const());
                    let entry = self.loose_entry(handle, size);
                    assert_eq!(entry.address.take(), Some(from.addr()));
                    self.assert_vacant(to.addr()..to.addr() + size.max(1));
                    self.loose_entry(handle, size).address = Some(to.addr());
                    self.moves += 1;
                    moved += size;
                }
                Event::Purged {
                    handle, size, tag, ..
                } => {
                    let entry = self.loose_entry(handle, size);
                    assert!(entry.keep != Keep::Permanent && entry.tag == tag);
                    assert!(entry.address.take().is_some());
                    self.purges += 1;
                }
                _ => {}
            }
        }
        assert!(!is_compacting);
        moved
    }

    fn loose_entry(&mut self, handle: ZoneHandle, size: usize) -> &mut Entry<'z> {
        let entry = self.entries.iter_mut().find(|entry| entry.handle == handle);
        let entry = entry.unwrap();
        assert_eq!((entry.loose(), entry.bytes.len()), (Ok(()), size));
        entry
    }

    fn assert_vacant(&self, range: Range<usize>) {
        for block in self.entries.iter().filter_map(Entry::placed) {
            assert!(block.address + block.size <= range.start || range.end <= block.address);
        }
    }

    /// The pinned, permanent and purgeable bytes.
    fn census(&self) -> [usize; 3] {
        let blocks = self.oracle().blocks;
        [BlockState::Pinned, BlockState::Used, BlockState::Purgeable].map(|state| {
            let blocks = blocks.iter().filter(|block| state_of(block) == state);
            blocks.map(|block| block.size).sum()
        })
    }

    pub fn verify(&mut self) {
        self.hear(None);
        self.zone.check().unwrap();
        for entry in &self.entries {
            assert_eq!(
                self.zone.size(entry.handle),
                entry.resident().map(|_| entry.bytes.len())
            );
            let Some(address) = entry.address else {
                continue;
            };
            // A pin would count as a use, and make all blocks look alike to the zone.
            let bytes = (entry.locked).unwrap_or_else(|| self.zone.lock(entry.handle).unwrap());
            assert_eq!((bytes.addr(), address % entry.align), (address, 0));
            // SAFETY: the block is locked, and nobody is writing it.
            assert_eq!(unsafe { &*bytes }, entry.bytes);
            if entry.locked.is_none() {
                self.zone.unlock(entry.handle).unwrap();
            }
            assert!(entry.pins.iter().all(|pin| **pin == entry.bytes));
        }

        let expected = Vec::from_iter(self.oracle().blocks.iter().map(|block| {
            let start = (block.address - self.memory.start) as u64;
            (start..start + block.size as u64, state_of(block))
        }));
        let (holes, blocks): (Vec<_>, Vec<_>) =
            (map(self.zone).into_iter()).partition(|run| run.1 == BlockState::Free);
        assert_eq!(blocks, expected);
        let largest = holes.iter().map(|hole| hole.0.end - hole.0.start).max();
        assert_eq!(self.zone.stats().largest_free, largest.unwrap_or(0));

        let (usage, census) = (self.zone.usage(), self.census());
        assert_eq!([usage.pinned, usage.permanent, usage.purgeable], census);
        assert_eq!(usage.free, self.memory.len() - census.iter().sum::<usize>());
        assert_eq!(usage.free_if_purged, usage.free + census[2]);
        assert_eq!((usage.moves, usage.purges), (self.moves, self.purges));
    }
}

fn state_of(block: &Placed) -> BlockState {
    match (block.is_immovable, block.is_purgeable) {
        (true, _) => BlockState::Pinned,
        (_, true) => BlockState::Purgeable,
        _ => BlockState::Used,
    }
}
