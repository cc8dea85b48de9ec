//! Who broke a limit. Each function gives origins, and in words what their amounts count.

use std::cmp::Reverse;

use super::{Measure, Outcome, Share, evidence};
use crate::analysis::estimate::{Estimate, Estimates};
use crate::analysis::{Group, Selection, live};
use crate::units::{Count, Size};
use crate::{Analysis, Capture, Counts, Origin, Row, Window};

/// Amounts by site, and by category for when no caller can be named.
struct Amounts {
    sites: Vec<f64>,
    categories: Vec<f64>,
}

impl Amounts {
    /// `of_callers` gives each caller's amount, from its sites and their sum.
    fn shares(
        self,
        analysis: &Analysis,
        category: Option<&str>,
        top: usize,
        of_callers: impl FnOnce(&[Group]) -> Vec<Estimate>,
    ) -> Vec<Share> {
        let (capture, counted) = (analysis.capture, counted(analysis.capture, category));
        let home = |site: u32| capture.sites().at(site as usize).category() as usize;
        let sites = (0..).zip(self.sites);
        let sites = sites.filter(|&(id, amount)| amount > 0.0 && counted[home(id)]);
        let groups = analysis.callers.rank(sites);
        let mut callers = Vec::from_iter(of_callers(&groups).into_iter().zip(&groups));
        callers.retain(|(amount, _)| amount.is_reliable());
        callers.sort_by(|a, b| b.0.value.total_cmp(&a.0.value));
        if !callers.is_empty() {
            return Vec::from_iter(callers.iter().take(top).map(|(amount, group)| Share {
                amount: amount.value.ceil() as u64,
                amount_error: amount.error().ceil() as u64,
                origin: analysis.origin(&group.sites),
            }));
        }
        let mut shares = Vec::from_iter(
            (capture
                .categories()
                .iter()
                .zip(self.categories)
                .zip(counted))
            .filter(|((_, amount), is_counted)| *amount > 0.0 && *is_counted)
            .map(|((it, amount), _)| Share {
                amount: amount.ceil() as u64,
                amount_error: 0,
                origin: Origin::of_category(&it.name),
            }),
        );
        shares.sort_by_key(|share| Reverse(share.amount));
        shares.truncate(top);
        shares
    }
}

/// By id, whether a category's bytes count against a limit on this one, or on the total.
fn counted(capture: &Capture, category: Option<&str>) -> Vec<bool> {
    let all = || vec![true; capture.categories().len()];
    category.map_or_else(all, |name| capture.categories_within(name))
}

/// The index of the window that ends with the most bytes live, and those bytes.
fn fullest_window(capture: &Capture, category: Option<&str>) -> Option<(usize, u64)> {
    let counted = counted(capture, category);
    let net = |counts: &Counts| i128::from(counts.allocated_bytes) - i128::from(counts.freed_bytes);
    let at_start = live::categories_before(capture, 0);
    let at_start = at_start.iter().zip(&counted).filter(|it| *it.1);
    let mut bytes: i128 = at_start.map(|(counts, _)| net(counts)).sum();
    let ends = capture.windows().iter().map(|window| {
        let rows = (window.categories.iter()).filter(|row| counted[row.id as usize]);
        bytes += rows.map(|row| net(&row.counts)).sum::<i128>();
        bytes.clamp(0, u64::MAX.into()) as u64
    });
    ends.enumerate().min_by_key(|&(_, bytes)| Reverse(bytes))
}

pub(super) fn explain(analysis: &Analysis, breach: &Outcome, top: usize) -> (String, Vec<Share>) {
    if let Some(name) = &breach.thread {
        return super::threads::explain(analysis, name, top);
    }
    match breach.measure {
        Measure::PeakBytes | Measure::CategoryBytes => peak(analysis, breach, top),
        Measure::ResidentBytes => super::resident::blame(analysis, top),
        Measure::GrowthBytes => growth(analysis, top),
        _ => frames(analysis, breach, top),
    }
}

