//! The `arena` suite: every subject is in the worker `arena`, or for C++'s cases in cxx/arena.

use super::Suite;
use crate::results::Bound::AtLeast;
use crate::results::{LARDER, Row, Target, geometric_mean};
use crate::runner::{Figures, run_worker};
use crate::{builder, cxx, options::Options};
use anyhow::Result;
use std::process::Command;

const WORKER: &str = "arena";
/// The cases on one thread that Larder was tuned on.
const TUNED: [&str; 12] = [
    "u64",
    "layouts",
    "push-16",
    "push-1000",
    "scope",
    "thread-scope",
    NESTED,
    "thread-list",
    "thread-buffer",
    "level",
    "commands",
    "strings",
];
/// Those that it was not.
const HELD_OUT: [&str; 5] = [
    "push-in-turn",
    "constants",
    "mip-chains",
    "spikes",
    "thread-mix",
];
const NESTED: &str = "nested-scopes";
/// What a bare pointer bump in one block can do.
const BARE: [&str; 4] = ["u64", "layouts", "scope", "thread-scope"];
const GATHER: &str = "gather-merge";
/// Short lists in components, where allocating is much of the work.
const HANDLES: [&str; 2] = ["handle-collect", "handle-copy"];
const LONG_HANDLES: &str = "handle-long";
const SHARED: &str = "shared-clone";
const ARENAS: [&str; 5] = [LARDER, "bumpalo", "bump-scope", "blink-alloc", "stumpalo"];

const CXX_ALLOCATIONS: [&str; 6] = [
    "cxx-scratch-u64",
    "cxx-scratch-layouts",
    "cxx-frame-u64",
    "cxx-frame-layouts",
    "cxx-frame-commands",
    "cxx-frame-constants",
];
const CXX_SCOPE: &str = "cxx-scratch-scope";
const PMR: &str = "pmr";

pub struct Arena;

fn is_cxx(case: &str) -> bool {
    case == CXX_SCOPE || CXX_ALLOCATIONS.contains(&case)
}

fn takes_part(subject: &str, case: &str) -> bool {
    match case {
        GATHER => [LARDER, "bump-scope", "mimalloc"].contains(&subject),
        SHARED => [LARDER, "std"].contains(&subject),
        NESTED => [LARDER, "bump-scope", "stumpalo"].contains(&subject),
        _ if case.starts_with("handle-") => [LARDER, "mimalloc"].contains(&subject),
        _ if is_cxx(case) => [LARDER, PMR].contains(&subject),
        _ => ARENAS.contains(&subject) || (subject == "floor" && BARE.contains(&case)),
    }
}

impl Suite for Arena {
    fn cases(&self) -> Vec<&'static str> {
        [
            &TUNED[..],
            &HELD_OUT,
            &HANDLES,
            &[LONG_HANDLES, GATHER, SHARED],
            &CXX_ALLOCATIONS,
            &[CXX_SCOPE],
        ]
        .concat()
    }

    fn subjects(&self) -> Vec<&'static str> {
        [&ARENAS[..], &["floor", "mimalloc", "std", PMR]].concat()
    }

    fn method(&self, options: &Options) -> String {
        let lto = if options.no_lto { "no" } else { "fat" };
        format!("Arenas and pointers, {lto} LTO")
    }

    fn build(&self, subject: &str, options: &Options) -> Result<()> {
        let mut cases = options.select_cases(self.cases())?;
        cases.retain(|case| takes_part(subject, case));
        if cases.iter().any(|case| is_cxx(case)) {
            cxx::worker(WORKER, &["arena/main.cpp"], &cxx::larder_library()?)?;
        }
        if cases.iter().any(|case| !is_cxx(case)) {
            builder::worker(WORKER, options)?;
        }
        Ok(())
    }

    fn measure(&self, case: &str, subject: &str, options: &Options) -> Result<Figures> {
        if !takes_part(subject, case) {
            return Ok(Figures::new());
        }
        let worker = match is_cxx(case) {
            true => cxx::worker_path(WORKER),
            false => builder::worker_path(WORKER, options),
        };
        run_worker(Command::new(worker).args([subject, case]))
    }

    fn targets(&self, rows: &[Row]) -> Vec<Target> {
        let row = |case| rows.iter().find(|row| row.is(case, "ns"));
        let leads = |cases: &[&'static str]| -> Vec<_> {
            let lead = |&case| Some((case, row(case)?.lead()?));
            cases.iter().filter_map(lead).collect()
        };
        let mean = |which, cases: &[&'static str]| {
            Target::new(
                &format!("Speed over each case's fastest arena, geometric mean of {which}"),
                AtLeast(1.05),
                geometric_mean(leads(cases).into_iter().map(|(_, lead)| lead)),
            )
        };
        let all = [&TUNED[..], &HELD_OUT].concat();
        let speed_over = |case, peer| Some(row(case)?.larder_over(peer)?.recip());
        vec![
            mean("all", &all),
            mean("those held out from tuning", &HELD_OUT),
            Target::for_each(
                "Speed over the fastest arena, worst case",
                AtLeast(0.9),
                leads(&all).into_iter(),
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
            Target::for_each(
                "Frame data through a handle over mimalloc's Vec, worst case of short lists",
                AtLeast(2.0),
                (HANDLES.into_iter())
                    .filter_map(|case| Some((case, speed_over(case, "mimalloc")?))),
            ),
            Target::new(
                "Shared's clone and drop over Arc's",
                AtLeast(1.0),
                speed_over(SHARED, "std"),
            ),
            Target::for_each(
                "C++ scratch and frame allocation over monotonic_buffer_resource, worst case",
                AtLeast(1.5),
                CXX_ALLOCATIONS
                    .into_iter()
                    .filter_map(|case| Some((case, speed_over(case, PMR)?))),
            ),
        ]
    }
}
