//! Writes a first budget from a capture.

use std::collections::BTreeSet;

use toml_writer::{ToTomlKey, ToTomlValue, TomlStringBuilder};

use super::{Budget, BudgetError, Measure, check, evidence};
use crate::units::{Count, Size};
use crate::{Analysis, Capture};

/// Peaks are only this exact with two threads at work, so a small one gets as much headroom.
const LEAST_PEAK_HEADROOM: u64 = 64 << 10;
/// TOML's integers are signed.
const LARGEST_INTEGER: u64 = i64::MAX as u64;

fn count_text(count: u64) -> String {
    match count {
        ..=LARGEST_INTEGER => count.to_string(),
        _ => format!("\"{count}\""),
    }
}

/// Rounded up to a whole number of the largest unit that adds no more than a sixteenth.
fn size_text(bytes: u64) -> String {
    let units = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    let fits = |&(_, unit): &(&str, u64)| {
        let rounded = bytes.checked_next_multiple_of(unit);
        bytes > 0 && rounded.is_some_and(|rounded| rounded - bytes <= bytes / 16)
    };
    match units.into_iter().find(fits) {
        Some((name, unit)) => format!("\"{} {name}\"", bytes.div_ceil(unit)),
        None => count_text(bytes),
    }
}

struct Draft<'a> {
    analysis: Analysis<'a>,
    headroom_percent: u32,
    lines: Vec<String>,
}

impl Draft<'_> {
    fn line(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    fn with_headroom(&self, measure: Measure, measured: u64) -> u64 {
        let headroom = (u128::from(measured) * u128::from(self.headroom_percent)).div_ceil(100);
        let raised = measured.saturating_add(headroom.try_into().unwrap_or(u64::MAX));
        match measure {
            Measure::PeakBytes | Measure::CategoryBytes if headroom > 0 => {
                raised.max(measured.saturating_add(LEAST_PEAK_HEADROOM))
            }
            Measure::GrowthBytes => {
                raised.max(evidence::least_visible_growth(self.analysis.capture))
            }
            _ => raised,
        }
    }

    /// Sets a limit, or says why the capture cannot vouch for one.
    fn limit(&mut self, key: &str, measure: Measure, category: Option<&str>) {
        let analysis = &self.analysis;
        let measured = match measure {
            Measure::FrameAllocations | Measure::FrameBytes => {
                evidence::worst_possible(analysis, measure)
            }
            _ => check::measure(analysis, measure, category),
        };
        let (key, most) = (key.to_toml_key(), self.with_headroom(measure, measured));
        let (most_text, measured_text) = match measure.is_bytes() {
            true => (size_text(most), Size(measured).to_string()),
            false => (count_text(most), Count(measured).to_string()),
        };
        match evidence::lack(analysis, measure).or_else(|| evidence::doubt(analysis, measure, most))
        {
            Some(reason) => self.line(format!("# {key} is not set, as {reason}.")),
            None => {
                let setting = format!("{key} = {most_text}");
                self.line(format!("{setting:<32} # measured: {measured_text}"));
            }
        }
    }

    fn top(&mut self) {
        self.line("# Limits for `larder check`: one capture's figures,");
        self.line(format!("# with {}% of headroom.", self.headroom_percent));
        if !self.analysis.capture.is_complete() {
            self.line("\n# That capture was truncated. Unless the program is killed on purpose,");
            self.line("# remove this, so that a run which crashes cannot pass.");
            self.line("allow_truncated = true");
        }
        self.line("\n# The most bytes live at once, over the whole run.");
        self.limit("peak_bytes", Measure::PeakBytes, None);
        self.line("\n# Memory that keeps rising over the frames below. `larder report` lists it.");
        self.limit("growth_bytes", Measure::GrowthBytes, None);
    }

    fn frames(&mut self, from: Option<&str>, to: Option<&str>) {
        self.line("\n[frames]");
        self.line("# Marks or frame numbers. Without them, all frames after start-up count.");
        for (key, point, example) in [("from", from, "level * loaded"), ("to", to, "loading *")] {
            self.line(match point {
                Some(point) => {
                    let quoted = TomlStringBuilder::new(point).as_basic();
                    format!("{key} = {}", quoted.to_toml_value())
                }
                None => format!("# {key} = \"{example}\""),
            });
        }
        if let Some(reason) = evidence::lack(&self.analysis, Measure::FrameAllocations) {
            return self.line(format!("# No limit is set on frames, as {reason}."));
        }
        let count = self.analysis.selection.frame_count();
        self.line("# A run that ends early proves nothing.");
        let setting = format!("at_least = {}", count_text(count.div_ceil(2)));
        self.line(format!("{setting:<32} # measured: {}", Count(count)));
        self.line("# What the worst frame allocates.");
        self.limit("allocations", Measure::FrameAllocations, None);
        self.limit("bytes", Measure::FrameBytes, None);
        self.line("# What a usual frame allocates.");
        self.limit("median_allocations", Measure::MedianAllocations, None);
    }

    fn categories(&mut self) {
        self.line("\n# The most bytes live at once in each category, over the whole run.");
        self.line("[categories]");
        let used = (self.analysis.capture.categories().iter()).filter(|it| it.peak_bytes > 0);
        for name in BTreeSet::from_iter(used.map(|it| it.name.as_str())) {
            self.limit(name, Measure::CategoryBytes, Some(name));
        }
    }
}

pub(super) fn text(
    capture: &Capture,
    from: Option<&str>,
    to: Option<&str>,
    headroom_percent: u32,
) -> Result<String, BudgetError> {
    if let Some(reason) = evidence::emptiness(capture) {
        return Err(BudgetError::new(reason));
    }
    let mut analysis = Analysis::new(capture);
    analysis.select(from, to).map_err(BudgetError::new)?;
    let mut draft = Draft {
        analysis,
        headroom_percent,
        lines: Vec::new(),
    };
    draft.top();
    draft.frames(from, to);
    draft.categories();
    let text = draft.lines.join("\n") + "\n";
    // Some captures can pass no budget, such as one whose tracking was turned off halfway.
    let checked = Budget::parse(text.as_bytes()).and_then(|budget| budget.check(capture, 0));
    checked.map_err(|error| BudgetError::new(error.message))?;
    Ok(text)
}
