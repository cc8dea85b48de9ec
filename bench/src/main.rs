//! Runs Larder beside its peers and prints the figures. See README.md.

mod builder;
mod ceilings;
mod cxx;
mod libraries;
mod options;
mod overrides;
mod report;
mod results;
mod runner;
mod suites;

use anyhow::Context;
use clap::Parser;
use std::io::{self, Write};
use std::process::ExitCode;

fn main() -> ExitCode {
    match run(options::Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: options::Options) -> anyhow::Result<()> {
    let suite = options.suite.load(&options);
    let cases = options.select_cases(suite.cases())?;
    let subjects = options.select_subjects(suite.subjects())?;

    if !options.no_build {
        suite.build_shared()?;
        for subject in &subjects {
            suite.build(subject, &options)?;
        }
    }
    if options.build_only {
        return Ok(());
    }

    let rows = runner::interleave(&cases, &subjects, options.runs.into(), |case, subject| {
        suite.measure(case, subject, &options)
    })?;
    let text = if options.json {
        report::json(&rows)
    } else {
        let whole = (cases.len(), subjects.len()) == (suite.cases().len(), suite.subjects().len());
        let note = if whole {
            ""
        } else {
            ", on the chosen cases and subjects only"
        };
        let method = suite.method(&options);
        let table = report::table(&rows, &subjects);
        let targets = report::targets(&suite.targets(&rows));
        format!(
            "{method}; medians of {}{note}\n\n{table}\n{targets}",
            options.runs
        )
    };
    io::stdout().write_all(text.as_bytes())?;
    if let Some(path) = &options.at_most {
        let check = || ceilings::check(&rows, &std::fs::read_to_string(path)?);
        check().with_context(|| format!("compared with {}", path.display()))?;
    }
    Ok(())
}
