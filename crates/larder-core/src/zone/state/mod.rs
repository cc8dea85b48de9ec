//! All that lies under a zone's lock. The state is whole whenever the hook is called.

mod block;
mod check;
mod history;
mod moving;
mod pins;
mod pressure;
mod prices;
mod resize;
mod room;
mod shared;

use alloc::boxed::Box;
use alloc::vec::Vec;

use block::{Block, PURGED};
use history::{Clock, History};
use pins::Backlog;
use pressure::Pressure;
pub(super) use shared::SharedState;

use super::memory::Memory;
use super::request::LEVELS;
use super::{Event, Keep, Refusal, Request, ZoneError, ZoneHandle};
use crate::id::AllocatorId;
use crate::slab::{FIRST_SPECIAL, Slab};
use crate::spans::{NodeId, Spans};

/// The tag of the run that ends the span. Any other used run's tag is its block's slot.
const EDGE: u32 = FIRST_SPECIAL;

pub(super) type Hook<'m> = Box<dyn FnMut(Event) + Send + 'm>;

/// Running totals.
#[derive(Default)]
pub(super) struct Totals {
    pub(super) peak: usize,
    pub(super) failures: u64,
    pub(super) overflows: u64,
    pub(super) overflows_at_frames: [u64; 2],
    pub(super) purges: u64,
    pub(super) purged_bytes: u64,
    pub(super) reloads: u64,
    pub(super) reloaded_bytes: u64,
    pub(super) moves: u64,
    pub(super) moved_bytes: u64,
}

pub(super) struct State<'m> {
    pub(super) blocks: Slab<Block>,
    backlog: Backlog,
    pub(super) clock: Clock,
    id: AllocatorId,
    /// The bytes of permanent and of purgeable blocks, and how many of each are immovable.
    held: [usize; 2],
    immovable: [usize; 2],
    pub(super) memory: Memory<'m>,
    pub(super) pressure: Pressure,
    /// Its offsets are addresses.
    pub(super) spans: Spans,
    pub(super) edge: NodeId,
    /// The used run after which compaction goes on.
    pub(super) compacted: NodeId,
    /// The slots of the purgeable blocks that are in memory, by level.
    levels: [Vec<u32>; LEVELS],
    random: u64,
    pub(super) totals: Totals,
    pub(super) hook: Option<Hook<'m>>,
}

impl<'m> State<'m> {
    pub(super) fn new(memory: Memory<'m>) -> Result<Self, ZoneError> {
        let (mut spans, size) = (Spans::new(), memory.len() as u64);
        spans.prepare_span(size).map_err(ZoneError::no_memory)?;
        let edge = spans.add_span(memory.addresses().start, size, EDGE);
        Ok(Self {
            blocks: Slab::new(),
            backlog: Backlog::EMPTY,
            clock: Clock::default(),
            id: AllocatorId::new(),
            held: [0; 2],
            immovable: [0; 2],
            memory,
            pressure: Pressure::default(),
            spans,
            edge,
            compacted: edge,
            levels: Default::default(),
            random: 0,
            totals: Totals::default(),
            hook: None,
        })
    }

    pub(super) fn tell(&mut self, event: Event) {
        if let Some(hook) = &mut self.hook {
            hook(event);
        }
    }

    #[inline(always)]
    pub(super) fn handle(&self, slot: u32) -> ZoneHandle {
        ZoneHandle {
            slot,
            generation: self.blocks.generation(slot),
            zone: self.id,
        }
    }

    /// The slot of a block that has not been freed.
    #[inline(always)]
    pub(super) fn slot(&self, handle: ZoneHandle) -> Result<u32, ZoneError> {
        if handle.zone != self.id {
            Err(ZoneError::ForeignHandle)
        } else if !self.blocks.holds(handle.slot, handle.generation) {
            Err(ZoneError::StaleHandle)
        } else {
            Ok(handle.slot)
        }
    }

    /// The slot of a block that is in memory.
    pub(super) fn resident(&self, handle: ZoneHandle) -> Result<u32, ZoneError> {
        let slot = self.slot(handle)?;
        match self.blocks[slot].is_purged() {
            true => Err(ZoneError::Purged),
            false => Ok(slot),
        }
    }

