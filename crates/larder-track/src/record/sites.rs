//! Call sites, each a stack under one category, and their statistics.
//!
//! A site's first [`Shard`] has the site's own id, and belongs to the thread that came first. When
//! another thread allocates there, or frees one of its blocks, the site is shared: each thread is
//! then a member with a shard of its own. Readers add the shards up. Nothing here takes a lock.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, fence};

use larder_core::prefetch::prefetch;

use super::changed::Changed;
use super::hash::mix;
use super::index::Index;
use super::peak::{Allowance, Part, Peak};
use super::shard::{Moment, Shard, SiteStats};
use super::stacks::{Frames, STACK_IDS, Stacks};
use super::table::{List, Table, Zeroed, chunks};
use super::{Record, Recorder};
use crate::category::Category;
use crate::counts::Counts;
use crate::stack::Stack;
use larder_unwind::Address;

/// It leaves a quarter of the index vacant.
const MEMBER_LIMIT: usize = 3 << 19;
/// A later member's shard has this id plus the member's.
const LATER_SHARDS: u32 = STACK_IDS as u32;
pub(crate) const SHARD_IDS: usize = STACK_IDS + MEMBER_LIMIT;

static STACKS: Stacks = Stacks::new();
static SHARDS: Table<Shard, { chunks(SHARD_IDS) }> = Table::new();
/// By shard, the one that its thread had made before it, or zero.
#[cfg(feature = "capture")]
static OLDER_SHARDS: Table<AtomicU32, { chunks(SHARD_IDS) }> = Table::new();
static CHANGED: Changed<{ STACK_IDS / 64 }> = Changed::new();

static GROUPS: List<Group, { chunks(MEMBER_LIMIT) }> = List::new();
static MEMBERS: List<Member, { chunks(MEMBER_LIMIT) }> = List::new();
/// By site and owner. It leaves out each site's first.
static MEMBER_INDEX: Index = Index::new();

/// A shared site.
#[repr(align(64))]
struct Group {
    peak: Peak,
    newest: AtomicU32,
}

#[repr(align(64))]
struct Member {
    allowance: Allowance,
    site: AtomicU32,
    owner: AtomicU32,
    shard: AtomicU32,
    group: AtomicU32,
    older: AtomicU32,
}

// SAFETY: it holds only numbers.
unsafe impl Zeroed for Group {}
// SAFETY: likewise.
unsafe impl Zeroed for Member {}

impl Group {
    fn members(&self) -> impl Iterator<Item = (&'static Shard, &'static Member)> + use<> {
        let newest = MEMBERS.get(self.newest.load(Acquire));
        let members = std::iter::successors(newest, |it| MEMBERS.get(it.older.load(Relaxed)));
        members.filter_map(|member| Some((SHARDS.get(member.shard.load(Relaxed))?, member)))
    }

    fn parts(&self) -> impl Iterator<Item = Part<'static>> + use<> {
        (self.members()).map(|(shard, member)| Part(&shard.totals, &member.allowance))
    }
}

#[inline(always)]
fn membership(shard: &Shard) -> Option<(&'static Group, &'static Member)> {
    let member = MEMBERS.get(shard.member.load(Acquire))?;
    Some((GROUPS.get(member.group.load(Relaxed))?, member))
}

/// The group of a site, which is made if the site is not shared yet.
fn share(site: u32) -> Option<u32> {
    let first = SHARDS.get_or_map(site)?;
    if first.member.load(Acquire) == 0 {
        let ((group_id, group), (member_id, member)) = (GROUPS.push()?, MEMBERS.push()?);
        member.site.store(site, Relaxed);
        member.shard.store(site, Relaxed);
        member.group.store(group_id, Relaxed);
        group.newest.store(member_id, Relaxed);
        group.peak.start(first.peak());
        _ = first.member.compare_exchange(0, member_id, AcqRel, Acquire);
    }
    Some(membership(first)?.1.group.load(Relaxed))
}

