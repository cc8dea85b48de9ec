//! Every guarded block that is live or in quarantine, and the last ones to have left.
//!
//! Its lock is the innermost of the tracker's: only the tracker's own heap is used under it.

use std::collections::{HashMap, VecDeque};
use std::ptr::NonNull;

use super::block::{Damage, Guarded, LEAST_ZONE};
use crate::record::hash::Mixing;
use larder_heap::MAX_ALIGN;
use larder_sys::lock::Lock;

/// Blocks from this size on queue apart, so that one of them cannot flush out all the small ones.
const LARGE: usize = 1 << 20;
const SMALL_BYTES: usize = 16 << 20;
const LARGE_BYTES: usize = 128 << 20;
/// How many blocks are remembered after the quarantine, to explain a late double free.
const DEPARTED: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Live,
    /// Some thread is freeing or resizing it.
    Claimed,
    Quarantined,
}

/// Quarantined blocks, oldest first.
struct Queue {
    starts: VecDeque<usize>,
    bytes: usize,
    limit: usize,
}

impl Queue {
    const fn new(limit: usize) -> Self {
        Self {
            starts: VecDeque::new(),
            bytes: 0,
            limit,
        }
    }
}

/// The heap's block is live for each entry of `blocks`.
pub(crate) struct Ledger {
    blocks: HashMap<usize, (Guarded, State), Mixing>,
    queues: [Queue; 2],
    departed: VecDeque<Guarded>,
}

pub(crate) static LEDGER: Lock<Ledger> = Lock::new(Ledger {
    blocks: HashMap::with_hasher(Mixing),
    queues: [Queue::new(SMALL_BYTES), Queue::new(LARGE_BYTES)],
    departed: VecDeque::new(),
});

#[inline]
pub(super) fn fits_quarantine(block: Guarded) -> bool {
    block.padded_size() <= LARGE_BYTES
}

impl Ledger {
    /// Adds a new block, or makes a claimed one live again, which cannot fail.
    #[inline]
    pub(super) fn admit(&mut self, block: Guarded) -> bool {
        let key = block.start.addr().get();
        if let Some(entry) = self.blocks.get_mut(&key) {
            *entry = (block, State::Live);
            return true;
        }
        self.blocks.try_reserve(1).is_ok()
            && self.blocks.insert(key, (block, State::Live)).is_none()
    }

    pub(super) fn find(&self, start: NonNull<u8>) -> Option<(Guarded, State)> {
        self.blocks.get(&start.addr().get()).copied()
    }

    /// Claims a block if it is live, and returns it as it was.
    #[inline]
    pub(super) fn claim(&mut self, start: NonNull<u8>) -> Option<(Guarded, State)> {
        let entry = self.blocks.get_mut(&start.addr().get())?;
        let was = *entry;
        if entry.1 == State::Live {
            entry.1 = State::Claimed;
        }
        Some(was)
    }

    /// Quarantines a claimed block that has been poisoned, if there is memory to do so.
    #[inline]
    pub(super) fn hold(&mut self, block: Guarded) -> bool {
        let key = block.start.addr().get();
        let queue = &mut self.queues[usize::from(block.padded_size() >= LARGE)];
        let (Ok(()), Some(entry)) = (queue.starts.try_reserve(1), self.blocks.get_mut(&key)) else {
            return false;
        };
        *entry = (block, State::Quarantined);
        queue.starts.push_back(key);
        queue.bytes += block.padded_size();
        true
    }

    /// Takes out a claimed block.
    pub(super) fn dismiss(&mut self, block: Guarded) {
        self.blocks.remove(&block.start.addr().get());
        self.remember(block);
    }

    #[inline]
    fn remember(&mut self, block: Guarded) {
        if self.departed.len() == DEPARTED {
            self.departed.pop_front();
        }
        if self.departed.try_reserve(1).is_ok() {
            self.departed.push_back(block);
        }
    }

    #[inline]
    fn take_from(&mut self, is_due: impl Fn(&Queue) -> bool) -> Option<Guarded> {
        let queue = self.queues.iter_mut().find(|queue| is_due(queue))?;
        let (block, _) = self.blocks.remove(&queue.starts.pop_front()?)?;
        queue.bytes -= block.padded_size();
        self.remember(block);
        Some(block)
    }

    /// Takes out the oldest block of a queue that is over its limit.
    #[inline]
    pub(super) fn take_excess(&mut self) -> Option<Guarded> {
        self.take_from(|queue| queue.bytes > queue.limit)
    }

    pub(super) fn take_oldest(&mut self) -> Option<Guarded> {
        self.take_from(|queue| queue.bytes > 0)
    }

    /// Whether the heap's block at `base` holds a guarded one.
    pub(super) fn has_base(&self, base: NonNull<u8>) -> bool {
        (LEAST_ZONE.ilog2()..=MAX_ALIGN.ilog2()).any(|shift| {
            let entry = self.blocks.get(&base.addr().get().wrapping_add(1 << shift));
            entry.is_some_and(|(block, _)| block.base() == base)
        })
    }

    /// The block that an address lies in or just beside. This looks at every block.
    pub(super) fn block_around(&self, address: NonNull<u8>) -> Option<Guarded> {
        let mut blocks = self.blocks.values().map(|&(block, _)| block);
        blocks.find(|block| {
            (address.addr().get()).wrapping_sub(block.base().addr().get()) < block.padded_size()
        })
    }

    /// The last block to have started at an address, if it is still remembered.
    pub(super) fn departed(&self, start: NonNull<u8>) -> Option<Guarded> {
        let mut blocks = self.departed.iter().copied();
        blocks.rfind(|block| block.start == start)
    }

    pub(super) fn mend_all(&mut self, mut found: impl FnMut(Guarded, Damage)) {
        for &(block, state) in self.blocks.values() {
            // SAFETY: the heap's block is live, and unless it is claimed, the lock guards its patterns.
            let damage = unsafe {
                match state {
                    State::Live => block.mend_red_zones(),
                    State::Quarantined => [block.mend_poison(), None],
                    State::Claimed => continue,
                }
            };
            for damage in damage.into_iter().flatten() {
                found(block, damage);
            }
        }
    }
}
