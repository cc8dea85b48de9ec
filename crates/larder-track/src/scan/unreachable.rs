//! Blocks that nothing points to.
//!
//! A sweep misses a pointer that moves meanwhile, or is in a register, or is disguised. So a block
//! that it does not reach is only a suspect, and these rules decide:
//!
//! - Several sweeps in a row must miss it.
//! - A site whose suspects turn up again, or are freed, is not trusted.
//! - A site must have lost more separate structures than registers could hold, unless those were seen.

use std::collections::{BTreeMap, BTreeSet};

use larder_capture::Waste;
use larder_capture::units::Size;
use larder_sys::inspect::Inspector;
use larder_sys::{Native, Os};

use super::blocks::{self, try_filled, try_push};
use super::graph::Graph;
use super::registers::{Cleared, Threads};
use super::stacks::Stale;
use super::work::Work;
use super::{Findings, History, Moment, TEARDOWN_SCANS};
use crate::record::live::Block;

/// While the program runs, so many sweeps must agree. Two of them must have seen the registers, if
/// those matter.
const SWEEPS: u8 = 3;
const SWEEPS_WITH_REGISTERS: u8 = 2;
/// A site is trusted if at most this fraction of its suspects were cleared, and one more.
const DOUBT: u64 = 8;
/// Less than this from a site is not worth a sweep as the program ends.
const LEAST_BYTES: usize = 4096;
const NOTABLE_BYTES: u64 = 256 << 10;
const BLOCK_COST: u64 = 8;
const SUSPECT_COST: u64 = 200;

/// How many pointers from one site the registers of this many threads may plausibly keep for long.
/// A thread that makes calls has six registers for that, or ten on AArch64.
fn held_in_registers(threads: usize) -> usize {
    let each = if cfg!(target_arch = "x86_64") { 6 } else { 10 };
    (each * threads.max(1)).min(16 + threads)
}

#[derive(Clone, Copy)]
struct Suspect {
    block: Block,
    /// How many sweeps in a row have missed it while the program ran, and how many sweeps have
    /// found it in no register either.
    sweeps: u8,
    with_registers: u8,
    /// Whether one has as the recording ended.
    is_missed_at_end: bool,
}

/// How many of a site's suspects were cleared.
#[derive(Default)]
struct Doubts {
    freed: u64,
    /// This fades slowly, since now and then some number looks like a pointer.
    found: u64,
}

#[derive(Default)]
pub(super) struct Unreachable {
    history: History,
    pub(super) threads: Threads,
    stale: Stale,
    /// In order of address.
    suspects: Vec<Suspect>,
    doubts: BTreeMap<u32, Doubts>,
    lost: Findings,
    /// The suspects that registers may hold.
    withheld: Findings,
    /// The size of those that more sweeps would decide.
    undecided_bytes: u64,
}

impl Unreachable {
    /// Whether most of what may be lost still waits for more sweeps, and is more than `least`.
    fn has_undecided(&self, least: u64) -> bool {
        let lost: u64 = self.lost.values().map(|it| it.bytes).sum();
        self.undecided_bytes > least.max(4 * lost)
    }

    pub(super) fn is_undecided(&self) -> bool {
        self.has_undecided(LEAST_BYTES as u64)
    }

    pub(super) fn is_much_undecided(&self) -> bool {
        self.has_undecided(NOTABLE_BYTES)
    }

    pub(super) fn scan(
        &mut self,
        inspector: &mut Inspector,
        moment: Moment,
        work: &mut Work,
    ) -> Option<()> {
        if moment.is_last && !moment.stands_alone && self.suspects.is_empty() {
            return Some(());
        }
        let threads = self.sweep(inspector, moment, work)?;
        // Other threads may still be moving pointers.
        if moment.is_last && threads > 1 && self.undecided_bytes > 0 {
            self.sweep(inspector, moment, work)?;
        }
        Some(())
    }

