//! All that lies under a zone's lock. The state is whole whenever the hook is called.

mod block;
mod check;
mod holes;
mod layout;
mod obstacles;
mod pins;
mod policy;
mod pressure;
mod prices;
mod resize;
mod room;
mod shared;
mod stretches;
mod tags;
mod trials;

use alloc::boxed::Box;

use block::{Block, PURGED, VACANT};
use holes::Holes;
use obstacles::Obstacles;
use policy::Policy;
use pressure::Pressure;
pub(super) use shared::SharedState;
use tags::Tags;

use super::memory::Memory;
use super::records::{NONE, Paged};
use super::request::LEVELS;
use super::{Event, Keep, Refusal, Request, ZoneError, ZoneHandle};
use crate::id::AllocatorId;

/// The slot of an immovable record at the memory's end, which closes the ring of blocks.
pub(super) const EDGE: u32 = 0;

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
    pub(super) blocks: Paged<Block>,
    /// The first slot that can be used again. They are linked by `after`.
    vacant: u32,
    /// How many blocks are in memory.
    pub(super) residents: usize,
    /// The slot of the latest hit, while its block does not show that pin.
    latest_pin: u32,
    policy: Policy,
    id: AllocatorId,
    /// The bytes of permanent and of purgeable blocks, and how many of each are immovable.
    held: [usize; 2],
    immovable: [usize; 2],
    pub(super) memory: Memory<'m>,
    pub(super) pressure: Pressure,
    holes: Holes,
    obstacles: Obstacles,
    pub(super) tags: Tags,
    /// The block after which compaction goes on.
    pub(super) compacted: u32,
    /// The slots of the purgeable blocks that are in memory, by level.
    levels: [Paged<u32>; LEVELS],
    random: u64,
    pub(super) totals: Totals,
    pub(super) hook: Option<Hook<'m>>,
}

