//! The `larder` command.

mod plain;
mod report;
#[cfg(target_os = "linux")]
mod run;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod size;
mod symbolize;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The memory system for game engines
#[derive(Parser)]
#[command(name = "larder", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program on Larder's heap, and summarise its memory use
    #[cfg(target_os = "linux")]
    Run(run::Options),
    /// Show what a capture holds: totals, categories, frames and top sites
    Report(report::Options),
    /// Write function names into a capture, so that it can be read without the binaries
    Symbolize(symbolize::Options),
}

fn main() -> ExitCode {
    match Arguments::parse().command {
        #[cfg(target_os = "linux")]
        Command::Run(options) => run::run(&options),
        Command::Report(options) => report::run(&options),
        Command::Symbolize(options) => symbolize::run(&options),
    }
}
