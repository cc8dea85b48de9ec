//! Real programs under `larder run` and heaptrack. Times are the whole command's: `capture_ns`
//! includes writing a capture and naming its sites, which heaptrack always does.

use super::{FULL, FULLY_TRACKED, GLIBC, HEAPTRACK, OFF, SAMPLED, level_of};
use crate::builder::{cargo_build, repository, target_dir};
use crate::runner::{Figures, isolated, output_of};
use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use std::{
    cell::RefCell, collections::HashMap, fs, path::PathBuf, process::Command, time::Instant,
};

/// The share of all bytes allocated from which a site's estimate is judged.
const LARGE_SITE: f64 = 0.1;

#[derive(Default)]
pub struct Programs {
    /// Each program's untimed runs, on glibc and at level `full`.
    usual: RefCell<HashMap<String, Run>>,
    large_sites: RefCell<HashMap<String, Sites>>,
}

/// Bytes allocated, by stack.
type Sites = HashMap<String, f64>;

fn larder() -> PathBuf {
    repository().join("target/release/larder")
}

fn folder() -> PathBuf {
    target_dir().join("track-run")
}

pub fn build(subject: &str) -> Result<()> {
    match subject {
        OFF | SAMPLED | FULL => cargo_build(repository(), "larder-cli", "release"),
        HEAPTRACK => output_of(Command::new("heaptrack").arg("--version")).map(drop),
        _ => Ok(()),
    }
}

impl Programs {
    pub fn measure(&self, case: &str, subject: &str) -> Result<Figures> {
        let fully = FULLY_TRACKED.contains(&case);
        if !([OFF, SAMPLED].contains(&subject)
            || fully && [FULL, HEAPTRACK, GLIBC].contains(&subject))
        {
            return Ok(Figures::new());
        }
        let (mut usual, mut large_sites) = (self.usual.borrow_mut(), self.large_sites.borrow_mut());
        if !usual.contains_key(case) {
            usual.insert(case.into(), Run::of(case, GLIBC, false)?);
        }
        if fully && subject == SAMPLED && !large_sites.contains_key(case) {
            Run::of(case, FULL, true)?;
            large_sites.insert(case.into(), large_sites_of_capture()?);
        }

        let run = |capture| Run::of(case, subject, capture)?.if_like(&usual[case]);
        let mut figures = Vec::new();
        if subject != HEAPTRACK {
            let run = run(false)?;
            figures.extend([
                ("ns", run.seconds * 1e9),
                ("rss_mib", run.peak_kib / 1024.0),
            ]);
        }
        if [SAMPLED, FULL, HEAPTRACK].contains(&subject) {
            figures.push(("capture_ns", run(true)?.seconds * 1e9));
        }
        match subject {
            HEAPTRACK => figures.push(("allocations", heaptracks_count()?)),
            FULL => {
                let start = Instant::now();
                let report = report(10)?;
                figures.push(("report_ns", start.elapsed().as_nanos() as f64));
                figures.push(("allocations", number(&report["allocations"])?));
                figures.push((
                    "tracker_mib",
                    number(&report["tracker_bytes"])? / f64::from(1 << 20),
                ));
            }
            SAMPLED if fully => {
                let (exact, estimates) = (&large_sites[case], sites(&report(100)?)?);
                let errors = (exact.iter()).map(|(stack, bytes)| {
                    (estimates.get(stack).unwrap_or(&0.0) / bytes - 1.0).abs()
                });
                figures.push(("large_sites", exact.len() as f64));
                figures.extend(errors.reduce(f64::max).map(|worst| ("site_error", worst)));
            }
            _ => {}
        }
        Ok(figures
            .into_iter()
            .map(|(metric, value)| (metric.into(), value))
            .collect())
    }
}

struct Run {
    exit: String,
    result: String,
    seconds: f64,
    peak_kib: f64,
}

impl Run {
    /// Leaves its files in `folder`, until the next run.
    fn of(case: &str, subject: &str, capture: bool) -> Result<Self> {
        if folder().exists() {
            fs::remove_dir_all(folder())?;
        }
        let mut command = Command::new(repository().join("workloads/run"));
        isolated(&mut command).arg(case).env("KEEP", folder());
        if let Some(level) = level_of(subject) {
            command
                .arg(larder())
                .args(["run", "--quiet", "--track", level]);
            command
                .args(capture.then_some("--output=capture"))
                .arg("--");
        } else if subject == HEAPTRACK {
            command.args(["heaptrack", "--output", "capture"]);
        }
        let line = output_of(&mut command)?;
        let [_, exit, seconds, peak_kib, hash] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            bail!("workloads/run printed `{}`", line.trim());
        };
        ensure!(
            hash != "EMPTY",
            "no output, and exit code {exit} (workloads/packages lists what must be installed)"
        );
        Ok(Self {
            exit: exit.into(),
            result: fs::read_to_string(folder().join("result"))?,
            seconds: seconds.parse()?,
            peak_kib: peak_kib.parse()?,
        })
    }

    fn if_like(self, usual: &Self) -> Result<Self> {
        // heaptrack adds lines of its own to the program's output.
        ensure!(
            self.exit == usual.exit && self.result.contains(&usual.result),
            "it exited with {} and gave {:?}, unlike on glibc",
            self.exit,
            self.result
        );
        Ok(self)
    }
}

fn heaptracks_count() -> Result<f64> {
    let log = fs::read_to_string(folder().join("stderr"))?;
    let count = log
        .lines()
        .find_map(|line| line.strip_prefix("\tallocations:"));
    Ok(count
        .context("heaptrack printed no count")?
        .trim()
        .parse()?)
}

/// The last run's report, with the sites that allocated the most bytes.
fn report(sites: usize) -> Result<Value> {
    let mut command = Command::new(larder());
    command.args(["report", "--json", "--top", &sites.to_string()]);
    let report: Value = serde_json::from_str(&output_of(command.arg(folder().join("capture")))?)?;
    ensure!(report["complete"] == true, "the capture is incomplete");
    ensure!(
        report["untracked"] == 0,
        "{} events are untracked",
        report["untracked"]
    );
    Ok(report)
}

fn number(value: &Value) -> Result<f64> {
    value.as_f64().context("the report lacks a figure")
}

/// Larder's own frames are gone from a report's stacks, so sites that differ only there add up.
fn sites(report: &Value) -> Result<Sites> {
    let mut sites = Sites::new();
    for site in report["sites"]
        .as_array()
        .context("the report has no sites")?
    {
        *sites.entry(site["stack"].to_string()).or_default() += number(&site["allocated_bytes"])?;
    }
    Ok(sites)
}

fn large_sites_of_capture() -> Result<Sites> {
    // All of an interpreter's stacks would take gigabytes as JSON.
    let report = report(100)?;
    let (mut sites, total) = (sites(&report)?, number(&report["allocated_bytes"])?);
    sites.retain(|_, bytes| *bytes >= total * LARGE_SITE);
    Ok(sites)
}
