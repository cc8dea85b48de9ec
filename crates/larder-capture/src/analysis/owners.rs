//! Who owned the resident memory at a moment that may lie between two measurements.

use super::Resident;
use crate::{AreaKind, AreaRow, Areas, Capture};

/// The parts and the kernel's figure are not read at once, and may differ by this fraction of it.
const TOLERANCE: u64 = 64;

pub(super) fn sum<'a>(rows: impl IntoIterator<Item = &'a AreaRow>) -> u64 {
    (rows.into_iter()).fold(0, |sum, row| sum.saturating_add(row.bytes))
}

/// The measurements on both sides of a moment, by area.
struct Around {
    /// The index of the later one.
    next: usize,
    before: Vec<AreaRow>,
    after: Vec<AreaRow>,
}

impl Around {
    fn new(areas: &Areas, time_us: u64) -> Option<Self> {
        let records = &areas.resident;
        let next = records.partition_point(|it| it.time_us < time_us);
        let next = next.min(records.len().checked_sub(1)?);
        Some(Self {
            next,
            before: areas.outside_after(&records[..next]),
            after: areas.outside_after(&records[..=next]),
        })
    }

    /// What each area held at both.
    fn lasting(&self) -> Vec<AreaRow> {
        let lower = |(before, after): (&AreaRow, &AreaRow)| AreaRow {
            bytes: before.bytes.min(after.bytes),
            ..*after
        };
        self.before.iter().zip(&self.after).map(lower).collect()
    }

    /// The same, with all that the mapping which gave back the most in between had resident.
    fn at_largest_release(&self, areas: &Areas) -> Vec<AreaRow> {
        let within = areas.outside_after(&areas.resident[self.next..=self.next]);
        let mut rows = self.lasting();
        let most =
            |id: usize| (self.before[id].bytes).max(within[id].peak_bytes - within[id].bytes);
        let mappings = (0..rows.len()).filter(|&id| areas.list[id].kind == AreaKind::Mapping);
        if let Some(id) = mappings.max_by_key(|&id| most(id) - rows[id].bytes) {
            rows[id].bytes = most(id);
        }
        rows
    }
}

/// Raises rows in proportion, none above `most`, until they add up to `total`.
fn fill(rows: &mut [AreaRow], total: u64, most: impl Fn(usize) -> u64) {
    let room = Vec::from_iter((0..rows.len()).map(|id| most(id).saturating_sub(rows[id].bytes)));
    let all: u128 = room.iter().copied().map(u128::from).sum();
    let missing = all.min(total.saturating_sub(sum(&*rows)).into());
    for (row, room) in rows.iter_mut().zip(room) {
        row.bytes += (u128::from(room) * missing / all.max(1)) as u64;
    }
}

/// Whether memory that is still allocated, but not resident, is of just the size that is missing.
fn is_match(absent: u64, missing: u64) -> bool {
    absent.abs_diff(missing) <= missing / 8
}

/// By area, what was resident at a moment, and whether that is an estimate.
pub(super) fn resident_at(areas: &Areas, moment: &Resident) -> Option<(Vec<AreaRow>, bool)> {
    let (records, around) = (&areas.resident, Around::new(areas, moment.time_us)?);
    let (next, before, after) = (around.next, &around.before, &around.after);
    let (total, tolerance) = (moment.outside_bytes, moment.resident_bytes / TOLERANCE);
    let distance = |rows: &[AreaRow]| sum(rows).abs_diff(total);
    let is_measured = records[next].time_us == moment.time_us && !moment.estimated;
    if distance(after) <= tolerance {
        return Some((around.after, !is_measured));
    }
    // From the surest to the least sure, so that the parts stay within the whole.
    let mut rows = around.lasting();
    rows.iter_mut().for_each(|it| it.bytes = 0);
    let is_as_before = !is_measured && next > 0 && distance(before) <= tolerance;
    let likely = match moment.estimated {
        true => around.at_largest_release(areas),
        false if is_as_before => before.clone(),
        false => around.lasting(),
    };
    for most in [&around.lasting(), &likely, after] {
        fill(&mut rows, total, |id| most[id].bytes);
    }
    // What is missing must be in the areas that held more at some time in between. A call that was
    // under way meanwhile shows only in the record after that.
    let lasts = next..records.len().min(next + 2);
    // What an unmapped file had resident is known only from the system's cache, and may have been
    // nothing. So files come last.
    let turns = [false, true].map(|has_files| lasts.clone().map(move |last| (last, has_files)));
    for (last, has_files) in turns.into_iter().flatten() {
        if distance(&rows) <= tolerance {
            break;
        }
        let within = areas.outside_after(&records[next..=last]);
        fill(&mut rows, total, |id| match areas.list[id].kind {
            AreaKind::File if !has_files => before[id].bytes.max(within[id].bytes),
            _ => before[id].bytes.max(within[id].peak_bytes),
        });
    }
    // Pages that were given back with `madvise` leave their mapping behind.
    let missing = total.saturating_sub(sum(&rows));
    if missing > moment.resident_bytes / 8 {
        let until = areas
            .held
            .partition_point(|it| it.time_us <= moment.time_us);
        let held = areas.after(&areas.held[..until]);
        let most = Vec::from_iter((0..rows.len()).map(|id| {
            let has_fallen = before[id].bytes.saturating_sub(after[id].bytes) > tolerance;
            let lacks = |bytes: u64| is_match(bytes.saturating_sub(rows[id].bytes), missing);
            let is_owner = has_fallen || lacks(held[id].bytes) || lacks(held[id].peak_bytes);
            held[id].peak_bytes * u64::from(is_owner && areas.list[id].kind == AreaKind::Mapping)
        }));
        fill(&mut rows, total, |id| most[id]);
    }
    Some((rows, true))
}

/// Corrects the heap's part of an estimated peak by what is known of the mappings.
pub(super) fn reconcile(capture: &Capture, mut peak: Resident) -> Option<Resident> {
    let (areas, samples) = (capture.areas(), capture.samples());
    let index = samples.partition_point(|it| it.time_us < peak.time_us);
    let after = samples.get(index).filter(|_| peak.estimated)?;
    let before = Resident::of(&samples[..index].last().copied().unwrap_or_default());
    let gone = (peak.outside_bytes).saturating_sub(Resident::of(after).outside_bytes);
    let around = Around::new(areas, peak.time_us)?;
    if gone <= peak.resident_bytes / TOLERANCE {
        return None;
    }
    // What the heap gained came after the peak, as far as there was no room for it.
    let mut excess = sum(&around.at_largest_release(areas)).saturating_sub(peak.outside_bytes);
    for (part, earlier) in [
        (&mut peak.live_bytes, before.live_bytes),
        (&mut peak.kept_bytes, before.kept_bytes),
    ] {
        let later = excess.min(part.saturating_sub(earlier));
        (*part, excess) = (*part - later, excess - later);
        peak.outside_bytes += later;
    }
    // The program may have given back the pages of a block that is still live.
    let missing = (peak.outside_bytes).saturating_sub(sum(&resident_at(areas, &peak)?.0));
    let absent = after.live_bytes.saturating_sub(peak.live_bytes);
    if missing > peak.resident_bytes / 8 && is_match(absent, missing) {
        peak.live_bytes += absent.min(missing);
        peak.outside_bytes -= absent.min(missing);
    }
    Some(peak)
}