    /// Refuses a block that is pinned or locked.
    pub(super) fn require_loose(&self, slot: u32) -> Result<(), ZoneError> {
        match &self.blocks[slot] {
            block if block.pins != 0 && !block.is_purged() => Err(ZoneError::Pinned),
            block if block.is_locked => Err(ZoneError::Locked),
            _ => Ok(()),
        }
    }

    /// The block in a run, unless that is free or the edge.
    #[inline(always)]
    pub(super) fn block_in(&self, node: NodeId) -> Option<(u32, &Block)> {
        let slot = self.spans[node].tag()?;
        Some((slot, self.blocks.get(slot)?))
    }

    pub(super) fn used(&self) -> usize {
        self.held[0] + self.held[1]
    }

    /// How the zone's bytes are divided, as the answer to a request.
    pub(super) fn census(&self, size: usize, align: usize) -> Refusal {
        Refusal {
            size,
            align,
            free: self.memory.len() - self.used(),
            pinned: self.immovable[0] + self.immovable[1],
            permanent: self.held[0] - self.immovable[0],
            purgeable: self.held[1] - self.immovable[1],
        }
    }

    #[cold]
    fn refuse(&mut self, size: usize, align: usize) -> ZoneError {
        let census = self.census(size, align);
        self.totals.failures += 1;
        // If the bytes were there but split up, a whole request more is sure to do.
        let unavailable = census.pinned + census.permanent;
        let short = unavailable.saturating_add(size);
        let split = self.memory.len().saturating_add(size);
        (self.pressure).note_need(if short > self.memory.len() {
            short
        } else {
            split
        });
        ZoneError::NoRoom(census)
    }

    /// Makes room in the records for `count` more blocks, at whichever levels.
    pub(super) fn reserve(&mut self, count: usize) -> Result<(), ZoneError> {
        self.blocks.reserve(count).map_err(ZoneError::no_memory)?;
        // A block has its run, the hole before it, and a spare while it slides.
        let blocks = self.blocks.end() as usize;
        let runs = blocks.saturating_mul(3).saturating_add(4);
        self.spans.reserve(runs).map_err(ZoneError::no_memory)?;
        for level in &mut self.levels {
            (level.try_reserve(blocks + 1 - level.len())).map_err(|_| ZoneError::OutOfMemory)?;
        }
        Ok(())
    }

    /// Makes sure that one more block can be counted at a level.
    fn reserve_rank(&mut self, keep: Keep) -> Result<(), ZoneError> {
        let level = self.levels.get_mut(keep as usize);
        level.map_or(Ok(()), |level| {
            level.try_reserve(1).map_err(|_| ZoneError::OutOfMemory)
        })
    }

    /// Counts a block as in memory. Its rank has been reserved.
    fn count(&mut self, slot: u32) {
        let block = &mut self.blocks[slot];
        let kind = usize::from(block.is_purgeable());
        self.held[kind] += block.size();
        self.immovable[kind] += if block.is_immovable() {
            block.size()
        } else {
            0
        };
        if let Some(level) = self.levels.get_mut(block.keep as usize) {
            block.rank = level.len() as u32;
            level.push(slot);
        }
        self.totals.peak = self.totals.peak.max(self.used());
    }

    /// Undoes [`Self::count`].
    fn uncount(&mut self, slot: u32) {
        let block = &self.blocks[slot];
        let (kind, rank) = (usize::from(block.is_purgeable()), block.rank);
        self.held[kind] -= block.size();
        self.immovable[kind] -= if block.is_immovable() {
            block.size()
        } else {
            0
        };
        if let Some(level) = self.levels.get_mut(block.keep as usize) {
            level.swap_remove(rank as usize);
            if let Some(&other) = level.get(rank as usize) {
                self.blocks[other].rank = rank;
            }
        }
    }

    /// Adds a block to the recently used bytes, whether it is in memory or not.
    fn remember(&mut self, slot: u32) {
        let (block, now) = (&self.blocks[slot], self.clock);
        if block.is_purgeable() {
            (self.pressure).add(now.frame, block.history.age(now), block.size());
        }
    }

    /// Undoes [`Self::remember`].
    fn forget(&mut self, slot: u32) {
        let (block, now) = (&self.blocks[slot], self.clock);
        if block.is_purgeable() {
            (self.pressure).remove(now.frame, block.history.age(now), block.size());
        }
    }

    /// Changes a block in memory in a way that its counts depend on.
    fn amend(&mut self, slot: u32, change: impl FnOnce(&mut Block)) {
        self.uncount(slot);
        self.forget(slot);
        change(&mut self.blocks[slot]);
        self.count(slot);
        self.remember(slot);
    }