fn peak(analysis: &Analysis, breach: &Outcome, top: usize) -> (String, Vec<Share>) {
    let (capture, category) = (analysis.capture, breach.category.as_deref());
    // Windows end with frames, so they miss a spike inside one.
    let explains = |&(_, bytes): &(usize, u64)| {
        bytes > breach.limit && bytes >= breach.measured - breach.measured / 10
    };
    let run = Estimates::of_run(capture);
    match fullest_window(capture, category).filter(explains) {
        Some((index, bytes)) => {
            let live_bytes =
                |all: Vec<Counts>| all.iter().map(|it| it.live_bytes() as f64).collect();
            let amounts = Amounts {
                sites: live_bytes(live::sites_before(capture, index + 1)),
                categories: live_bytes(live::categories_before(capture, index + 1)),
            };
            let frame = capture.windows()[index].frames.end.saturating_sub(1);
            let evidence = format!("what made up the {} live in frame {frame}", Size(bytes));
            let held = |it: &Group| run.held(&it.sites, 0, it.weight as u64).bytes;
            let of_callers = |all: &[Group]| all.iter().map(held).collect();
            (
                evidence,
                amounts.shares(analysis, category, top, of_callers),
            )
        }
        None => {
            let sites = capture.site_stats().iter();
            // One with nothing of its own would only repeat those nested in it.
            let mut peaks =
                Vec::from_iter(capture.categories().iter().map(|it| it.peak_bytes as f64));
            for parent in (0..peaks.len()).filter_map(|id| capture.parent_of(id)) {
                if capture.categories()[parent].counts.allocations == 0
                    && capture.own_live_bytes(parent) == 0
                {
                    peaks[parent] = 0.0;
                }
            }
            let amounts = Amounts {
                sites: sites.map(|it| it.peak_bytes as f64).collect(),
                categories: peaks,
            };
            let of_callers = |all: &[Group]| {
                let sites = Vec::from_iter(all.iter().map(|it| &it.sites[..]));
                let peaks = analysis.peaks(&sites).into_iter().zip(&sites);
                Vec::from_iter(peaks.map(|(it, sites)| run.peak(sites, 0, it.bytes.reached).bytes))
            };
            let evidence = "the most that each was seen to hold, not all at one time";
            (
                evidence.into(),
                amounts.shares(analysis, category, top, of_callers),
            )
        }
    }
}

fn growth(analysis: &Analysis, top: usize) -> (String, Vec<Share>) {
    let [growth, _] = analysis.growth(top);
    let shares = growth.rows.into_iter().map(|growth| Share {
        amount: growth.bytes,
        amount_error: growth.bytes_error,
        origin: growth.origin,
    });
    ("by how much each rose".into(), shares.collect())
}

/// Only the frames over the limit count, so that one hitch is not buried under what is allowed.
fn frames(analysis: &Analysis, breach: &Outcome, top: usize) -> (String, Vec<Share>) {
    let capture = analysis.capture;
    let over = Vec::from_iter(evidence::selected(analysis).filter_map(|(numbers, frame)| {
        let amount = evidence::amount(breach.measure, frame).div_ceil(frame.weight());
        (amount > breach.limit).then_some((numbers, amount))
    }));
    let worst = over.iter().min_by_key(|(_, amount)| Reverse(*amount));
    let worst = worst.map_or(0, |(numbers, _)| numbers.start);
    let over = Selection::of(over.into_iter().map(|(numbers, _)| numbers).collect());

    let add_up = |rows: fn(&Window) -> &[Row], ids: usize| {
        let mut sums = vec![0.0; ids];
        for (window, _) in over.windows(capture) {
            for Row { id, counts, .. } in rows(window) {
                let amount = match breach.measure.is_bytes() {
                    true => counts.allocated_bytes,
                    false => counts.allocations,
                };
                sums[*id as usize] += amount as f64;
            }
        }
        sums
    };
    let amounts = Amounts {
        sites: add_up(|window| &window.sites, capture.sites().len()),
        categories: add_up(|window| &window.categories, capture.categories().len()),
    };
    let mut evidence = match over.frame_count() {
        1 => format!("what each allocated in frame {worst}, the only one over the limit"),
        count => format!(
            "what each allocated in the {} frames over the limit, of which frame {worst} is the worst",
            Count(count)
        ),
    };
    // A hitch is not spread evenly over a merged window, so no share of it would be true.
    if over.windows(capture).any(|(_, share)| share < 1.0) {
        evidence += ", and in neighbours that the capture has merged";
    }
    let estimates = Estimates::of_windows(capture, over.windows(capture).map(|(it, _)| (it, 1.0)));
    let allocated = |&site: &u32| match breach.measure.is_bytes() {
        true => estimates.allocated(site).bytes,
        false => estimates.allocated(site).blocks,
    };
    let of_callers =
        |all: &[Group]| Vec::from_iter(all.iter().map(|it| it.sites.iter().map(allocated).sum()));
    (evidence, amounts.shares(analysis, None, top, of_callers))
}