    /// Returns how many threads the program has.
    fn sweep(
        &mut self,
        inspector: &mut Inspector,
        moment: Moment,
        work: &mut Work,
    ) -> Option<usize> {
        let before = inspector.status()?;
        let listed_ms = Native.now_ms() as u32;
        let blocks = blocks::list(0, work)?;
        let is_live = |it: &Suspect| blocks.binary_search(&it.block).is_ok();
        if moment.is_last
            && !self.suspects.iter().any(is_live)
            && !(moment.stands_alone && self.may_have_lost(&blocks, before.threads))
        {
            self.lost.clear();
            self.withheld.clear();
            self.undecided_bytes = 0;
            return Some(0);
        }
        let mut graph = Graph::new(blocks, work)?;
        graph.sweep(inspector, work)?;
        graph.follow_edges(work)?;
        graph.follow_strays(listed_ms, work)?;
        // After `chroot` they are out of sight, and only the doubts below protect their blocks.
        let words = inspector.words_in_kernel().into_iter().flatten();
        graph.add_roots(
            Vec::from_iter(words.filter_map(|it| graph.block_at(it))),
            work,
        )?;
        // The frames of `exit` cover much that was dead.
        let is_settled = |block: &Block| {
            let known = self.suspects.binary_search_by_key(block, |it| it.block);
            moment.is_last
                || known.is_ok_and(|it| self.suspects[it].with_registers >= SWEEPS_WITH_REGISTERS)
        };
        (self.stale).follow_others(&mut graph, inspector, is_settled, work)?;
        let after = inspector.status().filter(|it| !it.has_swapped)?;
        let threads = before.threads.max(after.threads);
        spare_freed(&mut graph, work)?;
        let mut cleared = Cleared::None;
        if self.needs_registers(&graph, moment) {
            let mut held = Vec::new();
            let note = |address, word| {
                let is_live = |&it: &usize| !self.stale.has(address, graph.blocks[it]);
                held.extend(graph.block_at(word).filter(is_live));
            };
            cleared = (self.threads).visit_registers(inspector, threads, work, note)?;
            // A thread that is ending the recording has dropped the locals of `main`.
            work.pause()?;
            graph.add_roots(held, work)?;
            spare_freed(&mut graph, work)?;
        }

        self.stale.forget_reached(&graph);
        let earlier = self.update_suspects(&graph, moment, cleared)?;
        work.spend(graph.blocks.len() as u64 * BLOCK_COST + earlier.len() as u64 * SUSPECT_COST)?;
        self.judge(&graph, &earlier, moment, threads, work)?;
        if !moment.is_last {
            self.history.add(moment);
        }
        Some(threads)
    }

    /// Whether enough depends on them to be worth the wait.
    fn needs_registers(&self, graph: &Graph, moment: Moment) -> bool {
        let missed = graph
            .blocks
            .iter()
            .zip(&graph.is_reached)
            .filter(|it| !it.1);
        let is_open = |block: &Block| {
            let known = self.suspects.binary_search_by_key(block, |it| it.block);
            let seen = known.map_or(0, |it| self.suspects[it].with_registers);
            seen < SWEEPS_WITH_REGISTERS && (seen > 0 || !moment.is_last)
        };
        let mut bytes = 0;
        missed.filter(|it| is_open(it.0)).any(|it| {
            bytes += it.0.size;
            bytes >= LEAST_BYTES
        })
    }

    /// Whether a sweep that stands alone could find anything.
    fn may_have_lost(&self, blocks: &[Block], threads: usize) -> bool {
        let mut by_site = BTreeMap::<u32, (usize, usize)>::new();
        (blocks
            .iter()
            .filter(|it| self.history.is_recent(it.born_ms)))
        .any(|block| {
            let (count, bytes) = by_site.entry(block.site).or_default();
            (*count, *bytes) = (*count + 1, *bytes + block.size);
            *count > held_in_registers(threads) && *bytes >= LEAST_BYTES / 4
        })
    }

    /// Makes the blocks that were not reached the suspects. Returns for each whether an earlier
    /// sweep at the end had missed it too.
    fn update_suspects(
        &mut self,
        graph: &Graph,
        moment: Moment,
        cleared: Cleared,
    ) -> Option<Vec<bool>> {
        let (mut suspects, mut was_missed) = (Vec::new(), Vec::new());
        let mut earlier = self.suspects.iter().peekable();
        self.doubts
            .values_mut()
            .for_each(|it| it.found -= it.found / 32);
        for (block, &is_reached) in graph.blocks.iter().zip(&graph.is_reached) {
            while let Some(gone) = earlier.next_if(|it| it.block < *block) {
                self.doubts.entry(gone.block.site).or_default().freed += 1;
            }
            let known = earlier.next_if(|it| it.block == *block);
            if is_reached {
                known.inspect(|_| self.doubts.entry(block.site).or_default().found += 1);
                continue;
            }
            let (sweeps, with_registers) =
                known.map_or((0, 0), |it| (it.sweeps, it.with_registers));
            // What is first missed at the end may have been a local of `main`.
            let is_cleared = cleared.has(block.born_ms) && (with_registers > 0 || !moment.is_last);
            let suspect = Suspect {
                block: *block,
                sweeps: sweeps.saturating_add((!moment.is_last).into()),
                with_registers: with_registers.saturating_add(is_cleared.into()),
                is_missed_at_end: moment.is_last,
            };
            let twice = known.is_some_and(|it| it.is_missed_at_end);
            (try_push(&mut suspects, suspect, usize::MAX)
                && try_push(&mut was_missed, twice, usize::MAX))
            .then_some(())?;
        }
        earlier.for_each(|gone| self.doubts.entry(gone.block.site).or_default().freed += 1);
        self.suspects = suspects;
        Some(was_missed)
    }