#[cold]
fn join(site: u32, owner: u32) -> Option<u32> {
    let group_id = share(site)?;
    let (group, (id, member)) = (GROUPS.get(group_id)?, MEMBERS.push()?);
    let shard = SHARDS.get_or_map(LATER_SHARDS + id)?;
    shard.member.store(id, Relaxed);
    member.site.store(site, Relaxed);
    member.owner.store(owner, Relaxed);
    member.shard.store(LATER_SHARDS + id, Relaxed);
    member.group.store(group_id, Relaxed);
    group.newest.update(Release, Relaxed, |older| {
        member.older.store(older, Relaxed);
        id
    });
    Some(id)
}

/// Lists a new shard as the recorder's. Without memory for that, no thread is shown to have used it.
#[cold]
fn list(_recorder: &Recorder, _shard: u32) {
    #[cfg(feature = "capture")]
    if let Some(older) = OLDER_SHARDS.get_or_map(_shard) {
        older.store(_recorder.newest_shard.load(Relaxed), Relaxed);
        _recorder.newest_shard.store(_shard, Release);
    }
}

/// This shard and the older ones of its recorder.
#[cfg(feature = "capture")]
pub(super) fn shards_from(newest: u32) -> impl Iterator<Item = u32> {
    let older = |&shard: &u32| Some(OLDER_SHARDS.get(shard)?.load(Relaxed));
    std::iter::successors(Some(newest), older).take_while(|&shard| shard != 0)
}

#[cfg(feature = "capture")]
pub(crate) fn allocated_in(shard: u32) -> Option<larder_heap::Total> {
    let [blocks, bytes] =
        (SHARDS.get(shard)?.totals.allocated.each_ref()).map(|it| it.load(Acquire));
    Some(larder_heap::Total { blocks, bytes })
}

/// The calling thread's shard of a site. `None` means that there is no room for it.
#[inline]
pub(super) fn shard_of_site(recorder: &Recorder, site: u32) -> Option<u32> {
    let (owner, own) = (&STACKS.get(site)?.owner, recorder.id());
    let first = owner.load(Relaxed);
    let claims = || {
        owner
            .compare_exchange(0, own, Relaxed, Relaxed)
            .map(|_| list(recorder, site))
    };
    if first == own || first == 0 && claims().is_ok() {
        return SHARDS.get_or_map(site).map(|_| site);
    }
    let is_own = |it: &Member| (it.site.load(Relaxed), it.owner.load(Relaxed)) == (site, own);
    let member = MEMBER_INDEX.find_or_add(
        mix(u64::from(own) << 32 | u64::from(site)),
        |id| MEMBERS.get(id).is_some_and(is_own),
        || join(site, own).inspect(|member| list(recorder, LATER_SHARDS + member)),
    );
    Some(LATER_SHARDS + member?)
}

/// The calling thread's shard of a stack's site. `None` means that there is no room for it.
#[inline]
pub(super) fn shard_of_stack(
    recorder: &Recorder,
    category: Category,
    stack: &[Address],
) -> Option<u32> {
    let expect = |site| _ = SHARDS.get(site).map(|shard| prefetch(shard));
    shard_of_site(recorder, STACKS.id(category.index() as u16, stack, expect)?)
}

#[inline(always)]
pub(crate) fn site_of_shard(shard: u32) -> u32 {
    match shard.checked_sub(LATER_SHARDS) {
        None => shard,
        Some(member) => MEMBERS.get(member).map_or(0, |it| it.site.load(Relaxed)),
    }
}

/// Counts a record in its shard, which is the calling thread's. This passes a sequentially
/// consistent fence.
#[inline(always)]
pub(super) fn count_allocation(recorder: &Recorder, record: &Record) -> Option<()> {
    let shard = SHARDS.get(record.shard)?;
    (recorder.last_change).begin(record.shard, shard, record.amounts());
    shard.count_allocation(recorder, record);
    fence(SeqCst);
    CHANGED.set(site_of_shard(record.shard));
    if let Some((group, member)) = membership(shard) {
        let own = Part(&shard.totals, &member.allowance);
        (group.peak).after_rise(own, record.amounts(), || group.parts());
    }
    Some(())
}

