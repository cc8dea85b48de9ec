//! The order in which freed blocks go back to the heap. Each thread gathers them in a batch, so that
//! it takes the queues' lock once for many frees.

use std::collections::VecDeque;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use larder_sys::lock::Lock;
use larder_sys::reentry;

use super::block::Guarded;
use crate::record::recorder;

/// Blocks from this size on queue apart, so that one of them cannot flush out all the small ones.
const LARGE: usize = 1 << 20;
const SMALL_BYTES: usize = 16 << 20;
const LARGE_BYTES: usize = 128 << 20;

/// A batch joins its queue when it has this many blocks or bytes.
const BATCH_BLOCKS: usize = 62;
const BATCH_BYTES: usize = 64 << 10;

/// Among this many of the oldest bytes, a thread releases its own blocks first. It reuses what it
/// releases, and would otherwise come to share cache lines with the other threads.
const OWN_FIRST_BYTES: usize = 256 << 10;

struct Blocks {
    bases: [usize; BATCH_BLOCKS],
    len: usize,
    bytes: usize,
    /// The address of the [`OpenBatch`] that it was filled in.
    filler: usize,
}

/// It is in the tracker's heap, so it is made and dropped inside the tracker.
pub(super) struct Batch(Box<[Blocks; 1]>);

impl Batch {
    fn new() -> Option<Self> {
        let mut room = Vec::new();
        room.try_reserve_exact(1).ok()?;
        room.push(Blocks {
            bases: [0; BATCH_BLOCKS],
            len: 0,
            bytes: 0,
            filler: 0,
        });
        room.try_into().ok().map(Self)
    }

    pub(super) fn bases(&self) -> &[usize] {
        &self.0[0].bases[..self.0[0].len]
    }
}

/// The batch that a thread is filling. Only that thread puts one here, but any may take it.
pub(crate) struct OpenBatch(AtomicPtr<[Blocks; 1]>);

impl OpenBatch {
    fn take(&self) -> Option<Batch> {
        let blocks = NonNull::new(self.0.swap(ptr::null_mut(), Acquire))?;
        // SAFETY: it came from `put`, and the swap gives it to one thread.
        Some(Batch(unsafe { Box::from_raw(blocks.as_ptr()) }))
    }

    /// There is none here.
    fn put(&self, batch: Batch) {
        self.0.store(Box::into_raw(batch.0), Release);
    }

    /// Keeps a batch whose blocks have been released, for the thread's next ones.
    pub(super) fn reuse(&self, mut batch: Batch) {
        (batch.0[0].len, batch.0[0].bytes) = (0, 0);
        self.put(self.take().unwrap_or(batch));
    }

    /// Adds a block. Says whether some batch is now due, or with `None`, that there was no memory.
    #[inline]
    pub(super) fn hold(&self, block: Guarded) -> Option<bool> {
        let is_large = block.padded_size() >= LARGE;
        let open = if is_large { None } else { self.take() };
        let mut batch = open.or_else(Batch::new)?;
        let [blocks] = &mut *batch.0;
        blocks.bases[blocks.len] = block.base().addr().get();
        blocks.len += 1;
        blocks.bytes += block.padded_size();
        if blocks.len < BATCH_BLOCKS && blocks.bytes < BATCH_BYTES {
            self.put(batch);
            return Some(false);
        }
        blocks.filler = ptr::from_ref(self).addr();
        let queued = with_queues(|queues| queues[usize::from(is_large)].push(batch));
        let mut batch = match queued {
            Ok(is_due) => return Some(is_due),
            Err(batch) => batch,
        };
        batch.0[0].len -= 1;
        batch.0[0].bytes -= block.padded_size();
        if !is_large {
            self.put(batch);
        }
        None
    }
}

/// Oldest first. The limit keeps it to some thousands of batches, unless a fault handler frees more.
struct Queue {
    batches: VecDeque<Batch>,
    bytes: usize,
    limit: usize,
}

impl Queue {
    const fn new(limit: usize) -> Self {
        Self {
            batches: VecDeque::new(),
            bytes: 0,
            limit,
        }
    }

    /// Says whether the queue is now over its limit. With no memory, the batch comes back.
    fn push(&mut self, batch: Batch) -> Result<bool, Batch> {
        if self.batches.try_reserve(1).is_err() {
            return Err(batch);
        }
        self.bytes += batch.0[0].bytes;
        self.batches.push_back(batch);
        Ok(self.bytes > self.limit)
    }

    fn remove(&mut self, index: usize) -> Option<Batch> {
        (self.batches.remove(index)).inspect(|batch| self.bytes -= batch.0[0].bytes)
    }

    fn next_for(&self, own: &OpenBatch) -> usize {
        let mut bytes = 0;
        let mut oldest = self.batches.iter().take_while(|batch| {
            bytes += batch.0[0].bytes;
            bytes <= OWN_FIRST_BYTES
        });
        (oldest.position(|batch| batch.0[0].filler == ptr::from_ref(own).addr())).unwrap_or(0)
    }
}

pub(crate) struct Queues([Queue; 2]);

/// It is the innermost of the tracker's locks: only the tracker's own heap is used under it.
pub(crate) static QUARANTINE: Lock<Queues> =
    Lock::new(Queues([Queue::new(SMALL_BYTES), Queue::new(LARGE_BYTES)]));

/// A signal handler that called `exit` under the lock would stop every other thread's frees.
fn with_queues<R>(work: impl FnOnce(&mut [Queue; 2]) -> R) -> R {
    reentry::without_signals(|| work(&mut QUARANTINE.lock().0))
}

#[inline]
pub(super) fn has_room_for(block: Guarded) -> bool {
    block.padded_size() <= LARGE_BYTES
}

/// One of the oldest batches of a queue that is over its limit, and whether another is due after it.
pub(super) fn take_excess(own: &OpenBatch) -> Option<(Batch, bool)> {
    let is_over = |it: &Queue| it.bytes > it.limit;
    with_queues(|queues| {
        let queue = queues.iter_mut().find(|queue| is_over(queue))?;
        let batch = queue.remove(queue.next_for(own))?;
        Some((batch, queues.iter().any(is_over)))
    })
}

/// Takes every batch that is there now, one at a time.
pub(super) fn take_all() -> impl Iterator<Item = Batch> {
    let queued = [0, 1].into_iter().flat_map(|queue| {
        let count = with_queues(|queues| queues[queue].batches.len());
        (0..count).map_while(move |_| with_queues(|queues| queues[queue].remove(0)))
    });
    queued.chain(recorder::all().filter_map(|recorder| recorder.batch.take()))
}
