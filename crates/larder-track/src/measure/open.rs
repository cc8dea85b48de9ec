//! The measurements that are open, and their figures.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::{fmt, iter, mem};

use larder_heap::tags;

use super::{Counts, Id, NONE, Purpose, Trace};
use crate::hooks::RECORDED;

type Hasher = BuildHasherDefault<DefaultHasher>;

const NO_MEMORY: &str = "the system had no memory for the list of the work's blocks";

/// A live block that a measurement holds. Dropping this gives the block its own tag back.
pub(super) struct Block {
    address: usize,
    size: usize,
    tag: &'static AtomicU8,
    own_tag: u8,
}

impl Block {
    /// # Safety
    ///
    /// The block has its tag, and stays live until the result is dropped.
    pub(super) unsafe fn hold(block: NonNull<u8>, size: usize) -> Self {
        // SAFETY: passed on to the caller.
        let tag = unsafe { tags::of(block) };
        Self {
            address: block.addr().get(),
            size,
            tag,
            own_tag: tag.swap(RECORDED, Relaxed),
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // Even a write of the same value could come after another thread has freed the block.
        if self.own_tag != RECORDED {
            self.tag.store(self.own_tag, Release);
        }
    }
}

pub(super) struct Failure {
    cause: String,
    trace: Option<Trace>,
}

impl Failure {
    pub(super) fn new(cause: impl ToString, trace: Option<Trace>) -> Self {
        let cause = cause.to_string();
        Self { cause, trace }
    }
}

pub(super) struct Measurement {
    id: Id,
    /// It is open, or else this is [`NONE`].
    parent: Id,
    pub(super) purpose: Purpose,
    /// Stands for the thread that opened it.
    opener: usize,
    /// These include the measurements inside it.
    pub(super) counts: Counts,
    /// The live blocks for which it is the innermost that counts, by address.
    blocks: HashMap<usize, Block, Hasher>,
    /// Whether work may still have its number when it has ended.
    is_shared: bool,
    /// Those inside it that have ended, and whose work is now its own.
    ended: HashSet<Id, Hasher>,
    /// The size of the first allocation, where there should be none.
    first: Option<(usize, Arc<Trace>)>,
    failure: Option<Failure>,
}

impl Measurement {
    fn lacks_first(&self) -> bool {
        self.purpose == Purpose::NoAllocation && self.first.is_none()
    }

    fn keep(&mut self, block: Block) {
        match self.blocks.try_reserve(1) {
            Ok(()) => _ = self.blocks.insert(block.address, block),
            Err(_) => self.failure = Some(Failure::new(NO_MEMORY, None)),
        }
    }

    /// Why it has failed, if it has.
    pub(super) fn report(&self) -> Option<String> {
        let (count, bytes) = (self.counts.allocations, self.counts.allocated_bytes);
        let explain = |cause: fmt::Arguments<'_>, trace: Option<&Trace>| {
            format!("{cause}{}", trace.map(Trace::describe).unwrap_or_default())
        };
        if self.purpose != Purpose::NoAllocation || count == 0 {
            let Failure { cause, trace } = self.failure.as_ref()?;
            return Some(explain(format_args!("{cause}"), trace.as_ref()));
        }
        let made = fmt::from_fn(|f| match (count, &self.first) {
            (1, _) => write!(f, "1 was made: {bytes} bytes"),
            (_, None) => write!(f, "{count} were made, of {bytes} bytes in all"),
            (_, Some((size, _))) => write!(
                f,
                "{count} were made, of {bytes} bytes in all. The first: {size} bytes"
            ),
        });
        Some(explain(
            format_args!("expected no allocation, but {made}"),
            self.first.as_ref().map(|(_, trace)| &**trace),
        ))
    }
}

/// There are about as many as tests that run at once, so each search goes through all.
pub(crate) struct Measurements {
    /// Each comes after those that it lies in.
    all: Vec<Measurement>,
    last_id: Id,
}

impl Measurements {
    pub(super) const fn new() -> Self {
        Self {
            all: Vec::new(),
            last_id: NONE,
        }
    }

    /// The measurement that work with this number counts for, and then those that it lies in.
    fn chain(&mut self, mut id: Id) -> impl Iterator<Item = &mut Measurement> {
        let mut rest = self.all.iter_mut().rev();
        iter::from_fn(move || {
            let found = rest.find(|it| it.id == id || it.ended.contains(&id))?;
            id = found.parent;
            Some(found)
        })
    }

