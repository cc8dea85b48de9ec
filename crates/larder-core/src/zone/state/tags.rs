//! The blocks of each tag, in a ring from the oldest, so that a tag's calls visit no others.

use alloc::vec::Vec;

use super::State;
use crate::zone::{FreedTag, Tag, ZoneError, ZoneHandle};

/// The named tags, and the user's.
const ALL_TAGS: usize = 3 + (1 << 16);

/// The first block of each tag that has any, sorted by tag.
#[derive(Default)]
pub(in crate::zone) struct Tags(Vec<(Tag, u32)>);

impl Tags {
    #[inline]
    fn find(&self, tag: Tag) -> Result<usize, usize> {
        self.0.binary_search_by_key(&tag.0, |(tag, _)| tag.0)
    }

    /// Makes room for `count` more tags to have blocks.
    pub(in crate::zone) fn reserve(&mut self, count: usize) -> Result<(), ZoneError> {
        let count = count.min(ALL_TAGS - self.0.len());
        self.0.try_reserve(count).map_err(ZoneError::no_memory)
    }

    #[inline]
    pub(in crate::zone) fn reserve_for(&mut self, tag: Tag) -> Result<(), ZoneError> {
        self.find(tag).map(drop).or_else(|_| self.reserve(1))
    }
}

impl State<'_> {
    /// The block is in no ring, and there is room for the tag.
    #[inline]
    pub(super) fn join_tag(&mut self, slot: u32, tag: Tag) {
        self.blocks[slot].tag = tag;
        self.blocks[slot].in_tag = match self.tags.find(tag) {
            Ok(index) => {
                let first = self.tags.0[index].1;
                let last = core::mem::replace(&mut self.blocks[first].in_tag[0], slot);
                self.blocks[last].in_tag[1] = slot;
                [last, first]
            }
            Err(index) => {
                self.tags.0.insert(index, (tag, slot));
                [slot; 2]
            }
        };
    }

    #[inline]
    pub(super) fn leave_tag(&mut self, slot: u32) {
        let (tag, [previous, next]) = (self.blocks[slot].tag, self.blocks[slot].in_tag);
        self.blocks[previous].in_tag[1] = next;
        self.blocks[next].in_tag[0] = previous;
        match self.tags.find(tag) {
            Ok(index) if next == slot => _ = self.tags.0.remove(index),
            Ok(index) if self.tags.0[index].1 == slot => self.tags.0[index].1 = next,
            _ => {}
        }
    }

    /// There is room for the tag.
    pub(in crate::zone) fn set_tag(&mut self, slot: u32, tag: Tag) {
        if self.blocks[slot].tag != tag {
            self.leave_tag(slot);
            self.join_tag(slot, tag);
        }
    }

    /// `changed` hears of each block.
    pub(in crate::zone) fn retag(
        &mut self,
        from: Tag,
        to: Tag,
        mut changed: impl FnMut(ZoneHandle),
    ) -> usize {
        let Ok(index) = self.tags.find(from) else {
            return 0;
        };
        // The old tag's entry goes first, so that the new one needs no more room.
        let (_, first) = self.tags.0.remove(index);
        let (mut slot, mut count) = (first, 0);
        while count == 0 || slot != first {
            let next = self.blocks[slot].in_tag[1];
            self.join_tag(slot, to);
            changed(self.handle(slot));
            (slot, count) = (next, count + 1);
        }
        count
    }

    /// `freed` hears of each block just before it goes.
    pub(in crate::zone) fn free_tag(
        &mut self,
        tag: Tag,
        mut freed: impl FnMut(ZoneHandle),
    ) -> FreedTag {
        let mut report = FreedTag::default();
        let Ok(index) = self.tags.find(tag) else {
            return report;
        };
        let first = self.tags.0[index].1;
        let (mut next, last) = (Some(first), self.blocks[first].in_tag[0]);
        while let Some(slot) = next {
            let block = &self.blocks[slot];
            next = (slot != last).then_some(block.in_tag[1]);
            if self.require_loose(slot).is_ok() {
                report.blocks += 1;
                report.bytes += if block.is_purged() { 0 } else { block.len };
                freed(self.handle(slot));
                self.free(slot);
            } else {
                report.skipped_blocks += 1;
                if report.skipped.try_reserve(1).is_ok() {
                    report.skipped.push(self.handle(slot));
                }
            }
        }
        report
    }

    /// How many blocks the rings hold, unless one is broken.
    pub(super) fn count_tagged(&self) -> Option<usize> {
        let mut count = 0;
        for &(tag, first) in &self.tags.0 {
            let mut slot = first;
            loop {
                let next = self.blocks[slot].in_tag[1];
                (self.blocks[slot].tag == tag && self.blocks[next].in_tag[0] == slot)
                    .then_some(())?;
                (slot, count) = (next, count + 1);
                if slot == first {
                    break;
                }
            }
        }
        Some(count)
    }
}
