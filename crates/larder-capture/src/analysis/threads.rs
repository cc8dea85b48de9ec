//! Adds up the records of threads by name.

use std::collections::BTreeMap;

use super::Analysis;
use crate::{Capture, ThreadFrames, Window};

const UNNAMED: &str = "(unnamed)";

/// The distinct names of a capture's threads.
pub(crate) struct Names<'a> {
    /// In alphabetical order.
    pub(crate) all: Vec<&'a str>,
    /// By a record's id, its name's place in `all`.
    pub(crate) places: Vec<usize>,
}

impl<'a> Names<'a> {
    pub(crate) fn of(capture: &'a Capture) -> Self {
        let names = capture.named_threads().iter().map(|it| match &*it.name {
            "" => UNNAMED,
            name => name,
        });
        let mut all = Vec::from_iter(names.clone());
        all.sort_unstable();
        all.dedup();
        let places = names.map(|name| all.partition_point(|&it| it < name));
        Self {
            places: places.collect(),
            all,
        }
    }
}

/// By name, what the threads allocate in the selected frames.
pub(crate) fn in_frames(analysis: &Analysis, names: &Names) -> Vec<ThreadFrames> {
    let (selection, mut all) = (
        &analysis.selection,
        vec![ThreadFrames::default(); names.all.len()],
    );
    let mut counted_until = vec![0; all.len()];
    // A frame has several windows if it has a mark in it, or if the file was written to meanwhile.
    let same_frames = |a: &Window, b: &Window| a.frames == b.frames;
    for windows in analysis.capture.windows().chunk_by(same_frames) {
        let (frames, count) = (&windows[0].frames, windows[0].frame_count());
        let selected = selection.overlap(frames);
        let mut sums = BTreeMap::<usize, crate::ThreadRow>::new();
        for row in (windows.iter().flat_map(|it| &it.threads)).filter(|_| selected > 0) {
            let place = names.places[row.id as usize];
            sums.entry(place).or_default().add(row);
        }
        for (place, sum) in sums.into_iter().filter(|(_, it)| it.allocations > 0) {
            let (thread, share) = (&mut all[place], selected as f64 / count as f64);
            thread.allocations_per_frame += sum.allocations as f64 * share;
            thread.bytes_per_frame += sum.allocated_bytes as f64 * share;
            thread.merged |= count > 1;
            let until = &mut counted_until[place];
            let uncounted = selection.overlap(&(frames.start.max(*until)..frames.end));
            let allocating = uncounted.min(sum.allocations);
            thread.allocating_frames = thread.allocating_frames.saturating_add(allocating);
            if allocating == uncounted {
                *until = frames.end.max(*until);
            }
            if selected == count && sum.allocations.div_ceil(count) > thread.worst_allocations {
                thread.worst_allocations = sum.allocations.div_ceil(count);
                thread.worst_frame = Some(frames.start);
            }
        }
    }
    let frames = selection.frame_count();
    for thread in &mut all {
        thread.allocations_per_frame /= frames.max(1) as f64;
        thread.bytes_per_frame /= frames.max(1) as f64;
        thread.allocating_frames = thread.allocating_frames.min(frames);
    }
    all
}
