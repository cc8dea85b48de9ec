//! The frames that a user has asked about.

use std::fmt;
use std::ops::Range;

use super::instant::seconds;
use super::suggest;
use crate::{Capture, Counts, Frame, Mark, Window};

/// Why two points select nothing, or a text names no moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SelectionError {
    /// No mark has the name.
    #[non_exhaustive]
    NoSuchMark {
        /// The name as it was given.
        name: String,
        /// The most similar one in the capture.
        nearest: Option<String>,
    },
    /// The capture ends before the frame.
    #[non_exhaustive]
    NoSuchFrame {
        /// The number as it was given.
        frame: u64,
        /// How many frames and time slices there are.
        frames: u64,
    },
    /// Nothing lies between the points.
    Empty,
    /// The name has a number after `#`, and not so many marks fit it.
    #[non_exhaustive]
    TooFewMarks {
        /// The name without the number.
        name: String,
        /// How many it fits.
        count: usize,
    },
    /// The capture ends before the time.
    #[non_exhaustive]
    NoSuchTime {
        /// The time as it was given.
        time_us: u64,
        /// How long the capture is.
        duration_us: u64,
    },
    /// The capture does not say what was live at its peak.
    NoPeak,
}

impl fmt::Display for SelectionError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoSuchMark { name, nearest } => {
                write!(f, "the capture has no mark {name:?}")?;
                (nearest.iter()).try_for_each(|it| write!(f, "; did you mean {it:?}?"))
            }
            Self::NoSuchFrame { frame, frames } => write!(
                f,
                "there is no frame {frame}: the capture has {frames}, numbered from 0"
            ),
            Self::Empty => f.write_str("no whole frame lies between the two points"),
            Self::TooFewMarks { name, count } => {
                write!(f, "the marks {name:?} are numbered from #1 to #{count}")
            }
            Self::NoSuchTime {
                time_us,
                duration_us,
            } => write!(
                f,
                "the capture ends at {}, before {}",
                seconds(*duration_us),
                seconds(*time_us)
            ),
            Self::NoPeak => f.write_str(
                "the capture does not say what was live at its peak: it is from an earlier version, \
                 or was cut off early",
            ),
        }
    }
}

impl std::error::Error for SelectionError {}

/// What a user's text names.
pub(super) enum Point<'a> {
    Frame(u64),
    /// At least one, oldest first.
    Marks(Vec<&'a Mark>),
}

pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(rest) = name.strip_prefix(parts.next().unwrap_or_default()) else {
        return false;
    };
    let Some(end) = parts.next_back() else {
        return rest.is_empty();
    };
    (parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some_and(|rest| rest.ends_with(end))
}

impl<'a> Point<'a> {
    pub(super) fn find(capture: &'a Capture, text: &str) -> Result<Self, SelectionError> {
        if let Ok(frame) = text.trim().parse() {
            let frames = frame_count(capture.frames());
            return match frame < frames {
                true => Ok(Self::Frame(frame)),
                false => Err(SelectionError::NoSuchFrame { frame, frames }),
            };
        }
        let named = |pattern: &str| -> Vec<_> {
            let marks = capture.marks().iter();
            marks.filter(|mark| matches(pattern, &mark.name)).collect()
        };
        let numbered = || {
            let (pattern, number) = text.rsplit_once('#')?;
            let (index, marks) = (
                number.parse::<usize>().ok()?.wrapping_sub(1),
                named(pattern),
            );
            let too_few = || SelectionError::TooFewMarks {
                name: pattern.to_owned(),
                count: marks.len(),
            };
            (!marks.is_empty()).then(|| marks.get(index).map(|&it| vec![it]).ok_or_else(too_few))
        };
        let found = Some(named(text)).filter(|marks| !marks.is_empty());
        let found = found.map(Ok).or_else(numbered).unwrap_or_else(|| {
            let names = capture.marks().iter().map(|mark| mark.name.as_str());
            Err(SelectionError::NoSuchMark {
                name: text.to_owned(),
                nearest: suggest::nearest(text, names).map(str::to_owned),
            })
        });
        found.map(Self::Marks)
    }

    /// The numbers that a frame's own, or those of the marks' frames, stand for.
    fn numbers(&self, of_frame: fn(u64) -> u64, of_mark: fn(u64) -> u64) -> Vec<u64> {
        let mut numbers = match self {
            Self::Frame(frame) => vec![of_frame(*frame)],
            Self::Marks(marks) => marks.iter().map(|mark| of_mark(mark.frame)).collect(),
        };
        numbers.sort_unstable();
        numbers
    }
}

/// How many frames these records stand for.
pub(crate) fn frame_count<'a>(frames: impl IntoIterator<Item = &'a Frame>) -> u64 {
    (frames.into_iter().map(Frame::weight)).fold(0, u64::saturating_add)
}

