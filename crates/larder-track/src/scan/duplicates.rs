//! Live blocks with the same contents. The hashes never leave this module.

use std::collections::BTreeMap;

use larder_capture::Waste;
use larder_sys::inspect::Inspector;

use super::blocks::{find_freed, try_push};
use super::graph::with_buffer;
use super::work::{CALL, Work, cost_of_reading};
use super::{Findings, Moment, keep_largest};
use crate::record::live::Block;

pub(super) const LEAST_SIZE: usize = 4096;
const SAMPLE: usize = 1024;
const SORT_COST: u64 = 100;
/// Copies of this size in all are worth a second look at once.
const URGENT_BYTES: usize = 1 << 20;
const NOTABLE_BYTES: usize = 128 << 10;

/// It has two lanes for speed, and so 128 bits. Nobody gains by making it collide.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Hash([u64; 2]);

impl Hash {
    fn add(&mut self, bytes: &[u8]) {
        let mix = |state: u64, word: &[u8; 8]| {
            let product = u128::from(state ^ u64::from_le_bytes(*word)) * 0x9e37_79b9_7f4a_7c15;
            (product as u64 ^ (product >> 64) as u64).wrapping_add(0x2545_f491_4f6c_dd1d)
        };
        let (pairs, rest) = bytes.as_chunks::<16>();
        let mut last = [0; 16];
        last[..rest.len()].copy_from_slice(rest);
        let mut add = |pair: &[u8; 16]| {
            let (words, _) = pair.as_chunks();
            self.0 = [mix(self.0[0], &words[0]), mix(self.0[1], &words[1])];
        };
        pairs.iter().for_each(&mut add);
        add(&last);
    }
}

/// Whether one small value fills it, as in a buffer that has been cleared.
fn is_blank(sample: &[u8]) -> bool {
    let repeats = |period: usize| sample[period..] == sample[..sample.len() - period];
    repeats(32) || repeats(24)
}

/// The hash of a part of a block, if that is all resident and not blank.
fn fingerprint(
    block: &Block,
    inspector: &mut Inspector,
    buffer: &mut [u8],
) -> Option<Option<Hash>> {
    let runs = inspector.resident(block.range())?;
    if runs.iter().map(|it| it.len()).sum::<usize>() < block.size {
        return Some(None);
    }
    let sample = &mut buffer[..SAMPLE];
    for quarters in [2, 1, 3] {
        let address = block.range().start + block.size / 4 * quarters;
        if inspector.read(address, sample)? == SAMPLE && !is_blank(sample) {
            let mut hash = Hash::default();
            hash.add(sample);
            return Some(Some(hash));
        }
    }
    Some(None)
}

/// The hash of a whole block, if it is still mapped.
fn digest(
    block: &Block,
    inspector: &Inspector,
    buffer: &mut [u8],
    work: &mut Work,
) -> Option<Option<Hash>> {
    let (mut hash, range) = (Hash::default(), block.range());
    for start in range.clone().step_by(buffer.len()) {
        let len = (range.end - start).min(buffer.len());
        work.spend(cost_of_reading(len as u64))?;
        if inspector.read(start, &mut buffer[..len])? < len {
            return Some(None);
        }
        hash.add(&buffer[..len]);
    }
    Some(Some(hash))
}

#[derive(Default)]
pub(super) struct Duplicates {
    /// The blocks that had a twin at the last scan.
    twins: BTreeMap<Block, Hash>,
    /// By site, the size of the twins that the program then changed, and so could not have shared.
    changed: BTreeMap<u32, u64>,
    best: Findings,
    /// The size of the twins that only the last scan has seen.
    unconfirmed: usize,
    was_urgent: bool,
}

/// What one scan has found so far.
#[derive(Default)]
struct Found {
    twins: BTreeMap<Block, Hash>,
    copies: Findings,
}

impl Duplicates {
    pub(super) fn is_undecided(&self) -> bool {
        self.unconfirmed >= NOTABLE_BYTES
    }

    /// Whether the next scan should not wait for its allowance. That is never so twice in a row.
    pub(super) fn take_urgency(&mut self) -> bool {
        self.unconfirmed >= URGENT_BYTES && !std::mem::replace(&mut self.was_urgent, true)
    }

