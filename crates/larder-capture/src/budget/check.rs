//! Holds a capture's figures against a budget's limits.

use foldhash::HashMap;

use super::syntax::excerpt;
use super::{Budget, BudgetError, Limit, Measure, Outcome, Share, Verdict, blame, evidence, parse};
use crate::analysis::suggest;
use crate::{Analysis, Capture, PerFrame, SelectionError};

/// An error lists no more of the capture's categories than this.
const LISTED_CATEGORIES: usize = 12;

/// The name in the capture: the one spelled alike, or else the only one that differs in case alone.
fn find_category<'a>(capture: &'a Capture, typed: &str) -> Result<&'a str, String> {
    let names = || capture.categories().iter().map(|it| it.name.as_str());
    if let Some(name) = names().find(|&name| name == typed) {
        return Ok(name);
    }
    // By way of capitals, so that `ß` meets `SS`.
    let folded = |name: &str| name.trim().to_uppercase().to_lowercase();
    let (wanted, shown) = (folded(typed), excerpt(typed));
    let hint = match Vec::from_iter(names().filter(|name| folded(name) == wanted))[..] {
        [name] => return Ok(name),
        [first, second, ..] => {
            return Err(format!(
                "{shown:?} may be the category {first:?} or {second:?}; spell it as one of them"
            ));
        }
        [] => match (parse::place_of(typed), suggest::nearest(typed, names())) {
            (Some(place), _) => format!("that key belongs {place}"),
            (_, Some(nearest)) => format!("did you mean {nearest:?}?"),
            _ => {
                let listed = Vec::from_iter(names().take(LISTED_CATEGORIES));
                match names().count() - listed.len() {
                    0 => format!("it has {listed:?}"),
                    more => format!("it has {listed:?} and {more} more"),
                }
            }
        },
    };
    Err(format!("the capture has no category {shown:?}; {hint}"))
}

/// For each limit, its category's name in the capture.
fn categories<'a>(
    budget: &Budget,
    capture: &'a Capture,
) -> Result<Vec<Option<&'a str>>, BudgetError> {
    let mut lines = HashMap::default();
    let resolve = |limit: &Limit| {
        let Some(typed) = &limit.category else {
            return Ok(None);
        };
        let name = find_category(capture, typed).map_err(|it| BudgetError::at(limit.line, it))?;
        match lines.insert(name, limit.line) {
            None => Ok(Some(name)),
            Some(line) => Err(BudgetError::at(
                limit.line,
                format!("the category {name:?} already has a limit on line {line}"),
            )),
        }
    };
    budget.limits.iter().map(resolve).collect()
}

fn select<'a>(budget: &Budget, capture: &'a Capture) -> Result<Analysis<'a>, BudgetError> {
    let mut analysis = Analysis::new(capture);
    let [from, to] = [&budget.from, &budget.to].map(|it| it.as_ref().map(|it| it.value.as_str()));
    if let Err(error) = analysis.select(from, to) {
        let is_from = |error| error != SelectionError::Empty || to.is_none();
        let point = match analysis.select(from, None).is_err_and(is_from) {
            true => &budget.from,
            false => &budget.to,
        };
        return Err(BudgetError {
            line: point.as_ref().map(|it| it.line),
            message: error.to_string(),
        });
    }
    Ok(analysis)
}

/// Why the selected frames may not be those that the budget means.
fn selection_gap(budget: &Budget, analysis: &Analysis) -> Option<BudgetError> {
    let (count, dropped) = (analysis.selection.frame_count(), analysis.capture.dropped());
    if let Some(least) = budget.least_frames.as_ref().filter(|it| count < it.value) {
        let message = format!(
            "the run is too short: the selection has {count} frames, and the budget asks for at \
             least {}",
            least.value
        );
        return Some(BudgetError::at(least.line, message));
    }
    let mut points = [&budget.from, &budget.to].into_iter().flatten();
    let mark = points.find(|it| it.value.trim().parse::<u64>().is_err())?;
    (dropped.marks > 0).then(|| {
        let message = "marks were left out at the capture's cap, so the selection may lack frames";
        BudgetError::at(mark.line, message)
    })
}

/// The capture's figure. Merged frames count with their means.
pub(super) fn measure(analysis: &Analysis, measure: Measure, category: Option<&str>) -> u64 {
    let capture = analysis.capture;
    match measure {
        Measure::PeakBytes => capture.totals().peak_bytes,
        Measure::CategoryBytes => (capture.categories().iter())
            .filter(|it| Some(it.name.as_str()) == category)
            .fold(0, |sum, it| it.peak_bytes.saturating_add(sum)),
        Measure::GrowthBytes => analysis.growth(0).1,
        Measure::MedianAllocations => {
            PerFrame::new(analysis, 0).map_or(0, |it| it.median_allocations)
        }
        Measure::FrameAllocations | Measure::FrameBytes => evidence::selected(analysis)
            .map(|(_, frame)| evidence::amount(measure, frame).div_ceil(frame.weight()))
            .max()
            .unwrap_or(0),
    }
}

fn explain(analysis: &Analysis, breach: &Outcome, top: usize) -> (String, Vec<Share>) {
    match breach.measure {
        Measure::PeakBytes | Measure::CategoryBytes => blame::peak(analysis, breach, top),
        Measure::GrowthBytes => blame::growth(analysis, top),
        _ => blame::frames(analysis, breach, top),
    }
}

pub(super) fn verdict(
    budget: &Budget,
    capture: &Capture,
    top: usize,
) -> Result<Verdict, BudgetError> {
    if let Some(reason) = evidence::emptiness(capture) {
        return Err(BudgetError::new(reason));
    }
    let (categories, analysis) = (categories(budget, capture)?, select(budget, capture)?);
    let gap = evidence::gap(capture, budget.allows_truncated).map(BudgetError::new);
    let mut doubts = Vec::from_iter(gap.or_else(|| selection_gap(budget, &analysis)));
    let is_partial = !doubts.is_empty();

    let (mut breaches, mut kept, mut undecided) = (Vec::new(), Vec::new(), Vec::new());
    for (limit, category) in budget.limits.iter().zip(categories) {
        let mut outcome = Outcome {
            measure: limit.measure,
            category: category.map(str::to_owned),
            line: limit.line,
            limit: limit.most,
            measured: 0,
            evidence: None,
            origins: Vec::new(),
        };
        let lack = evidence::lack(&analysis, limit.measure);
        if lack.is_none() {
            outcome.measured = measure(&analysis, limit.measure, category);
        }
        if outcome.measured > limit.most {
            let (evidence, origins) = explain(&analysis, &outcome, top);
            (outcome.evidence, outcome.origins) = (Some(evidence), origins);
            breaches.push(outcome);
        } else if let Some(reason) =
            lack.or_else(|| evidence::doubt(&analysis, limit.measure, limit.most))
        {
            doubts.push(BudgetError::at(limit.line, reason));
            undecided.push(outcome);
        } else if is_partial {
            undecided.push(outcome);
        } else {
            kept.push(outcome);
        }
    }

    // A breach is certain however little was seen, and is often why the run ended early.
    if breaches.is_empty() && !doubts.is_empty() {
        return Err(doubts.swap_remove(0));
    }
    let mut warnings = analysis.warnings();
    let on_lines = doubts.iter().filter(|doubt| doubt.line.is_some());
    warnings.extend(on_lines.map(BudgetError::to_string));
    Ok(Verdict {
        passed: breaches.is_empty(),
        warnings,
        frames: analysis.selection.frame_count(),
        breaches,
        kept,
        undecided,
    })
}