    pub(super) fn open(&mut self, purpose: Purpose, parent: Id, opener: usize) -> Id {
        let parent = self.chain(parent).next().map_or(NONE, |it| it.id);
        self.last_id += 1;
        self.all.push(Measurement {
            id: self.last_id,
            parent,
            purpose,
            opener,
            counts: Counts::default(),
            blocks: HashMap::default(),
            is_shared: false,
            ended: HashSet::default(),
            first: None,
            failure: None,
        });
        self.last_id
    }

    /// What it still holds goes to those that it lies in.
    pub(super) fn close(&mut self, id: Id) -> Option<Measurement> {
        let mut closed = (self.all).remove(self.all.iter().position(|it| it.id == id)?);
        for child in self.all.iter_mut().filter(|it| it.parent == id) {
            child.parent = closed.parent;
            // The child's thread goes back to this number.
            closed.is_shared = true;
        }
        if let Some(parent) = self.chain(closed.parent).next() {
            parent.ended.extend(&closed.ended);
            parent.ended.extend(closed.is_shared.then_some(id));
        }
        let blocks = mem::take(&mut closed.blocks);
        if let Some(heir) = self.innermost_counting(closed.parent) {
            blocks.into_values().for_each(|block| heir.keep(block));
        }
        Some(closed)
    }

    fn innermost_counting(&mut self, id: Id) -> Option<&mut Measurement> {
        self.chain(id).find(|it| it.purpose == Purpose::Counts)
    }

    pub(super) fn share(&mut self, id: Id) -> Id {
        self.chain(id).next().map_or(NONE, |it| {
            it.is_shared = true;
            it.id
        })
    }

    /// Which of the two a fiber or a future goes on in.
    pub(super) fn choose(&mut self, own: Id, threads: Id) -> Id {
        let own = self.share(own);
        match own == NONE || self.chain(threads).any(|it| it.id == own) {
            true => self.share(threads),
            false => own,
        }
    }

    /// Which one fails at a fault of a thread that forbids allocation. A job's context takes the thread
    /// out of its scope's measurement, but not out of the scope.
    pub(super) fn of_forbidding(&mut self, id: Id, thread: usize) -> Id {
        let is_scope = |it: &Measurement| it.purpose == Purpose::Faults;
        if self.chain(id).any(|it| is_scope(it)) {
            return id;
        }
        let scope = (self.all.iter()).rfind(|it| is_scope(it) && it.opener == thread);
        scope.map_or(id, |it| it.id)
    }

    pub(super) fn failure(&mut self, id: Id) -> Option<&mut Option<Failure>> {
        self.chain(id).next().map(|it| &mut it.failure)
    }

    /// Says whether the allocation is to be [blamed](Self::blame), unless the measurement has ended.
    pub(super) fn count_allocation(
        &mut self,
        id: Id,
        size: usize,
        is_resize: bool,
        hold: impl FnOnce() -> Block,
    ) -> Option<bool> {
        let mut is_to_blame = None;
        for measurement in self.chain(id) {
            let counts = &mut measurement.counts;
            counts.allocations += 1;
            counts.allocated_bytes += size as u64;
            counts.reallocations += u64::from(is_resize);
            counts.frees += u64::from(is_resize);
            *is_to_blame.get_or_insert(false) |= measurement.lacks_first();
        }
        self.keep(id, hold);
        is_to_blame
    }

    pub(super) fn blame(&mut self, id: Id, size: usize, trace: Trace) {
        let trace = Arc::new(trace);
        for measurement in self.chain(id).filter(|it| it.lacks_first()) {
            measurement.first = Some((size, trace.clone()));
        }
    }

    /// Holds a block as live, if a measurement counts it.
    pub(super) fn keep(&mut self, id: Id, hold: impl FnOnce() -> Block) {
        let Some(holder) = self.innermost_counting(id) else {
            return;
        };
        let (id, block) = (holder.id, hold());
        let size = block.size as u64;
        holder.keep(block);
        for Measurement { counts, .. } in self.chain(id) {
            counts.live_blocks += 1;
            counts.live_bytes += size;
            counts.peak_bytes = counts.peak_bytes.max(counts.live_bytes);
        }
    }

    pub(super) fn count_free(&mut self, id: Id) {
        self.chain(id).for_each(|it| it.counts.frees += 1);
    }

    /// The measurement that held a block here, and the block's size.
    pub(super) fn release(&mut self, address: usize) -> Option<(Id, usize)> {
        let take = |it: &mut Measurement| Some((it.id, it.blocks.remove(&address)?.size));
        let (id, size) = self.all.iter_mut().find_map(take)?;
        for Measurement { counts, .. } in self.chain(id) {
            counts.live_blocks -= 1;
            counts.live_bytes -= size as u64;
        }
        Some((id, size))
    }
}
