//! Tags, bin tables and tallies, against a model of what each tag has allocated and freed.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use super::rig::*;
use crate::cache::TAG_TABLES;
use crate::local::Local;
use crate::tags::FIRST_WIDE;
use crate::tally::{Step, Tally};
use crate::{Class, Mode, Total, tags};

const ALLOWED: usize = 32 * KIB;

fn counting_rig() -> Rig {
    let rig = Rig::new(4 * KIB);
    assert!(rig.central.enable_tags());
    // SAFETY: tags are enabled.
    unsafe { rig.central.set_mode(Mode::Counted) };
    rig
}

fn count_slowly(local: Local, tag: u16, note: usize, class: Class) {
    let leak =
        |layout: Layout| Some(NonNull::from(vec![0u64; layout.size().div_ceil(8)].leak()).cast());
    // SAFETY: rows need no more than a word's alignment.
    assert!(unsafe { local.add_row(tag, leak) });
    if !local.is_open(tag) {
        local.open_row(tag, drop);
    }
    local.row(tag).notes[note].fetch_add(1, Relaxed);
    local.row(tag).notes[note + 1].fetch_add(class.size() as u64, Relaxed);
}

/// Plays the tracker, and says whether the tag's own bin served.
fn allocate(rig: Rig, local: Local, tag: u16, class: Class) -> (NonNull<u8>, bool) {
    local.private().tag.set(tag);
    let table = local.select();
    if let Some(block) = table.pop(class) {
        return (block, true);
    }
    if let Some(block) = local
        .pop_shared(table, class)
        .or_else(|| local.pop_wide(class))
    {
        return (block, false);
    }
    let block = local.allocate(rig.central, class).unwrap().start;
    // SAFETY: tags are enabled, and the block is ours.
    unsafe {
        match u8::try_from(tag) {
            Ok(byte) if tag < FIRST_WIDE => tags::set(tags::of(block), byte),
            _ => assert!(rig.central.set_wide_tag(block, tag)),
        }
    }
    count_slowly(local, tag, 0, class);
    local.allow(rig.central, tag, ALLOWED, ALLOWED);
    (block, false)
}

/// Returns the tag that the block bore.
fn free(rig: Rig, local: Local, block: NonNull<u8>, class: Class) -> u16 {
    let table = local.select();
    // SAFETY: tags are enabled, and the block is live.
    unsafe {
        let tag = tags::read(block);
        if !table.push(class, block)
            && !local.push_shared(table, class, block)
            && !local.push_wide(class, block)
        {
            local.free(rig.central, class, block);
            count_slowly(local, tag, 2, class);
            local.allow(rig.central, tag, ALLOWED, ALLOWED);
        }
        tag
    }
}

#[test]
fn every_block_is_counted_once_under_its_own_tag() {
    let (rig, mut rng) = (counting_rig(), Rng::new(5));
    let threads = [rig.thread(), rig.thread()];
    let mut model = [[Total::default(); 2]; FIRST_WIDE as usize + 2 * TAG_TABLES];
    let (mut live, mut fast) = (Vec::new(), 0);
    let (mut tag, mut local) = (1, threads[0].local.unwrap());
    for step in 0..150_000 {
        if rng.below(200) == 0 {
            // The busy tags change, so that tables are retired and given anew.
            let first = usize::from(FIRST_WIDE) - 40 + step / 50_000 * TAG_TABLES;
            let choices = [4, TAG_TABLES + 2][rng.below(2)];
            tag = (first + rng.below(choices)).clamp(1, model.len() - 1) as u16;
            local = threads[rng.below(2)].local.unwrap();
            rig.os.advance(2);
        }
        if step % 40_000 == 0 {
            rig.visitor().trim();
        }
        let add = |total: &mut Total, class: Class| {
            total.blocks += 1;
            total.bytes += class.size() as u64;
        };
        if rng.below(4000) > live.len() {
            let class = Class::of_size(1 + rng.below(1 << (4 + step % 7))).unwrap();
            let (block, is_fast) = allocate(rig, local, tag, class);
            add(&mut model[usize::from(tag)][0], class);
            live.push((block, class, tag));
            fast += usize::from(is_fast);
        } else {
            let (block, class, tag) = live.swap_remove(rng.below(live.len()));
            assert_eq!(free(rig, local, block, class), tag);
            add(&mut model[usize::from(tag)][1], class);
        }
    }
    for (tag, [allocated, freed]) in model.into_iter().enumerate() {
        let mut counts = [0; 4];
        for row in rig.central.rows(tag as u16) {
            let (allocated, freed) = (row.allocated(), row.freed());
            let fast = [allocated.blocks, allocated.bytes, freed.blocks, freed.bytes];
            (0..4).for_each(|at| counts[at] += fast[at] + row.notes[at].load(Relaxed));
        }
        assert_eq!(
            counts,
            [allocated.blocks, allocated.bytes, freed.blocks, freed.bytes]
        );
    }
    assert!(fast > 5000, "only {fast} allocations took the fast path");
    rig.central.check().unwrap();
}

