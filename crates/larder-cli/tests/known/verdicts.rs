//! No false pass, and no false failure.

use larder::track::Level;
use larder_capture::{Budget, Measure, Outcome, Verdict};

use crate::Run;
use crate::play::category_name;

fn verdict(run: &Run, budget: &str) -> Verdict {
    let parsed = Budget::parse(budget.as_bytes()).unwrap();
    (parsed.check(&run.capture, 0)).unwrap_or_else(|error| panic!("{error}\n{budget}"))
}

/// Every limit, at a figure that `choose` picks from the least and the most that the truth can be,
/// and from the error that the capture states.
fn budget(run: &Run, choose: impl Fn(u64, u64, u64) -> u64) -> String {
    let (truth, capture) = (run.truth, &run.capture);
    let peak = |index: usize, id| {
        let range = &truth.peaks[index];
        choose(*range.start(), *range.end(), capture.threads(id).peak_error)
    };
    let mut text = format!("peak_bytes = {}\n", peak(0, None));
    for index in (1..truth.peaks.len()).filter(|&it| *truth.peaks[it].start() > 0) {
        let name = category_name(index - 1);
        let id = capture.categories().iter().position(|it| it.name == name);
        text += &format!("categories.{name} = {}\n", peak(index, id));
    }
    text
}

fn check_peaks(run: &Run) {
    // A limit on frames is broken for sure, so that each of the others is listed.
    let outcomes = |choose: fn(u64, u64, u64) -> u64| {
        let mut verdict = verdict(run, &(budget(run, choose) + "frames.allocations = 0"));
        verdict.breaches.pop();
        [verdict.breaches, verdict.undecided, verdict.kept]
    };
    let [broken, undecided, _] = outcomes(|_, most, _| most);
    assert!(broken.is_empty(), "{broken:#?}");
    assert!(run.level < Level::Full || undecided.is_empty());
    let [broken, undecided, _] = outcomes(|_, most, error| most + 2 * error);
    assert!(broken.is_empty() && undecided.is_empty(), "{undecided:#?}");
    // An exact peak may miss a block that another thread allocates at the same instant.
    let below = match run.program.threads {
        1 => |least: u64, _, _| least - 1,
        _ => {
            |least: u64, _, error: u64| least.saturating_sub(if error > 0 { 1 } else { least / 2 })
        }
    };
    let [.., kept] = outcomes(below);
    assert!(kept.is_empty(), "{kept:#?}");

    // The errors are no excuse: they are small beside the peak.
    let (peak, error) = (
        run.truth.peaks[0].start(),
        run.capture.threads(None).peak_error,
    );
    assert!(error < peak / 2, "{error} of {peak}");
}

fn check_frames(run: &Run) {
    let play = run.truth.frames[1..].iter().filter(|it| it.is_play);
    let mut counts = Vec::from_iter(play.clone().map(|it| it.allocations));
    counts.sort_unstable();
    let figures = [
        counts[counts.len() - 1],
        counts[(counts.len() - 1) / 2],
        play.map(|it| it.bytes).max().unwrap(),
    ];
    let points = match run.truth.has_marks {
        true => "from = 'level * loaded'\nto = 'loading *'",
        false => "",
    };
    let with = |[worst, median, bytes]: [u64; 3]| {
        let limits =
            format!("allocations = {worst}\nmedian_allocations = {median}\nbytes = {bytes}");
        verdict(run, &format!("[frames]\n{limits}\n{points}"))
    };
    let at_truth = with(figures);
    assert!(at_truth.passed, "{at_truth:#?}");
    assert_eq!(at_truth.frames, counts.len() as u64);
    assert_eq!(with(figures.map(|it| it - 1)).breaches.len(), 3);
}

fn check_growth(run: &Run) {
    let (leaked, gained) = (run.program.leaked, run.program.gained);
    let verdict = verdict(run, &format!("growth_bytes = {}", leaked / 3));
    assert_eq!(verdict.passed, leaked == 0, "{leaked} leaked: {verdict:#?}");
    let is_true =
        |it: &Outcome| it.measure == Measure::GrowthBytes && it.measured <= leaked + gained;
    assert!(
        verdict.breaches.iter().all(is_true),
        "{leaked}: {verdict:#?}"
    );
}

pub fn check(run: &Run) {
    check_peaks(run);
    check_frames(run);
    check_growth(run);
}

/// A budget from the first run passes the others, whose threads were scheduled otherwise.
pub fn check_draft(runs: &[Run]) {
    for (first, reruns) in [(&runs[0], &runs[3..]), (&runs[1], &runs[2..3])] {
        let draft = Budget::draft(&first.capture, None, None, 20).unwrap();
        assert!(!draft.contains("is not set"), "{draft}");
        for rerun in reruns {
            let verdict = verdict(rerun, &draft);
            assert!(verdict.passed, "{draft}\n{:#?}", verdict.breaches);
        }
    }
}
