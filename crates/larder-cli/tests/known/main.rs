//! Reports, advice and verdicts, on generated programs whose truth is known, at every level.
//!
//! `LARDER_TEST_SEED` chooses other programs.
#![cfg(larder_run)]

mod categories;
mod charges;
mod findings;
mod moments;
mod play;
mod process;
mod program;
mod savings;
mod threads;
mod truth;
mod verdicts;

use std::env;
use std::path::Path;

use larder::track::Level;
use larder_capture::{Capture, Symbolizer};
use larder_testkit::{Rng, this_test};

use program::{LEAKS, Program};
use truth::Truth;

const LEVELS: [Level; 4] = [Level::Full, Level::Categories, Level::Sampled, Level::Guard];
/// Tells a child which program to record, at which level, and where.
const ORDER: &str = "LARDER_TEST_RECORD";

/// One recording of a program.
struct Run<'a> {
    program: &'a Program,
    truth: &'a Truth,
    level: Level,
    capture: Capture,
}

/// The tracker's figures are a process's, so each recording has one to itself.
fn record(index: usize, level: usize, folder: &Path) -> Capture {
    let path = folder.join("game.larder");
    let order = format!("{index} {level} {}", path.display());
    let mut child = this_test();
    let output = child.env(ORDER, order).env_remove("LARDER_TRACK").output();
    assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    Capture::open(path).unwrap()
}

fn judge(seed: u64, generate: impl Fn(usize, &mut Rng) -> Program) {
    let mut rng = Rng::for_test(seed);
    let mut programs = (0..LEAKS.len()).map(|index| generate(index, &mut rng.split()));
    if let Ok(order) = env::var(ORDER) {
        let parts = Vec::from_iter(order.splitn(3, ' '));
        let [index, level] = [parts[0], parts[1]].map(|it| it.parse::<usize>().unwrap());
        let program = programs.nth(index).unwrap();
        return play::record(&program, LEVELS[level], parts[2].as_ref());
    }
    let (folder, mut symbolizer) = (tempfile::tempdir().unwrap(), Symbolizer::default());
    let mut estimates = findings::Estimates::default();
    for (index, program) in programs.enumerate() {
        let truth = Truth::of(&program);
        let runs = Vec::from_iter(LEVELS.iter().enumerate().map(|(number, &level)| {
            let mut capture = record(index, number, folder.path());
            symbolizer.symbolize(&mut capture).unwrap();
            Run {
                program: &program,
                truth: &truth,
                level,
                capture,
            }
        }));
        for run in &runs {
            let (leak, threads, level) = (program.leak, program.threads, run.level);
            println!("program {index}: {leak:?} with {threads} threads, at {level}");
            findings::check(run, &mut estimates);
            moments::check(run);
            verdicts::check(run);
        }
        findings::check_cut(&runs[0]);
        verdicts::check_draft(&runs);
    }
    estimates.check();
}

#[test]
#[ignore = "needs several seconds"]
fn leaks_of_every_shape_are_found_and_their_figures_are_true() {
    judge(1, |index, rng| Program::generate(rng, Some(LEAKS[index])));
}

#[test]
#[ignore = "needs several seconds"]
fn programs_that_do_not_leak_pass_and_their_figures_are_true() {
    judge(2, |_, rng| Program::generate(rng, None));
}