/// Each record, with the numbers of its frames.
pub(crate) fn numbered(capture: &Capture) -> impl Iterator<Item = (Range<u64>, &Frame)> {
    capture.frames().iter().scan(0u64, |next, frame| {
        let start = *next;
        *next = start.saturating_add(frame.weight());
        Some((start..*next, frame))
    })
}

/// When the frames before this number had ended.
pub(crate) fn start_of(capture: &Capture, number: u64) -> u64 {
    let before = numbered(capture).take_while(|(numbers, _)| numbers.end <= number);
    before.last().map_or(0, |(_, frame)| frame.end_us)
}

/// How many frames have their windows, if the file was cut between some frames and theirs.
pub(crate) fn frames_with_windows(capture: &Capture) -> Option<u64> {
    if capture.is_complete() {
        return None;
    }
    let calls = |it: &Counts| u128::from(it.allocations) + u128::from(it.frees);
    let rows = capture.windows().iter().flat_map(|it| &it.categories);
    let mut left: u128 = rows.map(|row| calls(&row.counts)).sum();
    let mut is_beyond = |frame: &Frame| {
        left.checked_sub(calls(&frame.counts))
            .map(|it| left = it)
            .is_none()
    };
    numbered(capture).find_map(|(numbers, frame)| is_beyond(frame).then_some(numbers.start))
}

/// Rising, separate ranges of frame numbers, none empty.
#[derive(Clone, Debug)]
pub(crate) struct Selection {
    ranges: Vec<Range<u64>>,
    /// How many frames are selected before each range, and last of all how many in total.
    before: Vec<u64>,
}

impl Selection {
    pub(super) fn steady(capture: &Capture) -> Self {
        let all = frame_count(capture.start_up())..frame_count(capture.frames());
        Self::of(Vec::from_iter(Some(all).filter(|all| !all.is_empty())))
    }

    pub(crate) fn between(
        capture: &Capture,
        from: Option<&str>,
        to: Option<&str>,
    ) -> Result<Self, SelectionError> {
        if from.or(to).is_none() {
            return Ok(Self::steady(capture));
        }
        let (same, next) = (|number| number, |number: u64| number.saturating_add(1));
        let count = frame_count(capture.frames());
        let starts = match from {
            Some(text) => Point::find(capture, text)?.numbers(same, next),
            None => vec![frame_count(capture.start_up())],
        };
        let (ends, is_repeated) = match to.map(|text| Point::find(capture, text)).transpose()? {
            Some(point) => (
                point.numbers(next, same),
                matches!(point, Point::Marks(it) if it.len() > 1),
            ),
            None => (vec![count], false),
        };
        let mut ranges: Vec<Range<u64>> = Vec::new();
        for &start in &starts {
            // The last level of a game is ended by no further loading.
            let open_end = (is_repeated && start > starts[0]).then_some(count);
            let end = ends.get(ends.partition_point(|&end| end < start)).copied();
            let end = end.or(open_end).unwrap_or(0).min(count);
            match ranges.last_mut() {
                Some(last) if start <= last.end => last.end = last.end.max(end),
                _ if start < end => ranges.push(start..end),
                _ => {}
            }
        }
        match ranges.is_empty() {
            true => Err(SelectionError::Empty),
            false => Ok(Self::of(ranges)),
        }
    }

    /// Without the frames whose windows were cut off, in which sites would seem to do nothing.
    pub(super) fn with_windows(&self, capture: &Capture) -> Self {
        let end = frames_with_windows(capture).unwrap_or(u64::MAX);
        let ranges = self.ranges.iter().map(|it| it.start..it.end.min(end));
        Self::of(ranges.filter(|it| !it.is_empty()).collect())
    }

    /// Of ranges that rise and are not empty.
    pub(crate) fn of(ranges: Vec<Range<u64>>) -> Self {
        let (mut before, mut sum) = (vec![0u64], 0u64);
        for range in &ranges {
            sum += range.end - range.start;
            before.push(sum);
        }
        Self { ranges, before }
    }

    pub(crate) fn ranges(&self) -> &[Range<u64>] {
        &self.ranges
    }

    pub(crate) fn frame_count(&self) -> u64 {
        self.before[self.ranges.len()]
    }

    fn count_before(&self, frame: u64) -> u64 {
        let index = self.ranges.partition_point(|range| range.end <= frame);
        let next = self.ranges.get(index);
        self.before[index] + next.map_or(0, |range| frame.saturating_sub(range.start))
    }

    /// How many of these frames are selected.
    pub(crate) fn overlap(&self, frames: &Range<u64>) -> u64 {
        (self.count_before(frames.end)).saturating_sub(self.count_before(frames.start))
    }

    /// The windows that it touches, each with the share of its frames that are selected.
    pub(crate) fn windows<'a>(
        &'a self,
        capture: &'a Capture,
    ) -> impl Iterator<Item = (&'a Window, f64)> {
        capture.windows().iter().filter_map(|window| {
            let selected = self.overlap(&window.frames);
            (selected > 0).then(|| (window, selected as f64 / window.frame_count() as f64))
        })
    }
}
