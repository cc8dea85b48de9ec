//! Finds the moment that a user's text names, and what each site and category held then.

use super::frames;
use super::live::{self, Live};
use super::selection::{self, Point, SelectionError};
use crate::units::{Count, Size};
use crate::{Capture, Mark, MomentKind};

/// A moment, before its sites are gathered into rows.
pub(super) struct Instant {
    pub(super) kind: MomentKind,
    pub(super) description: String,
    pub(super) live: Live,
    /// Why the figures are not quite those of the moment that was asked for.
    pub(super) notes: Vec<String>,
}

pub(super) fn seconds(time_us: u64) -> String {
    format!("{:.3} s", time_us as f64 / 1e6)
}

fn unit(capture: &Capture) -> &'static str {
    frames::count(capture).1.unit()
}

/// A number with `s`, `ms` or `min` after it.
fn parse_time(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(|it: char| it.is_ascii_alphabetic())?);
    let scale = match unit {
        "ms" => 1e3,
        "s" => 1e6,
        "min" => 6e7,
        _ => return None,
    };
    let number = number.trim().parse::<f64>().ok().filter(|it| *it >= 0.0)?;
    Some((number * scale).round() as u64)
}

impl Instant {
    pub(super) fn find(capture: &Capture, text: &str) -> Result<Self, SelectionError> {
        match text.trim() {
            "peak" => return Self::peak(capture).ok_or(SelectionError::NoPeak),
            "end" => return Ok(Self::end(capture)),
            _ => {}
        }
        match (Point::find(capture, text), parse_time(text.trim())) {
            (Ok(Point::Frame(number)), _) => Ok(Self::frame(capture, number)),
            (Ok(Point::Marks(marks)), _) => {
                let mut this = Self::mark(capture, marks[marks.len() - 1]);
                if let count @ 2.. = marks.len() {
                    this.notes.push(format!(
                        "The name fits {count} marks, and this is the last. The first is \"{text}#1\"."
                    ));
                }
                Ok(this)
            }
            (Err(_), Some(time_us)) => Self::time(capture, time_us),
            (Err(error), None) => Err(error),
        }
    }

    pub(super) fn peak(capture: &Capture) -> Option<Self> {
        let (live, peak) = (live::at_peak(capture)?, capture.at_peak().peak.as_ref()?);
        let place = match (live.frame, live.time_us) {
            (Some(frame), Some(time_us)) => {
                let (unit, time) = (unit(capture), seconds(time_us));
                match peak.frames.end.saturating_sub(peak.frames.start) {
                    _ if frame >= selection::frame_count(capture.frames()) => {
                        format!(", after the last {unit}")
                    }
                    ..=1 => format!(", in {unit} {frame}, by {time}"),
                    count => format!(", in the {count} {unit}s up to {frame}, by {time}"),
                }
            }
            _ if capture.windows().is_empty() => String::new(),
            _ => ", before the recording began".into(),
        };
        let highest = capture.totals().peak_bytes;
        let mut notes = Vec::new();
        if highest > live.bytes {
            let highest = Size(highest);
            notes.push(format!(
                "The capture is cut off before the rows of a higher peak, of {highest}."
            ));
        } else if peak.is_rising {
            notes.push("Memory was still rising as these rows were written.".into());
        }
        Some(Self {
            kind: MomentKind::Peak,
            description: format!("the peak{place}"),
            live,
            notes,
        })
    }

    fn end(capture: &Capture) -> Self {
        Self {
            kind: MomentKind::End,
            description: "the end".into(),
            live: Live::at_end(capture),
            notes: Vec::new(),
        }
    }

    fn frame(capture: &Capture, number: u64) -> Self {
        let unit = unit(capture);
        let record = selection::numbered(capture).find(|(numbers, _)| numbers.contains(&number));
        let (end, end_us) = record.map_or((0, 0), |(numbers, it)| (numbers.end, it.end_us));
        let description = format!("the end of {unit} {number}");
        let mut this = Self::near(capture, MomentKind::Frame, description, end_us, MERGED);
        if this.notes.is_empty() && end - 1 != number {
            this.notes.push(this.instead(capture, MERGED));
        }
        if this.notes.is_empty() {
            this.live.frame = Some(number);
        }
        this
    }

    fn mark(capture: &Capture, mark: &Mark) -> Self {
        let namesakes = || capture.marks().iter().filter(|it| it.name == mark.name);
        let place = namesakes().position(|it| std::ptr::eq(it, mark));
        let which = match (place, namesakes().count()) {
            (Some(place), count @ 2..) => format!(" ({} of {})", place + 1, Count(count as u64)),
            _ => String::new(),
        };
        let (name, unit, frame) = (&mark.name, unit(capture), mark.frame);
        let description = format!("the mark \"{name}\"{which}, in {unit} {frame}");
        let mut this = Self::near(capture, MomentKind::Mark, description, mark.time_us, MERGED);
        if this.notes.is_empty() {
            this.live.frame = Some(frame);
        }
        this
    }

    fn time(capture: &Capture, time_us: u64) -> Result<Self, SelectionError> {
        let duration_us = capture.totals().time_us;
        if time_us > duration_us {
            return Err(SelectionError::NoSuchTime {
                time_us,
                duration_us,
            });
        }
        let why = "No figures were kept at that time";
        let description = seconds(time_us);
        Ok(
            match capture.frames().is_empty() && capture.windows().is_empty() {
                true => Self::end(capture),
                false => Self::near(capture, MomentKind::Time, description, time_us, why),
            },
        )
    }

    /// At this time if no window spans it, and otherwise at that window's nearer end.
    fn near(
        capture: &Capture,
        kind: MomentKind,
        description: String,
        time_us: u64,
        why: &'static str,
    ) -> Self {
        let windows = capture.windows();
        let ended = windows.partition_point(|window| window.end_us <= time_us);
        let (count, shown_us, why) = match windows.get(ended) {
            Some(next) if next.start_us >= time_us => (ended, time_us, why),
            Some(next) if time_us - next.start_us < next.end_us.saturating_sub(time_us) => {
                (ended, next.start_us, why)
            }
            Some(next) => (ended + 1, next.end_us, why),
            None => match selection::frames_with_windows(capture) {
                Some(_) => (ended, windows.last().map_or(0, |it| it.end_us), CUT),
                None => (ended, time_us, why),
            },
        };
        let mut this = Self {
            kind,
            description,
            live: Live::after(capture, count, shown_us),
            notes: Vec::new(),
        };
        if shown_us != time_us {
            this.notes.push(this.instead(capture, why));
        }
        this
    }

    fn instead(&self, capture: &Capture, why: &str) -> String {
        let time = seconds(self.live.time_us.unwrap_or(0));
        let (unit, frame) = (unit(capture), self.live.frame.unwrap_or(0));
        format!("{why}, so these are the nearest: those of {time}, in {unit} {frame}.")
    }
}

const MERGED: &str = "This part of the capture was merged to keep it small";
const CUT: &str = "The capture is cut off before the figures of that moment";
