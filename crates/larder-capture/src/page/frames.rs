//! Every frame's figures, so that the script can select, draw and add up any of them.

use serde::Serialize;

use crate::analysis::selection::{frames_with_windows, numbered};
use crate::{Capture, Frame};

/// Columns with an entry for each of the capture's frame records. One that is all zeros is empty.
#[derive(Serialize)]
pub(super) struct Frames {
    count: usize,
    /// How many records hold start-up.
    start_up: usize,
    merged: Vec<u64>,
    duration_us: Vec<u64>,
    allocations: Vec<u64>,
    bytes: Vec<u64>,
    /// How the most bytes that were live in it differ from those of the record before.
    highest_change: Vec<i64>,
    is_measured: Vec<u8>,
    heap_us: Vec<u64>,
    page_faults: Vec<u64>,
    page_fault_us: Vec<u64>,
}

/// Empty if it has only zeros.
fn column<T: Default + PartialEq>(figures: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut column = Vec::from_iter(figures);
    if column.iter().all(|it| *it == T::default()) {
        column = Vec::new();
    }
    column
}

/// Stores `now` in `last`, and gives the difference, which is shorter to write.
pub(super) fn change(last: &mut u64, now: u64) -> i64 {
    now.wrapping_sub(std::mem::replace(last, now)) as i64
}

impl Frames {
    pub(super) fn new(capture: &Capture) -> Self {
        // In frames whose windows were cut off, the sites would seem to do nothing.
        let end = frames_with_windows(capture).unwrap_or(u64::MAX);
        let whole = numbered(capture).take_while(|(numbers, _)| numbers.start < end);
        let frames = &capture.frames()[..whole.count()];
        let (mut end_us, mut highest) = (0, 0);
        let duration = |frame: &Frame| {
            let duration = frame.end_us.saturating_sub(end_us);
            end_us += duration;
            duration
        };
        let (mut windows, mut outside) = (capture.windows().iter().peekable(), 0u64);
        let mut charges = capture.charges_after(&[]);
        // It is drawn above the categories, so it has the charges that lie outside the heap too.
        let highest_change = |frame: &Frame| {
            while let Some(window) = windows.next_if(|it| it.end_us <= frame.end_us) {
                for row in &window.charges {
                    let was = std::mem::replace(&mut charges[row.id as usize], *row);
                    let [was, now] =
                        [was, *row].map(|it| it.charged_bytes.wrapping_sub(it.lent_bytes));
                    outside = outside.wrapping_sub(was).wrapping_add(now);
                }
            }
            let in_heap = frame.peak_bytes.max(frame.live_bytes);
            change(
                &mut highest,
                in_heap.saturating_add((outside as i64).max(0) as u64),
            )
        };
        Self {
            count: frames.len(),
            start_up: capture.start_up().len(),
            merged: column(frames.iter().map(|it| it.merged)),
            duration_us: column(frames.iter().map(duration)),
            allocations: column(frames.iter().map(|it| it.counts.allocations)),
            bytes: column(frames.iter().map(|it| it.counts.allocated_bytes)),
            highest_change: column(frames.iter().map(highest_change)),
            is_measured: column(frames.iter().map(|it| it.time.is_measured.into())),
            heap_us: column(frames.iter().map(|it| it.time.heap_us)),
            page_faults: column(frames.iter().map(|it| it.time.page_faults)),
            page_fault_us: column(frames.iter().map(|it| it.time.page_fault_us)),
        }
    }
}
