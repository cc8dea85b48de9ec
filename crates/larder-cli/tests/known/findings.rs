//! Every figure is exact or within its error, and no innocent line is named.

use larder::track::Level;
use larder_capture::{Analysis, Capture, Change, Origin, Rank, Report};

use crate::Run;
use crate::program::*;

/// Each estimate's distance from the truth, in units of its stated error.
#[derive(Default)]
pub struct Estimates(Vec<f64>);

impl Estimates {
    #[track_caller]
    fn compare(&mut self, run: &Run, (value, error): (f64, f64), truth: f64) {
        match error {
            0.0 => assert!((value - truth).abs() < 1e-6, "{value} for {truth}"),
            _ => self.0.push((value - truth).abs() / error),
        }
        assert!(error == 0.0 || run.level == Level::Sampled);
    }

    /// An error holds 99 times in 100, so this leaves chance no way to fail it.
    pub fn check(&self) {
        let outside = self.0.iter().filter(|&&it| it > 1.0).count();
        assert!(outside <= 3 + self.0.len() / 20, "{:?}", self.0);
        assert!(self.0.iter().all(|&it| it < 3.0), "{:?}", self.0);
    }
}

/// None for a category that stands in for its callers.
pub fn line(origin: &Origin) -> Option<usize> {
    let name = origin.stack.first()?.name();
    let (_, number) = name
        .rsplit_once("line_")
        .unwrap_or_else(|| panic!("{name}"));
    Some(number.parse().unwrap())
}

fn report(capture: &Capture) -> Report {
    Report::new(capture, Rank::Allocations, 1000)
}

fn check_totals(run: &Run, report: &Report) {
    let frames = &run.truth.frames;
    assert_eq!(report.frames, frames.len() as u64);
    assert_eq!(report.allocations, run.program.blocks.len() as u64);
    assert_eq!(
        report.allocated_bytes,
        frames.iter().map(|it| it.bytes).sum::<u64>()
    );
    assert_eq!(report.live_bytes, run.truth.live_bytes);
}

/// The lines that allocate in one category only.
fn check_rates(run: &Run, report: &Report, estimates: &mut Estimates) {
    let per_frame = report.per_frame.as_ref().unwrap();
    let frames = &run.truth.frames[1..=per_frame.frames as usize];
    for caller in &per_frame.callers {
        let line = line(&caller.origin).unwrap();
        if line != SPIKE && line != LEAK {
            let truth = frames.iter().map(|it| it.lines[line]).sum::<u64>() as f64;
            let figure = (
                caller.allocations_per_frame,
                caller.errors.allocations_per_frame_error,
            );
            estimates.compare(run, figure, truth / frames.len() as f64);
        }
    }
    let has_labels = per_frame
        .callers
        .iter()
        .any(|it| line(&it.origin) == Some(LABEL));
    assert_eq!(has_labels, run.level > Level::Categories);
}

fn check_growth(run: &Run, report: &Report) {
    let (leaked, rows) = (run.program.leaked, &report.growth);
    assert_eq!(rows.is_empty(), leaked == 0, "{rows:#?}");
    if leaked == 0 {
        let least = report.least_visible_growth_bytes.unwrap();
        return assert!(least <= *run.truth.peaks[0].end(), "{least}");
    }
    let is_leak = |origin| line(origin).is_none_or(|line| line >= LEAK);
    let (guilty, others): (Vec<_>, Vec<_>) = rows.iter().partition(|it| is_leak(&it.origin));
    let named: u64 = guilty.iter().map(|it| it.bytes + it.bytes_error).sum();
    assert!(
        named >= leaked / 3,
        "{named} of {leaked}, where {} grew: {:?}",
        report.growth_bytes,
        Vec::from_iter(rows.iter().map(|it| (line(&it.origin), it.bytes)))
    );
    assert!(run.level < Level::Full || guilty.iter().all(|it| it.origin.site_count > 0));
    // What else is kept meanwhile is a part of the rise. What only comes and goes is none.
    for row in others {
        let line = line(&row.origin).unwrap();
        // Samples cannot always tell which line took over what another lost.
        let may_be_heir = line == RESPAWN && run.level == Level::Sampled;
        assert!(
            may_be_heir || [CACHE, LOAD, LEVEL].contains(&line),
            "line {line}: {row:?}"
        );
    }
}

fn check_advice(run: &Run) {
    let plan = Analysis::new(&run.capture).advise(100);
    let mut has_scratch = false;
    for advice in &plan.advice {
        for line in advice.origins.iter().filter_map(line) {
            let fits = match advice.change {
                Change::Scratch { .. } => line == LABEL || line == JOB,
                Change::Pool { .. } => line == BULLET || line == RESPAWN,
                // No line wastes bytes: each block is written whole, unlike any other, and pointed to.
                _ => false,
            };
            assert!(fits, "line {line}: {advice:#?}");
            has_scratch |= line == LABEL;
        }
    }
    assert!(has_scratch || run.level < Level::Full, "{plan:#?}");
}

pub fn check(run: &Run, estimates: &mut Estimates) {
    let report = report(&run.capture);
    check_totals(run, &report);
    check_growth(run, &report);
    check_rates(run, &report, estimates);
    check_advice(run);
}

/// A file that is cut among its windows has true rates for the frames that it still holds.
pub fn check_cut(run: &Run) {
    let mut capture = Capture::default();
    let mut update = larder_capture::Update::default();
    let whole = &run.capture;
    (update.level, update.totals) = (whole.level().into(), *whole.totals());
    update.category_totals = whole.categories().to_vec();
    (update.modules, update.sites) = (whole.modules().to_vec(), whole.sites().clone());
    update.site_stats = (0..).zip(whole.site_stats().to_vec()).collect();
    (update.frames, update.marks) = (whole.frames().to_vec(), whole.marks().to_vec());
    update.windows = whole.windows()[..whole.windows().len() * 3 / 5].to_vec();
    update.windows.iter_mut().for_each(|it| it.threads.clear());
    update.symbols = Vec::from_iter(whole.sites().addresses().iter().map(|&address| {
        let mut symbol = larder_capture::Symbol::default();
        (symbol.address, symbol.locations) = (address, whole.locations(address).to_vec());
        symbol
    }));
    capture.apply(update).unwrap();
    let report = report(&capture);
    check_rates(run, &report, &mut Estimates::default());
    if run.program.leak == Some(Leak::Steady) {
        assert!(report.growth_bytes >= run.program.leaked / 3);
    }
}
