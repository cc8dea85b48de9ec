//! The report's tables of what was live at the peak, or at another moment.

use std::io::{Result, Write};

use larder_capture::units::{Count, Margin, Size};
use larder_capture::{Holding, Moment, MomentCaller, MomentCategory, Part, Report};

use super::Options;
use super::rankings::{Described, count, estimate, site, size};
use crate::plain::plain;
use crate::show::{counted, percent, table_with_notes};

/// A row's figures, or those of several that are shown as one.
#[derive(Clone, Copy)]
struct Figures {
    bytes: i128,
    bytes_error: u64,
    blocks: Option<(u64, u64)>,
}

impl Figures {
    fn of(holding: &Holding) -> Self {
        Self {
            bytes: holding.live_bytes.into(),
            bytes_error: holding.live_bytes_error,
            blocks: (holding.live_blocks).map(|blocks| (blocks, holding.live_blocks_error)),
        }
    }

    fn of_rest(bytes: i128) -> Self {
        Self {
            bytes,
            bytes_error: 0,
            blocks: None,
        }
    }
}

fn bytes_of<'a>(rows: impl Iterator<Item = &'a Holding>) -> i128 {
    rows.map(|it| i128::from(it.live_bytes)).sum()
}

fn table(
    total: u64,
    what: &str,
    rows: Vec<(Figures, Described)>,
    out: &mut impl Write,
) -> Result<()> {
    let row = |(figures, (name, notes)): (Figures, Described)| {
        let (bytes, sign) = (figures.bytes.unsigned_abs() as f64, figures.bytes < 0);
        let (sign, error) = (if sign { "-" } else { "" }, figures.bytes_error);
        // The figure itself is shown even if its error is larger, so that the column adds up.
        let margin = match (bytes, error as f64) {
            (value, error) if error <= value => Margin { value, error }.to_string(),
            _ => format!(" ±{}", Size(error)),
        };
        let blocks = |(blocks, error): (u64, u64)| estimate(blocks as f64, error as f64, count);
        let cells = [
            format!("{sign}{}{margin}", size(bytes)),
            format!("{sign}{}", percent(bytes / total.max(1) as f64)),
            figures.blocks.map_or("-".into(), blocks),
            name,
        ];
        (cells, notes)
    };
    let head = ["bytes", "share", "blocks", what];
    table_with_notes(out, head, rows.into_iter().map(row))
}

fn category_count(moment: &Moment) -> usize {
    (moment.categories).partition_point(|it| it.holding.part == Part::Named)
}

fn categories(moment: &Moment, top: usize) -> Vec<(Figures, Described)> {
    let count = category_count(moment);
    let (named, rest) = moment.categories.split_at(count);
    let (shown, others) = named.split_at(top.min(count));
    let row = |it: &MomentCategory| {
        let name = match it.charged_bytes {
            0 => plain(&it.name),
            bytes => format!("{} ({} charged)", plain(&it.name), Size(bytes)),
        };
        (Figures::of(&it.holding), (name, Vec::new()))
    };
    let others = (!others.is_empty()).then(|| {
        let bytes = bytes_of(others.iter().map(|it| &it.holding));
        let words = format!("({} more)", Count(others.len() as u64));
        (Figures::of_rest(bytes), (words, Vec::new()))
    });
    let rest = rest.iter().map(row);
    shown.iter().map(row).chain(others).chain(rest).collect()
}

fn callers(moment: &Moment, options: &Options) -> Vec<(Figures, Described)> {
    let is_of_sites = |it: &&MomentCaller| matches!(it.holding.part, Part::Named | Part::Others);
    let row = |it: &MomentCaller| {
        let name = match it.holding.part {
            Part::Named => options.stacks.describe(&it.origin),
            _ => (it.origin.caller.clone(), Vec::new()),
        };
        (Figures::of(&it.holding), name)
    };
    if !options.sites {
        return moment.callers.iter().map(row).collect();
    }
    let mut rows = Vec::from_iter(moment.sites.iter().map(|it| {
        let name = site(it.id, &it.category, &it.stack, it.caller_index);
        (Figures::of(&it.holding), name)
    }));
    let all = moment.callers.iter().filter(is_of_sites);
    let listed = moment.sites.iter().map(|it| &it.holding);
    let others = bytes_of(all.map(|it| &it.holding)) - bytes_of(listed);
    if others != 0 {
        rows.push((
            Figures::of_rest(others),
            ("(other sites)".into(), Vec::new()),
        ));
    }
    rows.extend(moment.callers.iter().filter(|it| !is_of_sites(it)).map(row));
    rows
}

pub fn show(report: &Report, options: &Options, out: &mut impl Write) -> Result<()> {
    let Some(moment) = &report.at_peak else {
        let words = "This capture does not say what was live at its peak.";
        return writeln!(out, "\n{words} `--at` shows a frame, a mark or the end.");
    };
    let margin = Margin {
        value: moment.live_bytes as f64,
        error: moment.live_bytes_error.min(moment.live_bytes) as f64,
    };
    let blocks = |blocks| format!(" in {}", counted(blocks, "block"));
    let outside = match moment.charged_outside_bytes {
        0 => String::new(),
        bytes => format!(", and {} charged outside the heap", Size(bytes)),
    };
    writeln!(
        out,
        "\nLive at {}: {}{margin}{}{outside}",
        plain(&moment.description),
        Size(moment.live_bytes),
        moment.live_blocks.map(blocks).unwrap_or_default()
    )?;
    (moment.notes.iter()).try_for_each(|note| writeln!(out, "  {}", plain(note)))?;
    let total = (moment.live_bytes).saturating_add(moment.charged_outside_bytes);
    if total == 0 {
        return Ok(());
    }
    // One category is told by the callers.
    let has_charges = moment.categories.iter().any(|it| it.charged_bytes > 0);
    let has_categories = category_count(moment) > 1 || has_charges || report.site_count == 0;
    if has_categories {
        table(total, "category", categories(moment, options.top), out)?;
    }
    if report.site_count == 0 {
        return Ok(());
    }
    if has_categories {
        writeln!(out)?;
    }
    let what = match report.estimated {
        true => "where, estimated from samples",
        false => "where",
    };
    table(moment.live_bytes, what, callers(moment, options), out)
}