    pub(super) fn scan(
        &mut self,
        mut blocks: Vec<Block>,
        inspector: &mut Inspector,
        moment: Moment,
        work: &mut Work,
    ) -> Option<()> {
        if moment.is_last && !moment.stands_alone {
            blocks.retain(|it| self.twins.contains_key(it));
        }
        work.spend(blocks.len() as u64 * SORT_COST)?;
        // The largest go first, in case there is no time for all.
        blocks.sort_unstable_by_key(|it| std::cmp::Reverse(it.size));
        let mut found = Found::default();
        self.unconfirmed = 0;
        let outcome = with_buffer(|buffer| {
            let mut groups = blocks
                .chunk_by(|a, b| a.size == b.size)
                .filter(|it| it.len() > 1);
            groups.try_for_each(|group| {
                let hashed = self.hash_alike(group, inspector, buffer, work)?;
                self.note_twins(&hashed, moment, &mut found);
                work.spend(hashed.len() as u64 * 4 * SORT_COST)
            })
        });
        keep_largest(&mut self.best, found.copies.into_values());
        match outcome {
            Some(()) => self.twins = found.twins,
            None => self.twins.extend(found.twins),
        }
        self.was_urgent &= self.unconfirmed > 0;
        outcome
    }

    /// Of blocks of one size, those that may have a twin or have had one, in order of their hashes.
    fn hash_alike(
        &mut self,
        blocks: &[Block],
        inspector: &mut Inspector,
        buffer: &mut [u8],
        work: &mut Work,
    ) -> Option<Vec<(Hash, Block)>> {
        let (mut sampled, mut hashed) = (Vec::new(), Vec::new());
        for block in blocks {
            work.spend(3 * CALL + block.size as u64 / 256)?;
            match fingerprint(block, inspector, buffer)? {
                Some(print) => _ = try_push(&mut sampled, (print, *block), usize::MAX),
                None => self.note_contents(*block, None, work)?,
            }
        }
        sampled.sort_unstable();
        for alike in sampled.chunk_by(|a, b| a.0 == b.0) {
            for (_, block) in alike {
                if (alike.len() > 1 || self.twins.contains_key(block))
                    && let Some(hash) = digest(block, inspector, buffer, work)?
                {
                    self.note_contents(*block, Some(hash), work)?;
                    try_push(&mut hashed, (hash, *block), usize::MAX);
                }
            }
        }
        // Sites are numbered in order of their first use, which settles a tie of the coarse clock.
        hashed.sort_unstable_by_key(|(hash, it)| (*hash, it.born_ms, it.site, it.granule));
        Some(hashed)
    }

    fn note_contents(&mut self, block: Block, hash: Option<Hash>, work: &mut Work) -> Option<()> {
        if self.twins.get(&block).is_some_and(|&old| Some(old) != hash) {
            // One that has just been freed has changed too, but not as a twin.
            if find_freed(&[block], |_| false, work)?.is_empty() {
                *self.changed.entry(block.site).or_default() += block.size as u64;
            }
            self.twins.remove(&block);
        }
        Some(())
    }

    fn note_twins(&mut self, hashed: &[(Hash, Block)], moment: Moment, found: &mut Found) {
        for same in hashed.chunk_by(|a, b| a.0 == b.0).filter(|it| it.len() > 1) {
            found
                .twins
                .extend(same.iter().map(|&(hash, block)| (block, hash)));
            let mut original = None;
            for (hash, block) in same {
                if !moment.stands_alone && self.twins.get(block) != Some(hash) {
                    self.unconfirmed += block.size;
                } else if let Some(site) = original {
                    let waste = moment.charge(&mut found.copies, block, block.size);
                    waste.original.get_or_insert(site);
                } else {
                    original = Some(block.site);
                }
            }
        }
    }

    pub(super) fn findings(&self) -> Vec<Waste> {
        let changed = |site| self.changed.get(&site).copied().unwrap_or(0);
        let is_steady =
            |it: &&Waste| changed(it.site).max(it.original.map_or(0, changed)) < it.bytes / 4;
        self.best.values().filter(is_steady).copied().collect()
    }
}
