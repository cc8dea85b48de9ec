//! `larder export`: writes a capture in the formats of other tools.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use larder_capture::{ExportError, Extent};

use crate::failure::Failure;
use crate::input::{self, Points};
use crate::output;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("format").required(true))]
pub struct Options {
    /// A capture, as written by `larder run -o FILE`
    file: PathBuf,
    /// Write the sites as a pprof heap profile; `-` is standard output
    #[arg(long, value_name = "OUT", group = "format")]
    pprof: Option<PathBuf>,
    /// Write a row of CSV for each frame; `-` is standard output
    #[arg(long, value_name = "OUT", group = "format")]
    csv: Option<PathBuf>,
    #[command(flatten)]
    points: Points,
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let path = options.pprof.as_ref().or(options.csv.as_ref());
    let path = path.filter(|&path| path != Path::new("-"));
    if path.is_none() && options.pprof.is_some() && io::stdout().is_terminal() {
        return Err(Failure::new(
            "a pprof profile is not text; name a file for it",
        ));
    }
    let capture = input::load(&options.file)?;
    let analysis = options.points.analyse(&capture, &options.file)?;
    let extent = match (&options.points.from, &options.points.to) {
        (None, None) => Extent::Whole,
        _ => Extent::Selection,
    };
    analysis.warnings().iter().for_each(output::warn);
    let write = |out: &mut dyn Write| {
        let written = match options.pprof {
            Some(_) => analysis.write_pprof(extent, out),
            None => analysis.write_csv(extent, out),
        };
        written.map_err(|error| match error {
            ExportError::Io(error) => error,
            other => io::Error::other(other),
        })
    };
    match path {
        Some(path) => output::write_file(path, |out| write(out)),
        None => output::print(|out| write(out)),
    }
}