/// Counts a record's end in one of the calling thread's shards.
#[inline(always)]
pub(super) fn count_free(recorder: &Recorder, id: u32, record: &Record, end: Moment) -> Option<()> {
    let shard = SHARDS.get(id)?;
    if let Some((group, member)) = membership(shard) {
        let own = Part(&shard.totals, &member.allowance);
        group.peak.before_fall(own, || group.parts());
    }
    (recorder.last_change).begin(id, shard, record.amounts().map(i64::wrapping_neg));
    shard.count_free(recorder, record, end);
    fence(SeqCst);
    CHANGED.set(site_of_shard(id));
    Some(())
}

/// A site's id is at most this. Some ids belong to no site, and have no counts.
pub(crate) fn last() -> u32 {
    STACKS.last()
}

/// The sites whose counts have changed since the last call, in order.
#[cfg(feature = "capture")]
pub(crate) fn take_changed() -> Vec<u32> {
    CHANGED.take(last())
}

pub(crate) fn category(site: u32) -> Category {
    let label = STACKS.get(site).map_or(0, |node| node.label());
    Category::from_index(label as _).unwrap_or(Category::NONE)
}

#[cfg_attr(not(feature = "capture"), allow(dead_code))]
pub(crate) fn frames(site: u32) -> Option<Frames<'static>> {
    Some(STACKS.get(site)?.frames())
}

/// The thread is inside the tracker.
pub(crate) fn stack(site: u32) -> Stack {
    STACKS.copy(site)
}

pub(super) fn shard(id: u32) -> Option<&'static Shard> {
    SHARDS.get(id)
}

/// A site's shards, with their ids.
#[cfg(feature = "capture")]
pub(super) fn shards(site: u32) -> impl Iterator<Item = (u32, &'static Shard)> {
    let first = SHARDS.get(site);
    let group = first.and_then(membership).map(|(group, _)| group.members());
    let alone = first.filter(|_| group.is_none()).map(|shard| (site, shard));
    let members = group.into_iter().flatten();
    (members.map(|(shard, member)| (member.shard.load(Relaxed), shard))).chain(alone)
}

#[inline]
fn for_each_shard(site: u32, mut visit: impl FnMut(&Shard)) {
    let Some(first) = SHARDS.get(site) else {
        return;
    };
    match membership(first) {
        None => visit(first),
        Some((group, _)) => group.members().for_each(|(shard, _)| visit(shard)),
    }
}

/// Frees are read first, so that they never outnumber the allocations.
pub(crate) fn counts(site: u32) -> Counts {
    let mut counts = Counts::ZERO;
    for_each_shard(site, |shard| {
        let [blocks, bytes] = shard.totals.freed.each_ref().map(|it| it.load(Acquire));
        counts.frees += blocks;
        counts.freed_bytes = counts.freed_bytes.wrapping_add(bytes);
    });
    for_each_shard(site, |shard| {
        let [blocks, bytes] = shard.totals.allocated.each_ref().map(|it| it.load(Acquire));
        counts.allocations += blocks;
        counts.allocated_bytes = counts.allocated_bytes.wrapping_add(bytes);
    });
    counts
}

/// How many blocks were freed after the frame that allocated them.
#[cfg(feature = "capture")]
pub(crate) fn freed_later(site: u32) -> u64 {
    let mut count = 0;
    for_each_shard(site, |shard| count += shard.freed_later());
    count
}

pub(crate) fn stats(site: u32) -> SiteStats {
    let mut stats = SiteStats {
        counts: counts(site),
        min_size: u64::MAX,
        ..SiteStats::default()
    };
    for_each_shard(site, |shard| shard.add_to(&mut stats));
    stats.min_size = stats.min_size.min(stats.max_size);
    if let Some(first) = SHARDS.get(site) {
        let mut peak = first.peak();
        if let Some((group, _)) = membership(first) {
            let shared = group.peak.get(|| group.parts());
            peak = [0, 1].map(|unit| peak[unit].max(shared[unit]));
        }
        [stats.peak_blocks, stats.peak_bytes] = peak.map(|peak| peak as u64);
    }
    stats
}
