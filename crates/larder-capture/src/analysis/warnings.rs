//! What limits the trust in a capture's figures.

use super::Analysis;
use super::selection::frames_with_windows;
use crate::units::Size;
use crate::{Address, Capture};

/// A peak's error is told if it is above this fraction of it, and above that of a few threads.
const NOTABLE_ERROR: u64 = 16;
const USUAL_ERROR: u64 = 256 << 10;
/// How the warning of an incomplete capture begins.
pub(crate) const TRUNCATED: &str = "the capture is truncated";

impl Analysis<'_> {
    /// What a reader must know to judge the figures.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.warnings_of_process();
        let children = self.capture.process().map_or(&[][..], |it| &it.children);
        if let Some(first) = children.first() {
            warnings.push(format!(
                "these figures are of one process; {} more left captures beside this one, each with \
                 its process ID, such as {first}, in the file's name",
                children.len()
            ));
        }
        warnings
    }

    pub(crate) fn warnings_of_process(&self) -> Vec<String> {
        let (capture, mut warnings) = (self.capture, Vec::new());
        if !capture.is_complete() {
            warnings.push(format!(
                "{TRUNCATED} after {:.1} s: the program crashed, was killed or still \
             runs, or the file was cut short",
                capture.totals().time_us as f64 / 1e6
            ));
        }
        if let Some(frames) = frames_with_windows(capture) {
            warnings.push(format!(
                "the file lacks what categories and sites did after the first {frames} frames, so \
                 the selection ends there"
            ));
        }
        let (peak, error) = (
            capture.totals().peak_bytes,
            capture.threads(None).peak_error,
        );
        if error > (peak / NOTABLE_ERROR).max(USUAL_ERROR) {
            warnings.push(format!(
                "the peak may be off by {}, as so many threads and categories were busy; at level \
                 `full` it is exact",
                Size(error)
            ));
        }
        if capture.level() == "off" {
            warnings.push(match capture.totals().counts.allocations {
                0 if !capture.is_complete() => "the capture ends before its first figures".into(),
                0 => "tracking was off: the totals are zero because nothing was counted".into(),
                _ => {
                    "tracking was off at the end: blocks allocated meanwhile are not counted".into()
                }
            });
        } else if capture.is_interrupted() {
            warnings.push(
                "tracking was off for a while: blocks allocated meanwhile are not counted".into(),
            );
        }
        let untracked = capture.totals().untracked;
        if untracked > 0 {
            warnings.push(format!(
                "{untracked} events are untracked: they could not be recorded in full"
            ));
        }
        if let Some(overflow) = capture.overflow() {
            warnings.push(format!(
                "some names of categories were too many or too long, so up to {} count under \
                 (overflow), and are missing from the categories that they would lie in",
                Size(overflow.peak_bytes)
            ));
        }
        if capture.is_estimated() {
            warnings.push("the figures of sites are estimates from samples".into());
        }
        if is_bevy_without_lines(capture) {
            warnings.push(
                "the game has no line numbers, so only the categories in brackets name its \
                 systems; set `debug = \"limited\"` under `[profile.release]` in its Cargo.toml"
                    .into(),
            );
        }
        for (count, what) in [
            (capture.dropped().marks, "marks"),
            (capture.dropped().pools, "pools"),
        ] {
            if count > 0 {
                warnings.push(format!("{count} {what} were left out at the capture's cap"));
            }
        }
        if capture.frames().iter().any(|frame| frame.merged > 0) {
            warnings.push("the oldest frames were merged, and count with their means".into());
        }
        if (self.selection.windows(capture)).any(|(_, share)| share < 1.0) {
            warnings.push(
                "the selection cuts through merged frames, whose sites count in proportion".into(),
            );
        }
        warnings
    }
}

/// Systems are inlined into one function of Bevy's, so without lines all have the same name.
fn is_bevy_without_lines(capture: &Capture) -> bool {
    let addresses = || capture.sites().addresses().iter().copied();
    let is_system = |address: &Address| {
        let mut functions = (capture.locations(*address).iter()).flat_map(|it| &it.function);
        functions.any(|name| name.contains("bevy_ecs::system::function_system::"))
    };
    addresses().find(is_system).is_some_and(|system| {
        let in_game = addresses().filter(|it| it.module == system.module);
        (in_game.flat_map(|it| capture.locations(it))).all(|it| it.line.is_none())
    })
}
