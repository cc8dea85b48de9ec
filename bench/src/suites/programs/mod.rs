//! The `programs` suite: the repository's workloads, with each subject preloaded.

mod memcheck;

pub use memcheck::Memcheck;

use super::Suite;
use crate::results::Bound::AtMost;
use crate::results::{LARDER, Row, Target, geometric_mean, with_metric};
use crate::runner::{Figures, isolated, output_of};
use crate::{builder, libraries, options::Options};
use anyhow::{Result, bail, ensure};
use std::{cell::RefCell, collections::HashMap, process::Command};

/// The folders of workloads/.
pub const PROGRAMS: [&str; 8] = [
    "lua", "python", "sqlite", "godot", "love", "doom", "openttd", "clang",
];
const PEERS: [&str; 7] = [
    "mimalloc",
    "mimalloc2",
    "snmalloc",
    "rpmalloc",
    "jemalloc",
    "tcmalloc",
    "glibc",
];

#[derive(Default)]
pub struct Programs {
    /// Each program's run on glibc, untimed. It also brings the program into the page cache.
    references: RefCell<HashMap<String, Run>>,
}

impl Programs {
    /// The figures of a run, if it ended as on glibc.
    fn compare(&self, case: &str, run: Run) -> Result<Figures> {
        let mut references = self.references.borrow_mut();
        if !references.contains_key(case) {
            references.insert(case.into(), Run::of(case, "glibc")?);
        }
        let usual = &references[case].outcome;
        ensure!(
            run.outcome == *usual,
            "it gave {}, where glibc gave {usual}",
            run.outcome
        );
        Ok(vec![
            ("ns".into(), run.seconds * 1e9),
            ("rss_mib".into(), run.peak_kib / 1024.0),
        ])
    }
}

impl Suite for Programs {
    fn cases(&self) -> Vec<&'static str> {
        PROGRAMS.into()
    }

    fn subjects(&self) -> Vec<&'static str> {
        [LARDER].into_iter().chain(PEERS).collect()
    }

    fn method(&self, _: &Options) -> String {
        "Each subject preloaded; every run gave glibc's output and exit code".into()
    }

    fn build(&self, subject: &str, _: &Options) -> Result<()> {
        libraries::build(subject)
    }

    fn measure(&self, case: &str, subject: &str, _: &Options) -> Result<Figures> {
        self.compare(case, Run::of(case, subject)?)
    }

    fn targets(&self, rows: &[Row]) -> Vec<Target> {
        let times = PEERS.into_iter().filter_map(|peer| {
            let ratios = with_metric(rows, "ns").filter_map(|row| row.larder_over(peer));
            Some((peer, geometric_mean(ratios)?))
        });
        let peaks = with_metric(rows, "rss_mib")
            .filter_map(|row| Some((row.case, row.larder_over("glibc")?)));
        vec![
            Target::for_each(
                "Geometric-mean time over the best peer's",
                AtMost(1.0),
                times,
            ),
            Target::for_each(
                "Peak memory over glibc's, worst program",
                AtMost(1.1),
                peaks,
            ),
        ]
    }
}

struct Run {
    /// What must not depend on the allocator.
    outcome: String,
    seconds: f64,
    peak_kib: f64,
}

impl Run {
    /// Variables and a prefix for the program may follow.
    fn command(case: &str) -> Command {
        let mut command = Command::new(builder::repository().join("workloads/run"));
        // glibc goes through `env` too, so that every subject pays for it.
        isolated(&mut command).args([case, "env"]);
        command
    }

    fn of(case: &str, subject: &str) -> Result<Self> {
        let mut command = Self::command(case);
        if let Some(library) = libraries::preload(subject)? {
            command.arg(format!("LD_PRELOAD={library}"));
        }
        Self::by(&mut command)
    }

    fn by(command: &mut Command) -> Result<Self> {
        let line = output_of(command)?;
        let [_, exit, seconds, peak_kib, hash] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            bail!("workloads/run printed `{}`", line.trim());
        };
        ensure!(
            hash != "EMPTY",
            "no output, and exit code {exit} (workloads/packages lists what must be installed)"
        );
        Ok(Self {
            outcome: format!("exit code {exit} and output hash {hash}"),
            seconds: seconds.parse()?,
            peak_kib: peak_kib.parse()?,
        })
    }
}
