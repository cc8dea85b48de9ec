//! Follows large blocks that were allocated long before they are written, as a bump allocator's is.

use std::collections::HashMap;
use std::ops::Range;

use larder_capture::{Area, AreaKind, AreaRow};

use crate::names::captured_stack;
use crate::record::{RECLAIMING, live, sites};

/// A block with less left to fill cannot come to count as growth.
const LEAST_ROOM: usize = 4 << 20;
/// Further blocks are not followed.
pub(super) const MOST_AREAS: usize = 256;

/// A block's addresses, inverted so that no scan takes them for pointers.
type Key = [usize; 2];

struct Followed {
    /// What was resident when it was first seen.
    at_first: usize,
    area: Option<u32>,
}

#[derive(Default)]
pub(super) struct Filling {
    followed: HashMap<Key, Followed>,
    /// The blocks of the measurement that is under way, and their resident bytes.
    seen: HashMap<Key, usize>,
    areas: usize,
}

fn describe(start: usize) -> Area {
    let mut area = Area::default();
    area.kind = AreaKind::Block;
    if let Some(site) = (RECLAIMING.try_lock()).and_then(|lock| live::site_at(&lock, start)) {
        area.name = sites::category(site).name().into();
        area.stack = captured_stack(&sites::stack(site).addresses);
    }
    area
}

impl Filling {
    pub(super) fn note(&mut self, block: Range<usize>, resident: usize) {
        if block.len() >= LEAST_ROOM {
            self.seen.insert([!block.start, !block.end], resident);
        }
    }

    /// Ends a measurement. Each block that has gained pages since it was first seen gets a row for
    /// them, and `add` gives it an area.
    pub(super) fn rows(&mut self, mut add: impl FnMut(Area) -> u32) -> Vec<AreaRow> {
        let (seen, mut rows) = (std::mem::take(&mut self.seen), Vec::new());
        self.followed.retain(|key, _| seen.contains_key(key));
        for (key, resident) in seen {
            let (start, end) = (!key[0], !key[1]);
            let block = self.followed.entry(key).or_insert(Followed {
                at_first: resident,
                area: None,
            });
            let gained = resident.saturating_sub(block.at_first);
            let had_room = block.at_first + LEAST_ROOM <= end - start;
            // One that is full by its second measurement was only being loaded.
            let is_filling = had_room && gained > 0 && resident < (end - start) / 16 * 15;
            if block.area.is_none() && is_filling && self.areas < MOST_AREAS {
                self.areas += 1;
                block.area = Some(add(describe(start)));
            }
            rows.extend(block.area.map(|id| {
                let mut row = AreaRow::default();
                (row.area, row.bytes, row.count) = (id, gained as u64, 1);
                row
            }));
        }
        rows
    }
}
