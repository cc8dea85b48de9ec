//! Holds a capture's figures against a budget's limits.

use foldhash::{HashMap, HashSet};

use super::evidence::{self, Reading};
use super::run::{Member, Run};
use super::syntax::excerpt;
use super::{Budget, BudgetError, Limit, Measure, Outcome, Verdict, blame, parse, threads};
use crate::Capture;
use crate::analysis::suggest;

/// An error lists no more of the capture's categories than this.
const LISTED_CATEGORIES: usize = 12;

/// For a name that the capture lacks, the only one that differs from it in case alone.
fn find_category<'a>(names: &[&'a str], typed: &str) -> Result<&'a str, String> {
    let names = || names.iter().copied();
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
fn categories<'a>(budget: &Budget, run: &Run<'a>) -> Result<Vec<Option<&'a str>>, BudgetError> {
    let (names, mut lines) = (run.categories(), HashMap::default());
    let known: HashSet<&str> = names.iter().copied().collect();
    let resolve = |limit: &Limit| {
        let Some(typed) = &limit.category else {
            return Ok(None);
        };
        let name = match known.get(typed.as_str()) {
            Some(&name) => name,
            None => find_category(&names, typed).map_err(|it| BudgetError::at(limit.line, it))?,
        };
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

/// Why even figures within all limits would prove nothing.
fn gaps(budget: &Budget, run: &Run) -> Vec<BudgetError> {
    let of_member = |member: &Member| {
        let reason = evidence::gap(member.analysis.capture, budget.allows_truncated)?;
        Some(BudgetError::new(member.about(reason)))
    };
    let mut gaps = Vec::from_iter(run.members().iter().filter_map(of_member));
    if run.lacks_children {
        let message = "the program started other processes, whose captures must be checked with it";
        gaps.push(BudgetError::new(message));
    }
    let count = run.program().analysis.selection.frame_count();
    if let Some(least) = budget.least_frames.as_ref().filter(|it| count < it.value) {
        let message = format!(
            "the run is too short: the selection has {count} frames, and the budget asks for at \
             least {}",
            least.value
        );
        gaps.push(BudgetError::at(least.line, message));
    }
    gaps
}

/// A process that broke the limit comes before one that may have, and that before one that kept it.
fn worst<'a>(
    run: &'a Run,
    limit: &Limit,
    category: Option<&str>,
) -> Option<(&'a Member<'a>, Reading)> {
    let read = |member| {
        let reading = match &limit.thread {
            Some(name) => threads::read(member, name, limit.most),
            None => evidence::read(member, limit.measure, category, limit.most),
        };
        Some((member, reading?))
    };
    let readings = run.members().iter().rev().filter_map(read);
    readings.max_by_key(|(_, it)| (it.is_broken, it.doubt.is_some(), it.measured))
}

pub(super) fn verdict(
    budget: &Budget,
    captures: &[Capture],
    top: usize,
) -> Result<Verdict, BudgetError> {
    let points = [&budget.from, &budget.to];
    let run = Run::new(
        captures,
        points.map(|it| it.as_ref().map(|it| it.value.as_str())),
    )
    .map_err(|(point, message)| BudgetError {
        line: point.and_then(|index| Some(points[index].as_ref()?.line)),
        message,
    })?;
    let (categories, mut doubts) = (categories(budget, &run)?, gaps(budget, &run));
    let is_partial = !doubts.is_empty();

    let (mut breaches, mut kept, mut undecided) = (Vec::new(), Vec::new(), Vec::new());
    for (limit, category) in budget.limits.iter().zip(categories) {
        if let Some(name) = &limit.thread {
            threads::find(&run, name).map_err(|it| BudgetError::at(limit.line, it))?;
        }
        let unmeasured = || BudgetError::at(limit.line, "no process has this figure");
        let (member, reading) = worst(&run, limit, category).ok_or_else(unmeasured)?;
        let mut outcome = Outcome {
            measure: limit.measure,
            category: category.map(str::to_owned),
            thread: limit.thread.clone(),
            line: limit.line,
            limit: limit.most,
            measured: reading.measured,
            measured_error: reading.error,
            process: member.name.clone(),
            evidence: None,
            origins: Vec::new(),
        };
        if reading.is_broken {
            let (evidence, origins) = blame::explain(&member.analysis, &outcome, top);
            (outcome.evidence, outcome.origins) = (Some(evidence), origins);
            breaches.push(outcome);
        } else if let Some(reason) = reading.doubt {
            doubts.push(BudgetError::at(limit.line, member.about(reason)));
            undecided.push(outcome);
        } else if is_partial {
            undecided.push(outcome);
        } else {
            if limit.measure == Measure::GrowthBytes {
                outcome.evidence = evidence::reach_of_growth(&member.analysis, limit.most);
            }
            kept.push(outcome);
        }
    }

    // A breach is certain however little was seen, and is often why the run ended early.
    if breaches.is_empty() && !doubts.is_empty() {
        return Err(doubts.swap_remove(0));
    }
    let mut warnings = run.warnings();
    let on_lines = doubts.iter().filter(|doubt| doubt.line.is_some());
    warnings.extend(on_lines.map(BudgetError::to_string));
    Ok(Verdict {
        passed: breaches.is_empty(),
        warnings,
        frames: run.program().analysis.selection.frame_count(),
        breaches,
        kept,
        undecided,
    })
}
