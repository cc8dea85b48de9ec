//! Walks every map of a DOOM WAD file through an asset cache, and checks each byte that it is given.
//!
//! Run it with `cargo run --release -p larder --example wad_cache -- freedoom2.wad --budget 2MiB`.
//! The zone is used in `assets.rs` and `walk.rs`. The other files read the format and report.

mod assets;
mod check;
mod error;
mod fields;
mod map;
mod patch;
mod report;
#[cfg(test)]
mod tests;
mod texture;
mod wad;
mod walk;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use error::{Context, Error, Result};
use report::Report;
use wad::Wad;

const DEFAULT_BUDGET: usize = 2 << 20;

struct Options {
    path: PathBuf,
    budget: usize,
}

impl Options {
    fn parse(mut arguments: impl Iterator<Item = OsString>) -> Result<Self> {
        let (mut path, mut budget) = (None, DEFAULT_BUDGET);
        while let Some(argument) = arguments.next() {
            let text = argument.to_string_lossy();
            if text == "--budget" {
                budget = parse_budget(&arguments.next().unwrap_or_default().to_string_lossy())?;
            } else if let Some(size) = text.strip_prefix("--budget=") {
                budget = parse_budget(size)?;
            } else if text.starts_with('-') || path.is_some() {
                return Err(Error::Usage(format!("unexpected argument {text:?}")));
            } else {
                path = Some(PathBuf::from(argument));
            }
        }
        let path = path.ok_or(Error::Usage("no file was named".into()))?;
        Ok(Self { path, budget })
    }
}

fn parse_budget(text: &str) -> Result<usize> {
    larder::size::parse(text).map_err(|cause| Error::Usage(format!("--budget {text:?}: {cause}")))
}

fn run(arguments: impl Iterator<Item = OsString>) -> Result<Report> {
    let Options { path, budget } = Options::parse(arguments)?;
    Wad::open(&path)
        .and_then(|wad| walk::every_map(&wad, budget))
        .within(path.display())
}

fn main() -> ExitCode {
    let report = run(std::env::args_os().skip(1));
    match report.and_then(|report| Ok(write!(io::stdout(), "{report}")?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("wad_cache: {error}");
            ExitCode::FAILURE
        }
    }
}
