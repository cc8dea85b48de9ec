//! Which blocks point to which, from one sweep over the process's resident memory.
//!
//! Any word that could be a pointer into a block is taken for one: at any alignment, and whatever
//! its highest bits hold. A word outside the listed blocks is a *root*. That covers stacks,
//! thread-locals, variables, the program's own mappings and arenas, and blocks that are untracked
//! or newer than the list. Only Larder's own books and stacks are left out, and the blocks that stay
//! freed throughout: the owner of a lost block has often been freed with its pointer still in it.
//! The words on threads' stacks are set aside, until it is known which of them are in live frames.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use larder_heap::directory::{is_in_header, is_in_segment};
use larder_heap::thread::CENTRAL;
use larder_sys::inspect::{self, Inspector};

use super::blocks::{self, cost_of_walk, room, try_filled, try_push};
use super::stacks::{self, Stack};
use super::work::{CALL, Work, cost_of_reading};
use crate::record::live::{self, Block, GRANULE_SHIFT};
use crate::{internal, settings, usage};

const WORD: usize = size_of::<usize>();
const BUFFER_BYTES: usize = 64 << 10;
const BYTES_PER_QUERY: usize = 256 << 20;
/// Past this many, a pointer counts as a root.
const MOST_EDGES: usize = 1 << 25;
const MOST_STRAYS: usize = 1 << 22;
const POINTER_COST: u64 = 20;
const BLOCK_COST: u64 = 16;

/// The index has a cell for each 4 KiB of a region of 64 MiB in which a block starts.
const CELL_SHIFT: u32 = 12 - GRANULE_SHIFT;
const REGION_SHIFT: u32 = 26 - GRANULE_SHIFT;
const CELLS: usize = 1 << (REGION_SHIFT - CELL_SHIFT);

pub(super) fn cost_of_sweep(anonymous_bytes: u64) -> u64 {
    cost_of_reading(anonymous_bytes.saturating_sub(live::record_bytes() as u64))
        + 4 * cost_of_walk()
}

/// Whether every block that has been allocated since the first record was made has had one.
fn is_all_recorded() -> bool {
    !settings::HAS_LEFT_FULL.load(Relaxed) && usage::untracked() == 0
}

/// Lends a buffer for the program's data. It is cleared afterwards, or the next sweep would find
/// pointers in it.
pub(super) fn with_buffer<R>(work: impl FnOnce(&mut [u8]) -> Option<R>) -> Option<R> {
    let mut buffer = try_filled(0, BUFFER_BYTES + 2 * WORD)?;
    let result = work(&mut buffer);
    buffer.fill(0);
    std::hint::black_box(&buffer);
    result
}

/// What is left of `ranges` without the whole words of `holes`. Both are in order.
fn without(ranges: Vec<Range<usize>>, holes: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    for mut range in ranges {
        let first = holes.partition_point(|hole| hole.end <= range.start);
        for hole in holes[first..].iter().take_while(|it| it.start < range.end) {
            parts.push(range.start..hole.start.next_multiple_of(WORD));
            range.start = range.start.max(hole.end & !(WORD - 1));
        }
        parts.push(range);
    }
    parts
}

/// Finds the block around an address in a bounded number of steps.
struct Index {
    regions: Vec<usize>,
    /// For each region, how many blocks start before each of its cells, and before its end.
    cells: Vec<u32>,
    /// The granules that any block may cover.
    span: Range<usize>,
    /// The bits of a word that can be those of an address.
    mask: usize,
}

/// A pointer to a block's end counts for it, unless the next block could start there.
#[inline]
fn covers(block: &Block, granule: usize) -> bool {
    let offset = granule.wrapping_sub(block.granule) << GRANULE_SHIFT;
    offset < block.size || offset == block.size && offset < room(block.size)
}

impl Index {
    fn new(blocks: &[Block]) -> Option<Self> {
        let end = blocks
            .iter()
            .map(|it| it.granule + (it.size >> GRANULE_SHIFT) + 1)
            .max()
            .unwrap_or(1);
        let span = blocks.first().map_or(0, |it| it.granule)..end;
        let (mut regions, mut cells, mut count) = (Vec::new(), Vec::new(), 0);
        while let Some(block) = blocks.get(count) {
            let region = block.granule >> REGION_SHIFT;
            regions.push(region);
            cells.try_reserve(CELLS + 1).ok()?;
            for cell in region * CELLS..=(region + 1) * CELLS {
                while blocks
                    .get(count)
                    .is_some_and(|it| it.granule >> CELL_SHIFT < cell)
                {
                    count += 1;
                }
                cells.push(count as u32);
            }
        }
        Some(Self {
            regions,
            cells,
            span,
            mask: usize::MAX >> ((end << GRANULE_SHIFT) - 1).leading_zeros(),
        })
    }

