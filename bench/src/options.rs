//! The command line.

use crate::suites::SuiteName;
use anyhow::{Result, ensure};

/// Runs Larder beside its peers: a fresh process for each measurement, subjects interleaved.
#[derive(clap::Parser)]
pub struct Options {
    /// The suite to run
    pub suite: SuiteName,
    /// Print one JSON object a line instead of the table
    #[arg(long)]
    pub json: bool,
    /// Run only the cases whose names contain one of these
    #[arg(long, value_name = "SUBSTR,..", value_delimiter = ',')]
    case: Vec<String>,
    /// Leave out the cases whose names contain one of these
    #[arg(long, value_name = "SUBSTR,..", value_delimiter = ',')]
    skip: Vec<String>,
    /// Run only these subjects
    #[arg(long, value_name = "NAME,..", value_delimiter = ',')]
    subject: Vec<String>,
    /// How many measurements each median is taken from
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    #[arg(default_value_if("suite", "region", "3"))]
    pub runs: u16,
    /// Use workers built without link-time optimisation
    #[arg(long)]
    pub no_lto: bool,
    /// In `programs`, compare the guard level with Valgrind's memcheck instead, which takes minutes
    #[arg(long)]
    pub memcheck: bool,
    /// Fail if a figure is above the one in this file, which an earlier run printed with --json
    #[arg(long, value_name = "FILE")]
    pub at_most: Option<std::path::PathBuf>,
    /// Measure what was last built
    #[arg(long, conflicts_with = "build_only")]
    pub no_build: bool,
    /// Build and stop
    #[arg(long)]
    pub build_only: bool,
}

type Names = Vec<&'static str>;

impl Options {
    pub fn select_cases(&self, all: Names) -> Result<Names> {
        let contains = |name: &str, part: &str| name.contains(part);
        let mut cases = select("case", all.clone(), &self.case, contains)?;
        if !self.skip.is_empty() {
            let skipped = select("case", all, &self.skip, contains)?;
            cases.retain(|case| !skipped.contains(case));
        }
        ensure!(!cases.is_empty(), "--skip leaves no case to run");
        Ok(cases)
    }

    pub fn select_subjects(&self, all: Names) -> Result<Names> {
        select("subject", all, &self.subject, |name, given| name == given)
    }
}

fn select(
    kind: &str,
    mut all: Names,
    wanted: &[String],
    matches: fn(&str, &str) -> bool,
) -> Result<Names> {
    for given in wanted {
        let known = all.iter().any(|name| matches(name, given));
        ensure!(
            known,
            "no {kind} matches `{given}`; this suite has {}",
            all.join(", ")
        );
    }
    all.retain(|name| wanted.is_empty() || wanted.iter().any(|given| matches(name, given)));
    Ok(all)
}
