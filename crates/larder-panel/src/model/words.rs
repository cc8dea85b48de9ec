//! Rates and changes as people read them.

use std::time::Duration;

use larder_capture::units::{Count, Size};

/// What lies between two readings. A program that marks no frames has its rates in seconds.
#[derive(Clone, Copy, Default)]
pub(crate) struct Interval {
    pub(crate) frames: Option<u64>,
    pub(crate) time: Duration,
}

impl Interval {
    /// Takes the number of frames that had been marked at each end.
    pub(crate) fn new(frames_before: u64, frames_after: u64, time: Duration) -> Self {
        let frames = (frames_after > 0).then(|| frames_after.saturating_sub(frames_before));
        Self { frames, time }
    }

    pub(crate) fn unit(self) -> &'static str {
        self.frames.map_or("second", |_| "frame")
    }

    /// `None` if the game stood still.
    pub(crate) fn rate(self, count: u64) -> Option<f64> {
        let length = self.frames.map_or(self.time.as_secs_f64(), |it| it as f64);
        (length > 0.0).then(|| count as f64 / length)
    }

    pub(crate) fn length(self) -> String {
        match self.frames {
            Some(frames) => format!("{}, {}", time(self.time), plural(frames, "frame")),
            None => time(self.time),
        }
    }
}

pub(crate) fn plural(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        Count(count),
        if count == 1 { "" } else { "s" }
    )
}

pub(crate) fn time(time: Duration) -> String {
    match time.as_secs_f64().round() as u64 {
        ..2 => format!("{:.1} s", time.as_secs_f64()),
        seconds @ ..120 => format!("{seconds} s"),
        seconds => format!("{} min", (seconds + 30) / 60),
    }
}

/// Only a true zero is shown as one.
pub(crate) fn rate(rate: Option<f64>) -> String {
    match rate {
        None => "-".into(),
        Some(0.0) => "0".into(),
        Some(..0.1) => "<0.1".into(),
        Some(rate @ ..9.95) => format!("{rate:.1}"),
        Some(rate) => Count(rate.round() as u64).to_string(),
    }
}

fn sign(before: u64, after: u64) -> &'static str {
    match after.cmp(&before) {
        std::cmp::Ordering::Less => "-",
        std::cmp::Ordering::Equal => "",
        std::cmp::Ordering::Greater => "+",
    }
}

pub(crate) fn size_change(before: u64, after: u64) -> String {
    format!("{}{}", sign(before, after), Size(before.abs_diff(after)))
}

pub(crate) fn count_change(before: u64, after: u64) -> String {
    format!("{}{}", sign(before, after), Count(before.abs_diff(after)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_allocation_is_not_rounded_away() {
        let shown = [None, Some(0.0), Some(0.01), Some(2.5), Some(1234.4)].map(rate);
        assert_eq!(shown, ["-", "0", "<0.1", "2.5", "1,234"]);
    }

    #[test]
    fn rates_are_by_the_second_only_if_no_frame_was_ever_marked() {
        let rate = |before, after| Interval::new(before, after, Duration::from_secs(2)).rate(10);
        assert_eq!(
            [rate(0, 0), rate(3, 8), rate(8, 8)],
            [Some(5.0), Some(2.0), None]
        );
    }
}