impl<'m> State<'m> {
    pub(super) fn new(memory: Memory<'m>) -> Result<Self, ZoneError> {
        let mut state = Self {
            blocks: Paged::default(),
            vacant: NONE,
            residents: 0,
            latest_pin: NONE,
            policy: Policy::new(memory.len()),
            id: AllocatorId::new(),
            held: [0; 2],
            immovable: [0; 2],
            pressure: Pressure::default(),
            holes: Holes::new(memory.len())?,
            obstacles: Obstacles::default(),
            tags: Tags::default(),
            memory,
            compacted: EDGE,
            levels: Default::default(),
            random: 0,
            totals: Totals::default(),
            hook: None,
        };
        state.blocks.reserve(1)?;
        state.blocks.push(Block::VACANT);
        state.blocks[EDGE].address = state.memory.addresses().end;
        state.set_hole(EDGE, state.memory.len());
        Ok(state)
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
            generation: self.blocks[slot].generation,
            zone: self.id,
        }
    }

    #[inline(always)]
    pub(super) fn require_own(&self, handle: ZoneHandle) -> Result<(), ZoneError> {
        match handle.zone == self.id {
            true => Ok(()),
            false => Err(ZoneError::ForeignHandle),
        }
    }

    /// The block of this generation, unless it has been freed.
    #[inline(always)]
    pub(super) fn block(&self, slot: u32, generation: u32) -> Option<&Block> {
        (self.blocks.get(slot)).filter(|it| it.generation == generation && it.status != VACANT)
    }

    /// The slot of a block that has not been freed.
    #[inline(always)]
    pub(super) fn slot(&self, handle: ZoneHandle) -> Result<u32, ZoneError> {
        self.require_own(handle)?;
        let block = self.block(handle.slot, handle.generation);
        block.map(|_| handle.slot).ok_or(ZoneError::StaleHandle)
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
            block if block.is_pinned() => Err(ZoneError::Pinned),
            block if block.is_locked => Err(ZoneError::Locked),
            _ => Ok(()),
        }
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
        let slots = count.saturating_add(self.blocks.end() as usize);
        self.reserve_slots(slots)?;
        self.tags.reserve(count)?;
        (self.levels.iter_mut()).try_for_each(|level| level.reserve(slots))
    }

    /// Makes room for all that this many blocks may need later, so that no pin or move has to.
    #[inline]
    fn reserve_slots(&mut self, total: usize) -> Result<(), ZoneError> {
        self.blocks.reserve(total)?;
        self.obstacles.reserve(total)?;
        self.policy.reserve(total)
    }

    /// Makes sure that one more block can be counted at a level.
    fn reserve_rank(&mut self, keep: Keep) -> Result<(), ZoneError> {
        let level = self.levels.get_mut(keep as usize);
        level.map_or(Ok(()), |level| level.reserve(level.end() as usize + 1))
    }

    /// Counts a block as in memory. Its rank has been reserved.
    fn count(&mut self, slot: u32) {
        let block = &mut self.blocks[slot];
        let kind = usize::from(block.is_purgeable());
        self.held[kind] += block.size();
        self.immovable[kind] += usize::from(block.is_immovable()) * block.size();
        if let Some(level) = self.levels.get_mut(block.keep as usize) {
            block.rank = level.push(slot);
        }
        if block.is_obstacle() || block.obstacle != NONE {
            self.note_change(slot);
        }
        self.residents += 1;
        self.totals.peak = self.totals.peak.max(self.used());
    }

    /// Undoes [`Self::count`].
    fn uncount(&mut self, slot: u32) {
        let block = &self.blocks[slot];
        let (kind, rank) = (usize::from(block.is_purgeable()), block.rank);
        self.held[kind] -= block.size();
        self.immovable[kind] -= usize::from(block.is_immovable()) * block.size();
        self.residents -= 1;
        if let Some(level) = self.levels.get_mut(block.keep as usize)
            && let Some(last) = level.pop().filter(|&last| last != slot)
        {
            (level[rank], self.blocks[last].rank) = (last, rank);
        }
    }

    /// Changes a block in memory in a way that its counts depend on.
    fn amend(&mut self, slot: u32, change: impl FnOnce(&mut Block)) {
        self.uncount(slot);
        change(&mut self.blocks[slot]);
        self.count(slot);
    }

    /// Makes room for a request, and returns the block before which its hole lies.
    #[inline]
    fn prepare(&mut self, request: Request) -> Result<u32, ZoneError> {
        if !request.align.is_power_of_two() {
            return Err(ZoneError::BadAlignment(request.align));
        }
        self.reserve_rank(request.keep.unwrap_or(Keep::Permanent))?;
        self.tags.reserve_for(request.tag)?;
        let hole = self.make_room(request.size.max(1), request.align);
        hole.ok_or_else(|| self.refuse(request.size, request.align))
    }

    /// Puts a block that has no memory into the hole before `next`.
    #[inline]
    fn place(&mut self, slot: u32, request: Request, next: u32) {
        let address = (self.blocks[next].hole_start()).next_multiple_of(request.align);
        let block = &mut self.blocks[slot];
        block.status &= !(PURGED | VACANT);
        block.len = request.size;
        block.align_shift = request.align.ilog2() as u8;
        block.keep = request.keep.unwrap_or(Keep::Permanent);
        self.policy.note_load(block);
        self.memory.enter((0, 0), (address, request.size));
        self.link(slot, next, address);
        self.count(slot);
    }

    pub(super) fn allocate(&mut self, request: Request) -> Result<u32, ZoneError> {
        if self.vacant == NONE {
            self.reserve_slots(self.blocks.end() as usize + 1)?;
            self.vacant = self.blocks.push(Block::VACANT);
            self.blocks[self.vacant].after = NONE;
        }
        let (slot, next) = (self.vacant, self.prepare(request)?);
        let block = &mut self.blocks[slot];
        (self.vacant, block.history) = (block.after, self.policy.new_history());
        self.join_tag(slot, request.tag);
        self.place(slot, request, next);
        Ok(slot)
    }

    /// Gives a purged block memory again. It keeps its history.
    pub(super) fn refill(&mut self, slot: u32, request: Request) -> Result<(), ZoneError> {
        if !self.blocks[slot].is_purged() {
            return Err(ZoneError::NotPurged);
        }
        let next = self.prepare(request)?;
        let block = &self.blocks[slot];
        let (used_at, size) = (block.history.used_at, block.size());
        (self.pressure).note_reload(used_at, request.size.max(1), self.used());
        self.pressure.remove_purged(used_at, size);
        self.set_tag(slot, request.tag);
        self.place(slot, request, next);
        self.totals.reloads += 1;
        self.totals.reloaded_bytes += request.size as u64;
        Ok(())
    }

    /// Takes a loose block's memory away, and returns the block that came after it.
    pub(super) fn unload(&mut self, slot: u32) -> u32 {
        self.uncount(slot);
        let block = &mut self.blocks[slot];
        block.status |= PURGED;
        (self.pressure).add_purged(block.history.used_at, block.size());
        self.memory.leave((block.address, block.len), (0, 0));
        self.unlink(slot)
    }

    /// Unloads a block, and tells of it.
    pub(super) fn purge(&mut self, slot: u32) -> u32 {
        let next = self.unload(slot);
        let Block { len, tag, .. } = self.blocks[slot];
        self.totals.purges += 1;
        self.totals.purged_bytes += len as u64;
        self.tell(Event::Purged {
            handle: self.handle(slot),
            size: len,
            tag,
        });
        next
    }

    /// The block is loose or purged.
    pub(super) fn free(&mut self, slot: u32) {
        let block = &self.blocks[slot];
        if block.is_purged() {
            (self.pressure).remove_purged(block.history.used_at, block.size());
        } else {
            self.memory.leave((block.address, block.len), (0, 0));
            self.uncount(slot);
            self.unlink(slot);
        }
        self.leave_tag(slot);
        let block = &mut self.blocks[slot];
        (block.status, block.generation) = (VACANT, block.generation + 1);
        // A slot whose generations have run out is not used again.
        if block.generation < u32::MAX {
            block.after = core::mem::replace(&mut self.vacant, slot);
        }
    }

    /// The block is in memory.
    pub(super) fn set_keep(&mut self, slot: u32, keep: Keep) -> Result<(), ZoneError> {
        self.reserve_rank(keep)?;
        self.amend(slot, |block| block.keep = keep);
        Ok(())
    }

    /// The block is in memory.
    pub(super) fn set_locked(&mut self, slot: u32, is_locked: bool) {
        self.change_hold(slot, |block| block.is_locked = is_locked);
    }

    pub(super) fn end_frame(&mut self) {
        self.totals.overflows_at_frames =
            [self.totals.overflows_at_frames[1], self.totals.overflows];
        if (self.pressure).begin_frame(self.policy.now + 1, self.memory.len()) {
            self.tell(match self.pressure.is_thrashing {
                true => Event::ThrashingBegan {
                    enough: self.pressure.enough,
                },
                false => Event::ThrashingEnded,
            });
        }
    }
}
