//! Runs Larder beside its peers and prints the figures. See README.md.

mod builder;
mod cxx;
mod mimalloc;
mod options;
mod report;
mod results;
mod runner;
mod suites;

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
    Ok(io::stdout().write_all(text.as_bytes())?)
}