    #[inline]
    fn find(&self, blocks: &[Block], word: usize) -> Option<usize> {
        let granule = (word & self.mask) >> GRANULE_SHIFT;
        if !self.span.contains(&granule) {
            return None;
        }
        let region = granule >> REGION_SHIFT;
        let place = self
            .regions
            .partition_point(|&it| it <= region)
            .checked_sub(1)?;
        let cells = &self.cells[place * (CELLS + 1)..][..=CELLS];
        let cell = (granule >> CELL_SHIFT) % CELLS;
        let (low, high) = match self.regions[place] == region {
            true => (cells[cell] as usize, cells[cell + 1] as usize),
            false => (cells[CELLS] as usize, cells[CELLS] as usize),
        };
        let after = low + blocks[low..high].partition_point(|it| it.granule <= granule);
        (after.checked_sub(1)).filter(|&index| covers(&blocks[index], granule))
    }

    /// Visits the offset and value of each word in `bytes` that may be a pointer. The first and last
    /// word only complete those that begin or end in the rest.
    fn visit_words(&self, bytes: &[u8], mut visit: impl FnMut(usize, usize)) {
        const ONES: usize = usize::MAX / 0xff;
        // All blocks' addresses have some bits of their highest byte in common. So one comparison
        // says where in a word a pointer may end.
        let [low, high] = [self.span.start, self.span.end - 1].map(|it| it << GRANULE_SHIFT);
        let place = (self.mask.ilog2() / 8) as usize;
        let differing = (usize::MAX.checked_shr((low ^ high).leading_zeros())).unwrap_or(0);
        let common = (self.mask & !differing) >> (8 * place);
        let (bits, pattern) = (common * ONES, (high >> (8 * place) & common) * ONES);
        let back = if cfg!(target_endian = "little") {
            place
        } else {
            WORD - 1 - place
        };

        let (words, _) = bytes.as_chunks::<WORD>();
        let mut number = 1;
        while number + 1 < words.len() {
            let rest = (usize::from_le_bytes(words[number]) & bits) ^ pattern;
            // This finds every zero byte, and at times the one above it.
            let mut matches = rest.wrapping_sub(ONES) & !rest & (ONES << 7);
            while matches != 0 {
                let offset = number * WORD + matches.trailing_zeros() as usize / 8 - back;
                if let Some(word) = bytes[offset..].first_chunk() {
                    visit(offset, usize::from_ne_bytes(*word));
                }
                matches &= matches - 1;
            }
            number += 1;
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Memory {
    /// A segment of the program's heap.
    Heap,
    Trackers,
    Other,
}

pub(super) struct Graph {
    /// In order of address.
    pub(super) blocks: Vec<Block>,
    index: Index,
    /// By block, whether a root leads to it. Until [`Self::follow_edges`], not all are found.
    pub(super) is_reached: Vec<bool>,
    /// The blocks that each block points to begin at its entry. Those past the end have none.
    first_edges: Vec<u32>,
    edges: Vec<u32>,
    /// The pointers that lie in the heap but in no listed block: their granules, and their targets.
    strays: Vec<(usize, u32)>,
    /// In order of address.
    pub(super) stacks: Vec<Stack>,
    /// The pointers that lie on those: their addresses, in order, and their targets.
    pub(super) on_stacks: Vec<(usize, u32)>,
    /// How many blocks start at or before the last pointer that was seen.
    passed: usize,
}

impl Graph {
    pub(super) fn new(blocks: Vec<Block>, work: &mut Work) -> Option<Self> {
        work.spend(blocks.len() as u64 * BLOCK_COST)?;
        let mut first_edges = Vec::new();
        first_edges.try_reserve_exact(blocks.len()).ok()?;
        Some(Self {
            index: Index::new(&blocks)?,
            is_reached: try_filled(false, blocks.len())?,
            first_edges,
            edges: Vec::new(),
            strays: Vec::new(),
            stacks: Vec::new(),
            on_stacks: Vec::new(),
            passed: 0,
            blocks,
        })
    }

    pub(super) fn block_at(&self, word: usize) -> Option<usize> {
        self.index.find(&self.blocks, word)
    }

    /// Takes these blocks as reached, with all that they lead to.
    pub(super) fn add_roots(
        &mut self,
        indices: impl IntoIterator<Item = usize>,
        work: &mut Work,
    ) -> Option<()> {
        let (mut flags, mut stack) = (std::mem::take(&mut self.is_reached), Vec::new());
        for index in indices {
            if !flags[index] {
                self.flood(index, &mut flags, &mut stack, work)?;
            }
        }
        self.is_reached = flags;
        Some(())
    }

    /// Follows the pointers in the heap that may belong to blocks which are newer than the list.
    pub(super) fn follow_strays(&mut self, listed_ms: u32, work: &mut Work) -> Option<()> {
        let mut strays = std::mem::take(&mut self.strays);
        work.spend(strays.len() as u64 * BLOCK_COST)?;
        strays.retain(|it| !self.is_reached[it.1 as usize]);
        let mut granules = try_filled(0, strays.len())?;
        (granules.iter_mut().zip(&strays)).for_each(|(granule, stray)| *granule = stray.0);
        let is_stale = match strays.is_empty() || !is_all_recorded() {
            true => try_filled(false, strays.len())?,
            false => blocks::stayed_freed(&granules, listed_ms, work)?,
        };
        let fresh = strays.iter().zip(is_stale).filter(|it| !it.1);
        self.add_roots(fresh.map(|it| it.0.1 as usize), work)
    }

    /// Takes in a copy of the memory from `start` on, whose first and last word belong to its
    /// neighbours. Copies come in order of address. Returns how many pointers it had.
    fn add_memory(&mut self, start: usize, bytes: &[u8], memory: Memory) -> u64 {
        let is_trackers = memory == Memory::Trackers;
        let mut count = 0;
        self.index.visit_words(bytes, |offset, word| {
            // The tracker keeps ranges of pages, which begin where large blocks do.
            let target = self.index.find(&self.blocks, word);
            let Some(target) = target.filter(|_| !(is_trackers && word.is_multiple_of(4096)))
            else {
                return;
            };
            count += 1;
            if self.is_reached[target] {
                return;
            }
            let granule = (start + offset) >> GRANULE_SHIFT;
            while self
                .blocks
                .get(self.passed)
                .is_some_and(|it| it.granule <= granule)
            {
                self.passed += 1;
            }
            let holds = |&index: &usize| covers(&self.blocks[index], granule);
            match self.passed.checked_sub(1).filter(holds) {
                Some(source) if source == target => {}
                Some(source) if !self.is_reached[source] => {
                    self.first_edges.resize(source + 1, self.edges.len() as u32);
                    self.is_reached[target] = !try_push(&mut self.edges, target as u32, MOST_EDGES);
                }
                None if memory == Memory::Heap => {
                    let stray = (granule, target as u32);
                    self.is_reached[target] = !try_push(&mut self.strays, stray, MOST_STRAYS);
                }
                None if stacks::around(&self.stacks, start + offset).is_some() => {
                    let word = (start + offset, target as u32);
                    self.is_reached[target] = !try_push(&mut self.on_stacks, word, MOST_STRAYS);
                }
                _ => self.is_reached[target] = true,
            }
        });
        count
    }

    /// Reads every resident page of the process that may hold a pointer.
    pub(super) fn sweep(&mut self, inspector: &mut Inspector, work: &mut Work) -> Option<()> {
        let mappings = inspector.data_mappings().filter(|it| !it.is_empty())?;
        work.spend(mappings.len() as u64 * CALL)?;
        self.stacks = stacks::list(inspector, &mappings, work)?;
        with_buffer(|buffer| {
            let own = buffer.as_ptr_range();
            let mut skipped = inspect::stale_stacks();
            skipped.extend(CENTRAL.books());
            skipped.extend(blocks::places_of_records(work)?);
            let list = self.blocks.as_ptr_range();
            skipped.push(list.start.addr()..list.end.addr());
            skipped.push(own.start.addr()..own.end.addr());
            skipped.sort_unstable_by_key(|it| it.start);
            for part in without(mappings, &skipped) {
                for start in part.clone().step_by(BYTES_PER_QUERY) {
                    let end = part.end.min(start.saturating_add(BYTES_PER_QUERY));
                    work.spend(CALL + (end - start) as u64 / (16 << 10))?;
                    for run in inspector.resident(start..end)? {
                        self.sweep_run(run, inspector, buffer, work)?;
                    }
                }
            }
            Some(())
        })
    }

    fn sweep_run(
        &mut self,
        run: Range<usize>,
        inspector: &Inspector,
        buffer: &mut [u8],
        work: &mut Work,
    ) -> Option<()> {
        for start in run.clone().step_by(BUFFER_BYTES) {
            let len = (run.end - start).min(BUFFER_BYTES);
            if is_in_header(start) && is_in_header(start + len - 1) {
                continue;
            }
            let (before, after) = (WORD.min(start - run.start), WORD.min(run.end - start - len));
            let bytes = &mut buffer[..len + 2 * WORD];
            let read = inspector.read(
                start - before,
                &mut bytes[WORD - before..WORD + len + after],
            )?;
            bytes[..WORD - before].fill(0);
            bytes[WORD - before + read..].fill(0);
            let address = NonNull::new(std::ptr::without_provenance_mut(start));
            let memory = match address.is_some_and(|it| internal::HEAP.contains(it)) {
                true => Memory::Trackers,
                false if is_in_segment(start) && is_in_segment(start + len - 1) => Memory::Heap,
                false => Memory::Other,
            };
            let pointers = self.add_memory(start.wrapping_sub(WORD), bytes, memory);
            work.spend(cost_of_reading(len as u64) + pointers * POINTER_COST)?;
        }
        Some(())
    }

    /// Flags `first` and all that it leads to, without passing through blocks that are flagged already.
    pub(super) fn flood(
        &self,
        first: usize,
        flags: &mut [bool],
        stack: &mut Vec<u32>,
        work: &mut Work,
    ) -> Option<()> {
        flags[first] = true;
        stack.push(first as u32);
        while let Some(source) = stack.pop() {
            let edge = |index| {
                (self.first_edges.get(index)).map_or(self.edges.len(), |&it: &u32| it as usize)
            };
            let targets = &self.edges[edge(source as usize)..edge(source as usize + 1)];
            work.spend((1 + targets.len() as u64) * BLOCK_COST)?;
            for &target in targets {
                if !std::mem::replace(&mut flags[target as usize], true) {
                    try_push(stack, target, usize::MAX).then_some(())?;
                }
            }
        }
        Some(())
    }

    /// Finds all that the blocks which are reached so far lead to.
    pub(super) fn follow_edges(&mut self, work: &mut Work) -> Option<()> {
        let (mut flags, mut stack) = (std::mem::take(&mut self.is_reached), Vec::new());
        for index in 0..self.first_edges.len() {
            if flags[index] {
                self.flood(index, &mut flags, &mut stack, work)?;
            }
        }
        self.is_reached = flags;
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: usize = usize::MAX >> (usize::BITS / 2 - 15) & !0x0fff_ffff;
    const SIZE: usize = 48;

    /// Blocks in a row, in which `link` says whom each points to, and the work that it took to follow
    /// a root to the first.
    fn reached(count: usize, link: impl Fn(usize, &mut [u8])) -> (Vec<bool>, u64) {
        let block = |index: usize| Block {
            granule: (BASE + index * SIZE) >> GRANULE_SHIFT,
            size: SIZE,
            site: 1,
            born_ms: 0,
        };
        let mut memory = vec![0; count * SIZE + 2 * WORD];
        (memory[WORD..].chunks_exact_mut(SIZE).enumerate()).for_each(|(index, it)| link(index, it));
        let mut go_on = || true;
        let mut work = Work::new(u64::MAX, &mut go_on);
        let mut graph = Graph::new((0..count).map(block).collect(), &mut work).unwrap();
        let pointers = graph.add_memory(BASE - WORD, &memory, Memory::Other);
        graph.add_roots(graph.block_at(BASE), &mut work).unwrap();
        (graph.is_reached, work.spent() + pointers)
    }

    #[test]
    fn pointers_count_at_any_offset_inside_a_block_and_with_any_tag() {
        let (flags, _) = reached(1000, |index, bytes| {
            let tag = if usize::BITS == 64 {
                index.rotate_right(17) & !(usize::MAX >> 17)
            } else {
                0
            };
            let pointer = (BASE + (index + 2) * SIZE + index % SIZE) | tag;
            bytes[index / 2 % (SIZE - WORD)..][..WORD].copy_from_slice(&pointer.to_ne_bytes());
        });
        assert_eq!(flags, [true, false].repeat(500));
    }

    #[test]
    fn ten_times_the_blocks_cost_at_most_twelve_times_the_work() {
        let cost = |count: usize| {
            let (flags, work) = reached(count, |index, bytes| {
                let pointer = BASE + (index + count - 1) % count * SIZE;
                bytes[..WORD].copy_from_slice(&pointer.to_ne_bytes());
            });
            assert!(flags.iter().all(|&it| it));
            work
        };
        assert!(cost(50_000) <= 12 * cost(5000));
    }
}
