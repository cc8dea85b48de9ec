//! The `frames` suite: the paced games of cases/heap, in the `heap` suite's workers.
//!
//! A game sleeps through most of each frame, so all subjects play it at once and take turns by a
//! lock. That gives each several times the frames in the time that there is.

use super::{Suite, heap};
use crate::results::Bound::{AtLeast, AtMost};
use crate::results::{Row, Target, geometric_mean, with_metric};
use crate::runner::{Figures, run_worker};
use crate::{builder, options::Options};
use anyhow::{Context, Result};
use std::{cell::RefCell, collections::HashMap, fs::File, thread, time::Duration};

/// Between the starts of two subjects, so that their heavy frames do not queue for a turn.
const STAGGER: Duration = Duration::from_millis(280);

#[derive(Default)]
pub struct Frames {
    /// The figures of the last play that have not been asked for yet, by subject.
    waiting: RefCell<HashMap<&'static str, Figures>>,
}

fn play_together(
    game: &str,
    subjects: &[&'static str],
    options: &Options,
) -> Result<HashMap<&'static str, Figures>> {
    let turns = builder::target_dir().join("frames-turns");
    File::create(&turns)?;
    let workers = subjects
        .iter()
        .map(|subject| heap::command(subject, options));
    let workers = workers.collect::<Result<Vec<_>>>()?;
    thread::scope(|scope| {
        let mut playing = Vec::new();
        for (mut worker, &subject) in workers.into_iter().zip(subjects) {
            worker.arg(game).env(heap_cases::TURNS_VARIABLE, &turns);
            playing.push(scope.spawn(move || {
                let figures = run_worker(&mut worker).with_context(|| format!("{subject}'s play"));
                Ok((subject, figures?))
            }));
            thread::sleep(STAGGER);
        }
        let finished = playing.into_iter().map(|thread| thread.join());
        finished.map(|play| play.expect("no panic")).collect()
    })
}

impl Suite for Frames {
    fn cases(&self) -> Vec<&'static str> {
        heap_cases::GAMES.iter().map(|game| game.name).collect()
    }

    fn subjects(&self) -> Vec<&'static str> {
        heap::ALLOCATORS.into()
    }

    fn method(&self, _: &Options) -> String {
        "Each frame's time on memory, first touches included, with default settings".into()
    }

    fn build(&self, subject: &str, options: &Options) -> Result<()> {
        builder::worker(&heap::worker(subject), options)
    }

    fn measure(&self, case: &str, subject: &str, options: &Options) -> Result<Figures> {
        let mut waiting = self.waiting.borrow_mut();
        if waiting.is_empty() {
            let mut subjects = options.select_subjects(self.subjects())?;
            let first = subjects.iter().position(|name| *name == subject);
            subjects.rotate_left(first.unwrap_or(0));
            *waiting = play_together(case, &subjects, options)?;
        }
        waiting.remove(subject).context("it did not play")
    }

    fn targets(&self, rows: &[Row]) -> Vec<Target> {
        let mut targets = Vec::new();
        for (metric, frame) in [("p99_ns", "99th-percentile"), ("max_ns", "Worst")] {
            let ratios = || {
                with_metric(rows, metric).filter_map(|row| Some((row.case, row.lead()?.recip())))
            };
            let what = format!("{frame} frame over the best peer's");
            let mean = geometric_mean(ratios().map(|(_, ratio)| ratio));
            targets.extend([
                Target::for_each(&format!("{what}, worst game"), AtMost(1.25), ratios()),
                Target::new(&format!("{what}, geometric mean"), AtMost(1.0), mean),
            ]);
        }
        let peaks = with_metric(rows, "rss_mib")
            .filter_map(|row| Some((row.case, row.larder_over("glibc")?)));
        let paces = with_metric(rows, "fps").flat_map(Row::medians);
        targets.extend([
            Target::for_each("Peak memory over glibc's, worst game", AtMost(1.15), peaks),
            Target::for_each("For a sound run: the slowest pace", AtLeast(54.0), paces)
                .in_unit(" fps"),
        ]);
        targets
    }
}