    /// Makes room for a block and takes its run, which the caller must give to `slot`.
    fn place(&mut self, request: Request, slot: u32) -> Result<Block, ZoneError> {
        if !request.align.is_power_of_two() {
            return Err(ZoneError::BadAlignment(request.align));
        }
        let keep = request.keep.unwrap_or(Keep::Permanent);
        self.reserve_rank(keep)?;
        let (size, align) = (request.size.max(1) as u64, request.align as u64);
        let node = self.make_room(size, align)?;
        let node = node.ok_or_else(|| self.refuse(request.size, request.align))?;
        self.clock.tick = self.clock.tick.wrapping_add(1);
        Ok(Block {
            address: self.spans.take(node, size, align, slot) as usize,
            len: request.size,
            pins: 0,
            history: History::new(self.clock),
            node,
            rank: 0,
            tag: request.tag,
            keep,
            align_shift: align.ilog2() as u8,
            is_locked: false,
        })
    }

    pub(super) fn allocate(&mut self, request: Request) -> Result<u32, ZoneError> {
        self.blocks.reserve(1).map_err(ZoneError::no_memory)?;
        let block = self.place(request, self.blocks.next_slot())?;
        let (slot, _) = self.blocks.insert(block);
        self.count(slot);
        self.remember(slot);
        Ok(slot)
    }

    /// Gives a purged block memory again. It keeps its history.
    pub(super) fn refill(&mut self, slot: u32, request: Request) -> Result<(), ZoneError> {
        if !self.blocks[slot].is_purged() {
            return Err(ZoneError::NotPurged);
        }
        let mut block = self.place(request, slot)?;
        block.history = self.blocks[slot].history;
        let (age, size) = (block.history.age(self.clock), block.size());
        block.history.note_use(self.clock);
        self.forget(slot);
        self.blocks[slot] = block;
        self.count(slot);
        self.remember(slot);
        (self.pressure).note_reload(self.clock.frame, age, size, self.held[0]);
        self.totals.reloads += 1;
        self.totals.reloaded_bytes += request.size as u64;
        Ok(())
    }

    /// Frees a used run, and returns the free one that it becomes part of.
    fn release_run(&mut self, node: NodeId) -> NodeId {
        self.spans.free(node);
        if self.compacted == node {
            self.compacted = self.spans[node].before;
        }
        node
    }

    /// Takes a loose block's memory away, and returns the free run that this makes.
    pub(super) fn unload(&mut self, slot: u32) -> NodeId {
        self.uncount(slot);
        self.blocks[slot].pins = PURGED;
        self.release_run(self.blocks[slot].node)
    }

    /// Unloads a block, and tells of it.
    pub(super) fn purge(&mut self, slot: u32) -> NodeId {
        let hole = self.unload(slot);
        let Block { len, tag, .. } = self.blocks[slot];
        self.totals.purges += 1;
        self.totals.purged_bytes += len as u64;
        self.tell(Event::Purged {
            handle: self.handle(slot),
            size: len,
            tag,
        });
        hole
    }

    /// The block is loose or purged.
    pub(super) fn free(&mut self, slot: u32) {
        if !self.blocks[slot].is_purged() {
            self.unload(slot);
        }
        self.forget(slot);
        self.blocks.remove(slot);
    }

    /// The block is in memory.
    pub(super) fn set_keep(&mut self, slot: u32, keep: Keep) -> Result<(), ZoneError> {
        self.reserve_rank(keep)?;
        self.amend(slot, |block| block.keep = keep);
        Ok(())
    }

    /// The block is in memory.
    pub(super) fn set_locked(&mut self, slot: u32, is_locked: bool) {
        self.amend(slot, |block| block.is_locked = is_locked);
    }

    pub(super) fn end_frame(&mut self) {
        self.clock.frame = self.clock.frame.wrapping_add(1);
        self.clock.has_frames = true;
        self.totals.overflows_at_frames =
            [self.totals.overflows_at_frames[1], self.totals.overflows];
        if (self.pressure).begin_frame(self.clock.frame, self.memory.len()) {
            self.tell(match self.pressure.is_thrashing {
                true => Event::ThrashingBegan {
                    enough: self.pressure.enough,
                },
                false => Event::ThrashingEnded,
            });
        }
    }
}
