//! The `arena` suite: every subject is in the worker `arena`.

use super::Suite;
use crate::results::Bound::AtLeast;
use crate::results::{LARDER, Row, Target, geometric_mean};
use crate::runner::{Figures, run_worker};
use crate::{builder, options::Options};
use anyhow::Result;
use std::process::Command;

const WORKER: &str = "arena";
const ONE_THREAD: [&str; 6] = [
    "u64",
    "layouts",
    "push-16",
    "push-1000",
    "scope",
    "thread-scope",
];
const GATHER: &str = "gather-merge";
const SHARED: &str = "shared-clone";
const ARENAS: [&str; 5] = [LARDER, "bumpalo", "bump-scope", "blink-alloc", "stumpalo"];

pub struct Arena;

fn takes_part(subject: &str, case: &str) -> bool {
    match case {
        GATHER => [LARDER, "bump-scope", "mimalloc"].contains(&subject),
        SHARED => [LARDER, "std"].contains(&subject),
        _ => ARENAS.contains(&subject) || (subject == "floor" && !case.starts_with("push")),
    }
}

impl Suite for Arena {
    fn cases(&self) -> Vec<&'static str> {
        [&ONE_THREAD[..], &[GATHER, SHARED]].concat()
    }

    fn subjects(&self) -> Vec<&'static str> {
        [&ARENAS[..], &["floor", "mimalloc", "std"]].concat()
    }

    fn method(&self, options: &Options) -> String {
        let lto = if options.no_lto { "no" } else { "fat" };
        format!("Arenas and pointers, {lto} LTO")
    }

    fn build(&self, _subject: &str, options: &Options) -> Result<()> {
        builder::worker(WORKER, options)
    }

    fn measure(&self, case: &str, subject: &str, options: &Options) -> Result<Figures> {
        if !takes_part(subject, case) {
            return Ok(Figures::new());
        }
        run_worker(Command::new(builder::worker_path(WORKER, options)).args([subject, case]))
    }

    fn targets(&self, rows: &[Row]) -> Vec<Target> {
        let row = |case| rows.iter().find(|row| row.is(case, "ns"));
        let leads = || {
            ONE_THREAD
                .into_iter()
                .filter_map(|case| Some((case, row(case)?.lead()?)))
        };
        let speed_over = |case, peer| Some(row(case)?.larder_over(peer)?.recip());
        vec![
            Target::new(
                "Speed over each case's fastest arena, geometric mean",
                AtLeast(1.1),
                geometric_mean(leads().map(|(_, lead)| lead)),
            ),
            Target::for_each(
                "Speed over the fastest arena, worst case",
                AtLeast(0.95),
                leads(),
            ),
            Target::new(
                "Gather-then-merge over mimalloc's Vec",
                AtLeast(1.5),
                speed_over(GATHER, "mimalloc"),
            ),
            Target::new(
                "Gather-then-merge over BumpPool",
                AtLeast(1.0),
                speed_over(GATHER, "bump-scope"),
            ),
            Target::new(
                "Shared's clone and drop over Arc's",
                AtLeast(1.0),
                speed_over(SHARED, "std"),
            ),
        ]
    }
}