    fn judge(
        &mut self,
        graph: &Graph,
        was_missed: &[bool],
        moment: Moment,
        threads: usize,
        work: &mut Work,
    ) -> Option<()> {
        let late = self.history.in_teardown(moment).min(TEARDOWN_SCANS) * u8::from(moment.is_last);
        let mut confirmed = BTreeMap::<u32, u64>::new();
        for suspect in &self.suspects {
            *confirmed.entry(suspect.block.site).or_default() += u64::from(suspect.sweeps > late);
        }
        // Each suspect with its block's index. `is_spared` has all blocks but those that may be lost.
        let indices = (0..graph.blocks.len()).filter(|&it| !graph.is_reached[it]);
        let suspects = indices.zip(&self.suspects);
        let mut is_spared = try_filled(true, graph.blocks.len())?;
        let mut undecided_bytes = 0;
        for ((index, suspect), &was_missed) in suspects.clone().zip(was_missed) {
            let (block, confirmed) = (&suspect.block, confirmed[&suspect.block.site]);
            let doubts = self
                .doubts
                .get(&block.site)
                .map_or(0, |it| it.freed + it.found);
            // Teardown drops pointers to what was in use until then, so at the end an old block
            // counts only if it was lost before.
            let is_new_loss =
                self.history.is_recent(block.born_ms) && (moment.stands_alone || confirmed > 0);
            let is_trusted = doubts.saturating_sub(1) * DOUBT <= confirmed;
            let (is_sure, may_become_sure) = match moment.is_last {
                true if suspect.sweeps > late => (true, false),
                true => (is_new_loss && (threads <= 1 || was_missed), is_new_loss),
                false => (suspect.sweeps >= SWEEPS, true),
            };
            is_spared[index] = !(is_trusted && is_sure);
            if is_trusted && !is_sure && may_become_sure {
                undecided_bytes += block.size as u64;
            }
        }

        let heads = heads(graph, &is_spared, work)?;
        let mut counts = BTreeMap::<u32, usize>::new();
        (heads.iter())
            .for_each(|&it| *counts.entry(graph.blocks[it as usize].site).or_default() += 1);
        let few = BTreeSet::from_iter(
            counts
                .into_iter()
                .filter(|it| it.1 <= held_in_registers(threads))
                .map(|it| it.0),
        );
        let (mut was_spared, mut stack) = (try_filled(true, is_spared.len())?, Vec::new());
        was_spared.copy_from_slice(&is_spared);
        for (index, suspect) in suspects.clone() {
            if few.contains(&suspect.block.site)
                && suspect.with_registers < SWEEPS_WITH_REGISTERS
                && heads.binary_search(&(index as u32)).is_ok()
            {
                graph.flood(index, &mut is_spared, &mut stack, work)?;
            }
        }
        self.withheld.clear();
        for (_, suspect) in suspects
            .clone()
            .filter(|it| is_spared[it.0] && !was_spared[it.0])
        {
            moment.charge(&mut self.withheld, &suspect.block, suspect.block.size);
            if suspect.with_registers == SWEEPS_WITH_REGISTERS - 1 && !moment.is_last {
                undecided_bytes += suspect.block.size as u64;
            }
        }
        self.undecided_bytes = undecided_bytes;
        self.lost.clear();
        for (_, suspect) in suspects.filter(|it| !is_spared[it.0]) {
            let waste = moment.charge(&mut self.lost, &suspect.block, suspect.block.size);
            waste.only_at_end = moment.is_last && confirmed[&suspect.block.site] == 0;
        }
        Some(())
    }

    pub(super) fn findings(&self) -> Vec<Waste> {
        self.lost.values().copied().collect()
    }

    fn withheld_bytes(&self) -> u64 {
        self.withheld.values().map(|it| it.bytes).sum()
    }

    pub(super) fn withheld(&self) -> Vec<Waste> {
        let is_notable = self.withheld_bytes() >= NOTABLE_BYTES;
        Vec::from_iter(self.withheld.values().copied().filter(|_| is_notable))
    }

    pub(super) fn gap(&self) -> Option<String> {
        (self.withheld_bytes() >= NOTABLE_BYTES).then(|| {
            format!(
                "{} that is not listed may be lost: no pointer to it was found in memory, but a \
                 thread's registers may hold the few that it would take",
                Size(self.withheld_bytes())
            )
        })
    }
}

/// What was freed meanwhile may have passed its pointers on to memory that was already swept.
fn spare_freed(graph: &mut Graph, work: &mut Work) -> Option<()> {
    let freed = blocks::find_freed(&graph.blocks, |it| graph.is_reached[it], work)?;
    graph.add_roots(freed.into_iter().map(|it| it as usize), work)
}

/// The fewest blocks from which all that are not spared can be reached, in order. A cycle that
/// nothing else points to has one.
fn heads(graph: &Graph, is_spared: &[bool], work: &mut Work) -> Option<Vec<u32>> {
    let (mut is_seen, mut stack) = (try_filled(true, is_spared.len())?, Vec::new());
    let mut starts = |order: &mut dyn Iterator<Item = u32>| {
        is_seen.copy_from_slice(is_spared);
        let mut starts = Vec::new();
        for index in order {
            if !is_seen[index as usize] {
                graph.flood(index as usize, &mut is_seen, &mut stack, work)?;
                try_push(&mut starts, index, usize::MAX).then_some(())?;
            }
        }
        starts.reverse();
        Some(starts)
    };
    // Only a later start can lead to an earlier one.
    let latest_first = starts(&mut (0..is_spared.len() as u32))?;
    starts(&mut latest_first.into_iter())
}
