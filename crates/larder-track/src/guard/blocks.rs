//! What is known of every guarded block, in a slot beside its base. No stray write can reach it.
//!
//! ```text
//! LIVE -> CLAIMED -> QUARANTINED -> GONE        LIVE or QUARANTINED <-> CHECKING
//! ```
//!
//! The heap's block is live in every state but `GONE`. Whoever moves it to `CLAIMED` or `CHECKING`
//! has the sole use of its patterns.

use std::ptr::NonNull;

use larder_heap::{self as heap, MAX_ALIGN};
use larder_sys::lock::Guard;

use super::block::{Damage, Guarded, LEAST_ZONE};
use crate::record::recorder::Entered;
use crate::record::side_table::{GONE, SideTable, Slot, Words};

pub(crate) static BLOCKS: SideTable = SideTable::new();

pub(super) const LIVE: u8 = GONE + 1;
/// Some thread is making, freeing or resizing it.
pub(super) const CLAIMED: u8 = GONE + 2;
pub(super) const QUARANTINED: u8 = GONE + 3;
const CHECKING: u8 = GONE + 4;

impl Guarded {
    #[inline(always)]
    fn pack(self) -> Words {
        let [allocated_at, freed_at] = [self.allocated_at, self.freed_at].map(|it| it.unwrap_or(0));
        [
            (self.size as u64) << 16,
            self.start.expose_provenance().get() as u64,
            self.front.into(),
            u64::from(allocated_at) << 32 | u64::from(freed_at),
        ]
    }

    #[inline(always)]
    fn in_slot(slot: &Slot) -> Option<Self> {
        let [size, start, front, stacks] = slot.read();
        let known = |stack: u32| (stack != 0).then_some(stack);
        Some(Self {
            start: NonNull::new(std::ptr::with_exposed_provenance_mut(start as usize))?,
            size: (size >> 16) as usize,
            front: front as u32,
            allocated_at: known((stacks >> 32) as u32),
            freed_at: known(stacks as u32),
        })
    }
}

/// Puts a block in a state. Only for a new one can that fail, for want of memory.
///
/// # Safety
///
/// The heap's block is live, and the caller has just obtained or has claimed it.
#[inline]
pub(super) unsafe fn set(entered: &mut Entered, block: Guarded, state: u8) -> Option<()> {
    // SAFETY: passed on to the caller.
    let (base, usable) = (block.base().addr().get(), unsafe {
        heap::usable_size(block.base())
    });
    (BLOCKS.slot(&entered.pin(base), usable)?).write(base, state, block.pack());
    Some(())
}

/// Changes a block's state, once no check has it. Returns the state that it was in.
#[inline(always)]
fn change(slot: &Slot, base: usize, (from, to): (u8, u8), may_wait: bool) -> Option<u8> {
    loop {
        match slot.state_of(base)? {
            CHECKING if may_wait => larder_sys::thread::nap(),
            state if state == from && slot.change(base, from, to).is_none() => {}
            state => return Some(state),
        }
    }
}

/// The block that starts at an address, or else the last one that did, with the state that it was in.
/// A live one moves to the state `to`.
#[inline]
pub(super) fn find(entered: &mut Entered, start: NonNull<u8>, to: u8) -> Option<(Guarded, u8)> {
    // A signal handler may have interrupted the check that it would wait for.
    let (may_wait, mut gone) = (!entered.is_nested, None);
    // The front red zone is as long as the block's alignment.
    let alignment = start.addr().trailing_zeros().min(MAX_ALIGN.ilog2());
    for shift in LEAST_ZONE.ilog2()..=alignment {
        let base = start.addr().get().wrapping_sub(1 << shift);
        let pin = entered.pin(base);
        let is_it = |slot: &&Slot| Guarded::in_slot(slot).is_some_and(|it| it.start == start);
        if let Some(slot) = BLOCKS.find(&pin).filter(is_it)
            && let Some(state) = change(slot, base, (LIVE, to), may_wait)
        {
            let found = Guarded::in_slot(slot).map(|block| (block, state));
            if state != GONE {
                return found;
            }
            gone = gone.or(found);
        }
    }
    gone
}

/// Takes out a quarantined block, which is then the caller's.
#[inline]
pub(super) fn take_quarantined(entered: &mut Entered, base: usize) -> Option<Guarded> {
    let pin = entered.pin(base);
    let slot = BLOCKS.find(&pin)?;
    let was = change(slot, base, (QUARANTINED, GONE), true)?;
    Guarded::in_slot(slot).filter(|_| was == QUARANTINED)
}

/// Whether the heap's block at `base` holds a guarded one.
pub(super) fn has_base(entered: &mut Entered, base: usize) -> bool {
    let pin = entered.pin(base);
    (BLOCKS.find(&pin).and_then(|slot| slot.state_of(base))).is_some_and(|state| state != GONE)
}

/// The block that an address lies in or just beside. This looks at every block.
pub(super) fn around(lock: &Guard<()>, address: usize) -> Option<Guarded> {
    let mut found = None;
    BLOCKS.for_each(lock, |base, slot| {
        let holds = |block: &Guarded| address.wrapping_sub(base) < block.padded_size();
        found = found.or(Guarded::in_slot(slot).filter(holds));
    });
    found
}

/// Mends every block that is live or in quarantine. Another thread waits only for the block that it
/// is about to free.
pub(super) fn mend_all(lock: &Guard<()>, mut found: impl FnMut(Guarded, Damage)) {
    BLOCKS.for_each(lock, |base, slot| {
        let take = |&state: &u8| slot.change(base, state, CHECKING).is_some();
        let Some(state) = [LIVE, QUARANTINED].into_iter().find(take) else {
            return;
        };
        let mended = Guarded::in_slot(slot).map(|block| {
            // SAFETY: the heap's block is live, and in this state its patterns are ours.
            unsafe {
                match state {
                    LIVE => (block, block.mend_red_zones()),
                    _ => (block, [block.mend_poison(), None]),
                }
            }
        });
        slot.change(base, CHECKING, state);
        if let Some((block, damage)) = mended {
            (damage.into_iter().flatten()).for_each(|damage| found(block, damage));
        }
    });
}
