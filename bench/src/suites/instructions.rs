//! The `instructions` suite: what a preloaded allocation and its free execute, by callgrind.

use super::{Repeatable, Suite};
use crate::results::Bound::AtMost;
use crate::results::{LARDER, Row, Target};
use crate::runner::{Figures, isolated, output_of};
use crate::{builder, cxx, libraries, options::Options};
use anyhow::{Context, Result, ensure};
use std::{fs, process::Command};

const CATEGORIES: &str = "larder-categories";
const SAMPLED: &str = "larder-sampled";
const MIMALLOC: &str = "mimalloc";
const MALLOC: &str = "malloc-free";
const WORKER: &str = "pairs";
const PAIRS: u64 = 200_000;

#[derive(Default)]
pub struct Instructions(Repeatable);

/// A subject's library, and the level that it is asked for.
fn library_and_level(subject: &str) -> (&str, &str) {
    (subject.strip_prefix("larder-")).map_or((subject, "off"), |level| (LARDER, level))
}

fn count(case: &str, subject: &str) -> Result<Figures> {
    let (library, level) = library_and_level(subject);
    let profile = builder::target_dir().join(format!("callgrind.{case}.{subject}"));
    let mut valgrind = Command::new("valgrind");
    // The longest interval leaves the samples themselves out.
    valgrind.envs([("LARDER_TRACK", level), ("LARDER_SAMPLE_BYTES", "1GiB")]);
    isolated(&mut valgrind)
        .envs(libraries::preload(library)?.map(|library| ("LD_PRELOAD", library)))
        .args(["--tool=callgrind", "--compress-strings=no"])
        .arg(format!("--callgrind-out-file={}", profile.display()))
        .arg(cxx::worker_path(WORKER))
        .args([case, &PAIRS.to_string()]);
    output_of(&mut valgrind)?;

    let profile = fs::read_to_string(profile)?;
    let (calls, instructions) = calls_from("counted", &profile).context("a malformed profile")?;
    ensure!(calls == 2 * PAIRS, "callgrind saw {calls} calls");
    let tenths = (10.0 * instructions as f64 / PAIRS as f64).round();
    Ok(vec![("instructions".into(), tenths / 10.0)])
}

/// How many calls a function made, and how many instructions they took in all.
fn calls_from(function: &str, profile: &str) -> Option<(u64, u64)> {
    let (mut calls, mut instructions, mut inside) = (0, 0, false);
    let mut lines = profile.lines();
    while let Some(line) = lines.next() {
        if let Some(name) = line.strip_prefix("fn=") {
            inside = name == function;
        } else if let Some(call) = line.strip_prefix("calls=").filter(|_| inside) {
            calls += call.split(' ').next()?.parse::<u64>().ok()?;
            instructions += lines.next()?.split(' ').nth(1)?.parse::<u64>().ok()?;
        }
    }
    Some((calls, instructions))
}

impl Suite for Instructions {
    fn cases(&self) -> Vec<&'static str> {
        vec![MALLOC, "new-delete"]
    }

    fn subjects(&self) -> Vec<&'static str> {
        vec![LARDER, CATEGORIES, SAMPLED, MIMALLOC, "glibc"]
    }

    fn method(&self, _: &Options) -> String {
        "Instructions of one allocation and its free, each subject preloaded; counted once".into()
    }

    fn build(&self, subject: &str, _: &Options) -> Result<()> {
        libraries::build(library_and_level(subject).0)
    }

    fn build_shared(&self) -> Result<()> {
        cxx::plain_worker(WORKER, &["pairs.cpp"])
    }

    fn measure(&self, case: &str, subject: &str, _: &Options) -> Result<Figures> {
        self.0.measure_once(case, subject, || count(case, subject))
    }

    fn targets(&self, rows: &[Row]) -> Vec<Target> {
        let row = rows.iter().find(|row| row.case == MALLOC);
        let excess = |what, bound, subject, base| {
            let excess = row.and_then(|row| Some(row.median(subject)? - row.median(base)?));
            Target::new(what, AtMost(bound), excess).in_unit("")
        };
        vec![
            excess("malloc and free, beyond mimalloc's", 6.0, LARDER, MIMALLOC),
            excess("Added by `categories`", 12.0, CATEGORIES, LARDER),
            excess("Added by `sampled`, between samples", 16.0, SAMPLED, LARDER),
        ]
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_calls_of_the_named_function_count() {
        let profile = "fn=main\ncfn=counted\ncalls=1 0\n0 900\n\
            fn=counted\n0 70\ncfn=malloc\ncalls=10 4\n0 160\n+1 5\ncfn=free\ncalls=10 9\n* 200\n\
            fn=malloc\ncfn=refill\ncalls=2 0\n0 40\n";
        assert_eq!(super::calls_from("counted", profile), Some((20, 360)));
    }
}