#[test]
fn a_tag_that_becomes_busy_late_gets_the_table_of_one_that_has_gone_quiet() {
    let (rig, class) = (counting_rig(), Class::SMALLEST);
    let local = rig.thread().local.unwrap();
    let churn = |tag| {
        for _ in 0..1000 {
            free(rig, local, allocate(rig, local, tag, class).0, class);
        }
    };
    (1..=TAG_TABLES as u16 + 1).for_each(churn);
    let late = TAG_TABLES as u16 + 1;
    assert_eq!((local.table_for(1).tag, local.table_for(late).tag), (1, 0));
    for _ in 0..10 {
        rig.os.advance(100);
        churn(late);
    }
    assert_eq!(
        (local.table_for(1).tag, local.table_for(late).tag),
        (0, late)
    );
}

#[test]
fn a_busy_tag_leaves_the_shared_bins_of_all_its_small_classes() {
    let rig = counting_rig();
    let local = rig.thread().local.unwrap();
    let fast_pairs = |pairs: usize| {
        let is_fast = |turn: &usize| {
            let class = Class::of_size(16 + 16 * (turn % 8)).unwrap();
            let (block, is_fast) = allocate(rig, local, 1, class);
            free(rig, local, block, class);
            is_fast
        };
        (0..pairs).filter(is_fast).count()
    };
    fast_pairs(2000);
    assert!(fast_pairs(1000) > 950);
}

#[test]
fn a_busy_wide_tag_takes_the_fast_path_until_its_row_is_closed() {
    let (rig, class) = (counting_rig(), Class::SMALLEST);
    let local = rig.thread().local.unwrap();
    let pair = |tag| {
        let (block, is_fast) = allocate(rig, local, tag, class);
        assert_eq!(free(rig, local, block, class), tag);
        is_fast
    };
    assert!((0..3000).filter(|_| pair(60_000)).count() > 2500);
    (1000..2000).for_each(|tag| _ = pair(tag));
    assert_eq!(rig.central.open_rows().count(), crate::OPEN_ROWS);
    assert_eq!([pair(60_000), pair(60_000)], [false, true]);
}

#[test]
fn the_fast_paths_stop_at_what_was_allowed_and_at_a_change_of_mode() {
    let (rig, class) = (counting_rig(), Class::of_size(64).unwrap());
    let local = rig.thread().local.unwrap();
    let blocks = Vec::from_iter((0..600).map(|_| allocate(rig, local, 1, class).0));
    blocks
        .into_iter()
        .for_each(|block| _ = free(rig, local, block, class));
    let table = local.table_for(1);
    local.allow(rig.central, 1, 3 * 64 + 63, 0);
    assert_eq!(std::iter::from_fn(|| table.pop(class)).count(), 3);
    local.allow(rig.central, 1, ALLOWED, ALLOWED);
    // SAFETY: tags are enabled.
    unsafe { rig.central.set_mode(Mode::Observed) };
    assert_eq!(table.pop(class), None);
    local.allow(rig.central, 1, ALLOWED, ALLOWED);
    assert_eq!(table.pop(class), None);
}

#[test]
fn once_counting_stops_the_fast_path_gives_only_blocks_of_tag_zero() {
    let (rig, class) = (counting_rig(), Class::of_size(64).unwrap());
    let local = rig.thread().local.unwrap();
    let blocks = Vec::from_iter((0..5000).map(|at| allocate(rig, local, (at % 250) | 1, class).0));
    blocks
        .into_iter()
        .for_each(|block| _ = free(rig, local, block, class));
    // SAFETY: tags are enabled.
    unsafe { rig.central.set_mode(Mode::Uncounted) };
    let mut fast = 0;
    for _ in 0..6000 {
        match local.pop(class) {
            // SAFETY: the block is ours.
            Some(block) => fast += usize::from(unsafe { tags::of(block) }.load(Relaxed) == 0),
            None => fast += usize::from(local.allocate(rig.central, class).is_ok()),
        }
    }
    assert_eq!(fast, 6000);
}

#[test]
fn a_tally_outlasts_the_bits_of_its_packed_word() {
    // SAFETY: zeros are a closed tally.
    let tally: Tally = unsafe { std::mem::zeroed() };
    assert!(tally.admit(Step::of(1)).is_none());
    let mut expected = Total::default();
    for allowed in 0..3000 {
        tally.allow(allowed);
        let admit = || tally.admit(Step::of(16)).map(|admitted| admitted.count());
        assert_eq!(std::iter::from_fn(admit).count(), allowed / 16);
        expected.blocks += allowed as u64 / 16;
        expected.bytes += allowed as u64 / 16 * 16;
        assert_eq!(tally.total(), expected);
    }
}

#[test]
fn a_thread_that_last_took_the_shared_path_can_be_reclaimed() {
    let (rig, class) = (counting_rig(), Class::SMALLEST);
    let local = rig.thread().local.unwrap();
    for _ in 0..10 {
        free(rig, local, allocate(rig, local, 1, class).0, class);
    }
    assert!(rig.central.stats().thread_cached > 0);
    rig.visitor().trim();
    assert_eq!(rig.central.stats().thread_cached, 0);
}
