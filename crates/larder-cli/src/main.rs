//! The `larder` command.

mod advise;
mod check;
mod debuginfod;
mod diff;
mod export;
mod failure;
mod input;
mod output;
mod plain;
mod progress;
mod report;
#[cfg_attr(not(larder_run), path = "run/unsupported.rs")]
mod run;
mod show;
mod symbolize;
mod watch;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The memory system for game engines
#[derive(Parser)]
#[command(name = "larder", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Look past this function, type, file or module for the real caller; `!NAME` stops there instead
    #[arg(long = "wrapper", value_name = "NAME", env = "LARDER_WRAPPERS")]
    #[arg(global = true, value_delimiter = ',', display_order = 100)]
    wrappers: Vec<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program on Larder's heap, and summarise its memory use
    Run(run::Options),
    /// Follow a capture in the browser while it is written
    Watch(watch::Options),
    /// Show what a capture holds: totals, what allocates every frame, and what grows
    Report(report::Options),
    /// Rank the changes that would save the most allocations
    Advise(advise::Options),
    /// Compare two captures, or two points of one
    Diff(diff::Options),
    /// Fail if a capture breaks a budget, and name the callers that broke it
    Check(check::Options),
    /// Write a capture as a pprof profile, or its frames as CSV
    Export(export::Options),
    /// Write function names into a capture, so that it can be read without the binaries
    Symbolize(symbolize::Options),
}

fn main() -> ExitCode {
    #[cfg(larder_run)]
    if run::serve_as_witness() {
        return ExitCode::SUCCESS;
    }
    let arguments = Arguments::parse();
    input::set_wrappers(arguments.wrappers);
    match arguments.command {
        Command::Run(options) => run::run(options),
        Command::Watch(options) => failure::status(watch::run(&options)),
        Command::Report(options) => failure::status(report::run(&options)),
        Command::Advise(options) => failure::status(advise::run(&options)),
        Command::Diff(options) => failure::status(diff::run(&options)),
        Command::Check(options) => check::run(&options),
        Command::Export(options) => failure::status(export::run(&options)),
        Command::Symbolize(options) => failure::status(symbolize::run(&options)),
    }
}
