//! Writes a first budget from a capture.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use toml_writer::{ToTomlKey, ToTomlValue, TomlStringBuilder};

use super::run::{Member, Run};
use super::{Budget, BudgetError, Measure, evidence, reruns};
use crate::Capture;
use crate::units::{Count, Size};

/// A small peak moves by more than a share of itself, as with a longer path or another locale.
const LEAST_PEAK_HEADROOM: u64 = 64 << 10;
/// A person must be able to read the file.
const DRAFTED_CATEGORIES: usize = 256;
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
    run: Run<'a>,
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
            _ => raised,
        }
    }

    /// Sets a limit, or says why the capture cannot vouch for one.
    fn limit(&mut self, key: &str, measure: Measure, category: Option<&str>) {
        let read = |member, most| evidence::read(member, measure, category, most);
        let figures = |member: &Member| {
            let reading = evidence::read(member, measure, category, u64::MAX)?;
            let (analysis, least) = (
                &member.analysis,
                reading.measured.saturating_add(reading.error),
            );
            let least = match measure {
                Measure::FrameAllocations | Measure::FrameBytes => {
                    evidence::worst_possible(analysis, measure)
                }
                _ => least,
            };
            let id = member.category_id(category)?;
            let most = match self.headroom_percent {
                0 => least,
                _ => reruns::most(member, measure, id, least),
            };
            Some((reading.measured, least, most))
        };
        let each = self.run.members().iter().filter_map(figures);
        let (measured, least, in_reruns) = each.fold((0, 0, 0), |all, it| {
            (it.0.max(all.0), it.1.max(all.1), it.2.max(all.2))
        });
        let (key, most) = (key.to_toml_key(), self.with_headroom(measure, in_reruns));
        let shown = |figure| match measure.is_bytes() {
            true => Size(figure).to_string(),
            false => Count(figure).to_string(),
        };
        let doubt = self
            .run
            .members()
            .iter()
            .find_map(|it| read(it, most)?.doubt);
        if let Some(reason) = doubt {
            return self.line(format!("# {key} is not set, as {reason}."));
        }
        let setting = match measure.is_bytes() {
            true => format!("{key} = {}", size_text(most)),
            false => format!("{key} = {}", count_text(most)),
        };
        let mut line = format!("{setting:<32} # measured: {}", shown(measured));
        if in_reruns > least {
            line += &format!("; a rerun may reach {}", shown(in_reruns));
        }
        self.line(line);
    }

    fn top(&mut self) {
        self.line("# Limits for `larder check`: one capture's figures,");
        self.line(format!("# with {}% of headroom.", self.headroom_percent));
        if (self.run.members().iter()).any(|it| !it.analysis.capture.is_complete()) {
            self.line("\n# That capture was truncated. Unless the program is killed on purpose,");
            self.line("# remove this, so that a run which crashes cannot pass.");
            self.line("allow_truncated = true");
        }
        self.line("\n# The most bytes live at once, over the whole run.");
        self.limit("peak_bytes", Measure::PeakBytes, None);
        self.line("\n# Memory that keeps rising over the frames below. `larder report` lists it.");
        self.limit("growth_bytes", Measure::GrowthBytes, None);
        // No two runs have the same pages resident, so that figure needs headroom.
        let has_figure =
            evidence::lack(&self.run.program().analysis, Measure::ResidentBytes).is_none();
        if has_figure && self.headroom_percent > 0 {
            self.line(
                "\n# The most that the whole process has resident, without the tracker's memory.",
            );
            self.limit("resident_bytes", Measure::ResidentBytes, None);
        }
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
        if let Some(reason) =
            evidence::lack(&self.run.program().analysis, Measure::FrameAllocations)
        {
            return self.line(format!("# No limit is set on frames, as {reason}."));
        }
        let count = self.run.program().analysis.selection.frame_count();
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
        let all = (self.run.members().iter()).flat_map(|it| it.analysis.capture.categories());
        let mut used = Vec::from_iter(all.filter(|it| it.peak_bytes > 0));
        if used.len() > DRAFTED_CATEGORIES {
            self.line("# Only those with the highest peaks are listed. A limit covers all that is nested.");
            used.sort_by_key(|it| Reverse(it.peak_bytes));
            used.truncate(DRAFTED_CATEGORIES);
        }
        for name in BTreeSet::from_iter(used.iter().map(|it| it.name.as_str())) {
            self.limit(name, Measure::CategoryBytes, Some(name));
        }
    }
}

pub(super) fn text(
    captures: &[Capture],
    from: Option<&str>,
    to: Option<&str>,
    headroom_percent: u32,
) -> Result<String, BudgetError> {
    let run = Run::new(captures, [from, to]).map_err(|(_, message)| BudgetError::new(message))?;
    let mut draft = Draft {
        run,
        headroom_percent,
        lines: Vec::new(),
    };
    draft.top();
    draft.frames(from, to);
    draft.categories();
    let text = draft.lines.join("\n") + "\n";
    // Some captures can pass no budget, such as one whose tracking was turned off halfway.
    let checked = Budget::parse(text.as_bytes()).and_then(|budget| budget.check_run(captures, 0));
    checked.map_err(|error| BudgetError::new(error.message))?;
    Ok(text)
}
