//! The frames of a capture as CSV.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::iter::Peekable;
use std::ops::Range;
use std::slice;

use super::Extent;
use crate::analysis::live;
use crate::analysis::selection::{frame_count, numbered};
use crate::{Analysis, Capture, Counts, Frame, Mark, Window};

const COLUMNS: [&str; 12] = [
    "frame",
    "kind",
    "frames",
    "end_ms",
    "duration_ms",
    "allocations",
    "frees",
    "allocated_bytes",
    "freed_bytes",
    "live_bytes",
    "marks",
    "category_frames",
];
/// A category's name follows each, and so never begins a cell.
const CATEGORY_COLUMNS: [&str; 3] = ["allocations", "allocated_bytes", "live_bytes"];
/// Further categories share one set of columns.
const CATEGORIES_WITH_COLUMNS: usize = 256;

/// A name that no spreadsheet takes for a formula or a number, on one line.
fn as_text(name: &str) -> String {
    let mut text = String::new();
    // Where the decimal sign is a comma, spreadsheets begin a new cell after a semicolon.
    let mut may_begin_cell = true;
    for character in name.chars() {
        if may_begin_cell && character != ' ' {
            may_begin_cell = false;
            if !character.is_alphabetic() {
                text.push('\'');
            }
        }
        may_begin_cell |= character == ';';
        match character.is_control() {
            true => text.extend(character.escape_default()),
            false => text.push(character),
        }
    }
    text
}

fn milliseconds(time_us: u64) -> String {
    format!("{}.{:03}", time_us / 1000, time_us % 1000)
}

/// What followed the last frame, so that the columns add up to the whole recording.
fn rest(capture: &Capture) -> Frame {
    let (mut all, mut framed) = (Counts::default(), Counts::default());
    let rows = capture.windows().iter().flat_map(|it| &it.categories);
    rows.for_each(|row| all.add(&row.counts));
    (capture.frames().iter()).for_each(|frame| framed.add(&frame.counts));
    Frame {
        end_us: capture.totals().time_us,
        counts: Counts::new(
            all.allocations.saturating_sub(framed.allocations),
            all.frees.saturating_sub(framed.frees),
            all.allocated_bytes.saturating_sub(framed.allocated_bytes),
            all.freed_bytes.saturating_sub(framed.freed_bytes),
        ),
        live_bytes: capture.totals().counts.live_bytes(),
        ..Frame::default()
    }
}

/// Goes through the frames in order, with the windows and marks that fall in them.
struct Walk<'a> {
    windows: Peekable<slice::Iter<'a, Window>>,
    marks: Peekable<slice::Iter<'a, Mark>>,
    /// By id, the place of a used category's columns, and its live bytes.
    places: Vec<Option<usize>>,
    by_id: Vec<u64>,
    /// By place.
    live_bytes: Vec<u64>,
    /// The first frame that no row's category columns have covered yet.
    uncovered: u64,
    start_us: u64,
}

impl Walk<'_> {
    /// A merged window's sums stand in its last frame, and the cells of its other frames are empty.
    fn category_cells(&mut self, end: u64) -> Vec<String> {
        let (mut sums, mut has_ended) = (vec![Counts::default(); self.live_bytes.len()], false);
        while let Some(window) = self.windows.next_if(|it| it.frames.end <= end) {
            has_ended = true;
            for row in &window.categories {
                let was = std::mem::replace(&mut self.by_id[row.id as usize], row.live_bytes);
                if let Some(place) = self.places[row.id as usize] {
                    let live = &mut self.live_bytes[place];
                    *live = live.wrapping_sub(was).wrapping_add(row.live_bytes);
                    sums[place].add(&row.counts);
                }
            }
        }
        if !has_ended && self.windows.peek().is_some_and(|it| it.frames.start < end) {
            return vec![String::new(); 1 + CATEGORY_COLUMNS.len() * sums.len()];
        }
        let covered = end - std::mem::replace(&mut self.uncovered, end);
        let figures = (sums.iter().zip(&self.live_bytes))
            .flat_map(|(sum, &live)| [sum.allocations, sum.allocated_bytes, live]);
        Vec::from_iter(
            [covered]
                .into_iter()
                .chain(figures)
                .map(|it| it.to_string()),
        )
    }

    fn row(&mut self, numbers: &Range<u64>, kind: &str, frame: &Frame) -> Vec<String> {
        let start_us = std::mem::replace(&mut self.start_us, frame.end_us);
        let marks = std::iter::from_fn(|| self.marks.next_if(|it| it.frame < numbers.end));
        let marks = Vec::from_iter(marks.map(|it| it.name.as_str())).join(" | ");
        let mut cells = vec![
            numbers.start.to_string(),
            kind.to_owned(),
            frame.weight().to_string(),
            milliseconds(frame.end_us),
            milliseconds(frame.end_us.saturating_sub(start_us)),
            frame.counts.allocations.to_string(),
            frame.counts.frees.to_string(),
            frame.counts.allocated_bytes.to_string(),
            frame.counts.freed_bytes.to_string(),
            frame.live_bytes.to_string(),
            as_text(&marks),
        ];
        cells.extend(self.category_cells(numbers.end));
        cells
    }
}

/// Keeps the kind of an I/O error, by which callers know a closed pipe.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => io::Error::other(error),
    }
}

pub(super) fn write(analysis: &Analysis, extent: Extent, out: impl Write) -> io::Result<()> {
    let (capture, categories) = (analysis.capture, analysis.capture.categories());
    let is_used = |&id: &usize| categories[id].counts != Counts::default();
    let mut used = Vec::from_iter((0..categories.len()).filter(is_used));
    used.sort_by_key(|&id| Reverse(categories[id].peak_bytes));
    let own = used.len().min(CATEGORIES_WITH_COLUMNS);
    used[..own].sort_unstable();
    let mut names = Vec::from_iter(used[..own].iter().map(|&id| &*categories[id].name));
    names.extend((used.len() > own).then_some("(other categories)"));
    let at_start = live::categories_before(capture, 0);
    let by_id = Vec::from_iter(at_start.iter().map(Counts::live_bytes));
    let (mut places, mut live_bytes) = (vec![None; by_id.len()], vec![0u64; names.len()]);
    for (rank, id) in used.into_iter().enumerate() {
        let place = *places[id].insert(rank.min(own));
        live_bytes[place] = live_bytes[place].wrapping_add(by_id[id]);
    }
    let mut walk = Walk {
        windows: capture.windows().iter().peekable(),
        marks: capture.marks().iter().peekable(),
        places,
        by_id,
        live_bytes,
        uncovered: 0,
        start_us: 0,
    };
    let mut out = csv::Writer::from_writer(out);
    let named = names
        .iter()
        .flat_map(|name| CATEGORY_COLUMNS.map(|column| as_text(&format!("{column}: {name}"))));
    let header = COLUMNS.map(str::to_owned).into_iter().chain(named);
    out.write_record(header).map_err(io_error)?;

    for (numbers, frame) in numbered(capture) {
        let kind = if frame.is_slice { "slice" } else { "frame" };
        let row = walk.row(&numbers, kind, frame);
        if extent == Extent::Whole || analysis.selection.overlap(&numbers) > 0 {
            out.write_record(row).map_err(io_error)?;
        }
    }
    if extent == Extent::Whole {
        let count = frame_count(capture.frames());
        let row = walk.row(&(count..count.saturating_add(1)), "rest", &rest(capture));
        out.write_record(row).map_err(io_error)?;
    }
    out.flush()
}
