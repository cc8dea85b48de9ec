//! Budgets: what they catch, whom they blame, and when they refuse to judge.

mod draft;
mod evidence;
mod file;
mod limits;

use larder_capture::*;

use crate::script::{Script, function};
use crate::support::{add_frame, file_bytes, make, opening, sum};

/// Loading holds 100,000 bytes. From frame 2 each of 100 frames allocates twice, and `step` adds to it.
fn game(mut step: impl FnMut(&mut Script, u32, u64)) -> Script {
    let mut script = Script::new();
    let [load, draw, extra] = ["load", "draw", "extra"].map(|name| script.site(&[name, "main"]));
    script.allocate(load, 100, 1000);
    script.mark("play");
    script.frame();
    script.play(100, |script, frame| {
        script.allocate(draw, 2, 50);
        step(script, extra, frame);
        script.keep(draw, 0);
    });
    script.keep(extra, 0);
    script.keep(load, 0);
    script
}

fn steady() -> Script {
    game(|_, _, _| {})
}

fn with_categories(names: &[&str]) -> Capture {
    let mut script = steady();
    (script.update.category_totals).extend(names.iter().zip(1..).map(|(&name, count)| {
        make!(Category {
            name: name.into(),
            peak_bytes: count * 1000
        })
    }));
    script.capture()
}

fn check(budget: &str, capture: &Capture) -> Result<Verdict, BudgetError> {
    Budget::parse(budget.as_bytes())?.check(capture, 5)
}

#[track_caller]
fn refusal(budget: &str, capture: &Capture) -> String {
    check(budget, capture).unwrap_err().to_string()
}

#[track_caller]
fn assert_refused(budget: &str, capture: &Capture, words: &str) {
    let message = refusal(budget, capture);
    assert!(message.contains(words), "{budget}: {message}");
}

/// The figure of the only breach, and its origins.
#[track_caller]
fn breach(budget: &str, capture: &Capture) -> (u64, Vec<(String, u64)>) {
    let verdict = check(budget, capture).unwrap();
    assert!(
        !verdict.passed && verdict.breaches.len() == 1,
        "{verdict:?}"
    );
    let origins = verdict.breaches[0].origins.iter();
    let origins = origins.map(|it| (function(&it.origin), it.amount));
    (verdict.breaches[0].measured, origins.collect())
}

fn limits(file: &[u8], capture: &Capture) -> Vec<(Measure, Option<String>, u64)> {
    let verdict = Budget::parse(file).unwrap().check(capture, 0).unwrap();
    assert!(verdict.passed, "{verdict:?}");
    Vec::from_iter((verdict.kept.into_iter()).map(|it| (it.measure, it.category, it.limit)))
}

fn changed(change: impl FnOnce(&mut Update)) -> Capture {
    let mut script = steady();
    change(&mut script.update);
    script.capture()
}

fn threads(count: u64, peak_error: u64) -> Vec<Threads> {
    vec![
        make!(Threads {
            count: count,
            peak_error: peak_error
        });
        2
    ]
}
