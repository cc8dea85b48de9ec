//! The records of memory outside the heap: who owns it, and how much each owner held when.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Address, limits};

/// What an [`Area`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum AreaKind {
    /// Memory that the program mapped from one stack.
    Mapping,
    /// A mapped file. Without a name, all the files that were mapped from one stack.
    File,
    /// The threads' stacks.
    Stacks,
    /// A module's code and constants.
    Code,
    /// A module's variables.
    Data,
    /// One heap of a graphics device.
    DeviceHeap,
    /// What one stack allocated from the device heap of this name.
    Device,
    /// The same, where the driver takes the memory from the process, which counts it already.
    SoftwareDevice,
    /// Memory that no call was seen to map.
    #[default]
    Unnamed,
    /// One large block of the heap, in the category of this name. Its bytes are the pages that it has
    /// gained since it was first measured, and are in the heap's figures too.
    Block,
    /// A kind from a later version.
    #[serde(other)]
    Unknown,
}

/// An owner of memory outside the heap. Its id is its index in the list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Area {
    /// What it is.
    pub kind: AreaKind,
    /// A path, or the name of a device heap. It may be empty.
    pub name: String,
    /// The call that asked for it, innermost first and with Larder's own frames on top.
    pub stack: Vec<Address>,
}

/// What one area held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AreaRow {
    /// The area's id.
    pub area: u32,
    /// Its bytes.
    pub bytes: u64,
    /// How many mappings, stacks or allocations they were.
    pub count: u64,
    /// The most bytes that it is known to have held: so far, or for resident bytes since its previous row.
    pub peak_bytes: u64,
}

/// The areas that have changed since the previous record of its list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AreaRecord {
    /// When they were taken.
    pub time_us: u64,
    /// The process's resident size then, without the tracker's memory. Zero if it was not read.
    pub resident_bytes: u64,
    /// A row for each of those areas.
    pub rows: Vec<AreaRow>,
}

/// Which calls a recording stood in front of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Watched {
    /// `mmap` and its relatives.
    pub mappings: bool,
    /// Vulkan's calls for device memory.
    pub device_memory: bool,
}

/// All that is known of memory outside the heap. In an older capture it is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Areas {
    /// The areas, by id.
    pub list: Vec<Area>,
    /// The exact bytes that were mapped or allocated, at the end of each window that changed them.
    pub held: Vec<AreaRecord>,
    /// The bytes that were resident, at the times of some of the capture's samples.
    pub resident: Vec<AreaRecord>,
    /// Which calls were seen, if the capture says.
    pub watched: Option<Watched>,
    /// The number of rows in `held` and in `resident`.
    rows: [usize; 2],
}

impl Areas {
    pub(crate) fn append(&mut self, later: Self) {
        self.list.extend(later.list);
        self.watched = later.watched.or(self.watched);
        extend(&mut self.held, &mut self.rows[0], later.held);
        extend(&mut self.resident, &mut self.rows[1], later.resident);
    }

    pub(crate) fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.list.iter().flat_map(|area| &area.stack)
    }

    /// The same as [`Self::after`], with nothing for the areas that lie in the heap.
    pub(crate) fn outside_after(&self, records: &[AreaRecord]) -> Vec<AreaRow> {
        let mut all = self.after(records);
        for (row, area) in all.iter_mut().zip(&self.list) {
            if area.kind == AreaKind::Block {
                *row = AreaRow::default();
            }
        }
        all
    }

    /// By id, each area's last row in these records, with the highest peak of all its rows.
    pub(crate) fn after(&self, records: &[AreaRecord]) -> Vec<AreaRow> {
        let mut all = vec![AreaRow::default(); self.list.len()];
        for row in records.iter().flat_map(|record| &record.rows) {
            all[row.area as usize].advance(row);
        }
        all
    }
}

impl AreaRow {
    fn advance(&mut self, later: &Self) {
        let peak_bytes = self.peak_bytes.max(later.peak_bytes).max(later.bytes);
        *self = Self {
            peak_bytes,
            ..*later
        };
    }
}

fn extend(records: &mut Vec<AreaRecord>, rows: &mut usize, later: Vec<AreaRecord>) {
    for mut record in later {
        record.time_us = (record.time_us).max(records.last().map_or(0, |it| it.time_us));
        *rows += record.rows.len();
        records.push(record);
    }
    if records.len() > limits::AREA_RECORDS || *rows > limits::ROWS {
        while records.len() > limits::AREA_RECORDS / 4 * 3 || *rows > limits::ROWS / 4 * 3 {
            halve(records);
            *rows = records.iter().map(|it| it.rows.len()).sum();
        }
    }
}

/// Cuts time into equal stretches, and keeps of each the last record with the most resident. The
/// rows of the others pass to the next one that is kept.
fn halve(records: &mut Vec<AreaRecord>) {
    let (first, last) = (records[0].time_us, records.len() - 1);
    let stretch = (records[last].time_us - first) / (records.len() as u64 / 2).max(2) + 1;
    let number = |record: &AreaRecord| (record.time_us - first) / stretch;
    let mut is_kept = Vec::new();
    for group in records[..last].chunk_by(|a, b| number(a) == number(b)) {
        let best = (0..group.len()).max_by_key(|&index| group[index].resident_bytes);
        is_kept.extend((0..group.len()).map(|index| Some(index) == best));
    }
    let mut is_kept = is_kept.into_iter();
    let mut carried = BTreeMap::<u32, AreaRow>::new();
    records.retain_mut(|record| {
        for row in &record.rows {
            carried.entry(row.area).or_default().advance(row);
        }
        let is_kept = is_kept.next().unwrap_or(true);
        if is_kept {
            record.rows = std::mem::take(&mut carried).into_values().collect();
        }
        is_kept
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_caps_the_peak_and_the_end_are_still_exact() {
        const AREAS: u64 = 40;
        const PEAK: u64 = 12_345;
        let mut all = Areas::default();
        all.list.resize(AREAS as usize, Area::default());
        let mut truth = vec![[0; AREAS as usize]];
        for time_us in 1..3 * limits::AREA_RECORDS as u64 {
            let mut now = truth[truth.len() - 1];
            let row = |area: u64| {
                now[area as usize] = time_us * 31 % 1000 + area;
                AreaRow {
                    area: area as u32,
                    bytes: now[area as usize],
                    count: 1,
                    peak_bytes: u64::from(time_us == 77) << 20,
                }
            };
            let mut later = Areas::default();
            later.resident.push(AreaRecord {
                time_us,
                resident_bytes: if time_us == PEAK { 1 << 30 } else { 1 },
                rows: (0..AREAS)
                    .filter(|it| (it + time_us) % 3 == 0)
                    .map(row)
                    .collect(),
            });
            truth.push(now);
            all.append(later);
            assert!(all.resident.len() <= limits::AREA_RECORDS && all.rows[1] <= limits::ROWS);
        }
        let peak = all.resident.iter().position(|it| it.time_us == PEAK);
        for index in [0, peak.unwrap(), all.resident.len() - 1] {
            let found = all.after(&all.resident[..=index]);
            let found = Vec::from_iter(found.iter().map(|it| it.bytes));
            assert_eq!(found, truth[all.resident[index].time_us as usize]);
        }
        assert_eq!(all.after(&all.resident)[1].peak_bytes, 1 << 20);
    }
}
