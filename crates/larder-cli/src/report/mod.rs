//! `larder report`: shows what `larder-capture` finds in a capture.

mod table;
mod text;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use larder_capture::{Capture, Error, Rank, Report};

use crate::plain::{plain, plain_json};

#[derive(clap::Args)]
pub struct Options {
    /// A capture, as written by `larder run -o FILE`
    file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// How many sites and faults to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// What to rank sites by
    #[arg(long, value_enum, ignore_case = true, default_value_t = Order::AllocatedBytes)]
    by: Order,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Order {
    /// All the bytes they allocated
    AllocatedBytes,
    /// All the blocks they allocated
    Allocations,
    /// The bytes they hold at the end
    LiveBytes,
    /// The blocks they hold at the end
    LiveBlocks,
    /// The most bytes they held at once
    PeakBytes,
}

impl Order {
    fn rank(self) -> (Rank, &'static str) {
        match self {
            Self::AllocatedBytes => (Rank::AllocatedBytes, "bytes allocated"),
            Self::Allocations => (Rank::Allocations, "allocations"),
            Self::LiveBytes => (Rank::LiveBytes, "bytes live at the end"),
            Self::LiveBlocks => (Rank::LiveBlocks, "blocks live at the end"),
            Self::PeakBytes => (Rank::PeakBytes, "peak bytes"),
        }
    }
}

pub fn run(options: &Options) -> ExitCode {
    let capture = match load(options) {
        Ok(capture) => capture,
        Err(error) => {
            eprintln!(
                "larder: cannot read {}: {error}",
                plain(options.file.display())
            );
            return ExitCode::FAILURE;
        }
    };
    let (rank, ranked_by) = options.by.rank();
    let report = Report::new(&capture, rank, options.top);
    let mut out = io::BufWriter::new(io::stdout().lock());
    let shown = if options.json {
        json(&report, &mut out)
    } else {
        text::show(&report, ranked_by, &mut out)
    };
    match shown.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("larder: cannot write the report: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// A capture that has no names yet gets them from this machine, for this report only.
fn load(options: &Options) -> Result<Capture, Error> {
    let mut capture = Capture::open(&options.file)?;
    if !capture.has_symbols() {
        for (module, reason) in capture.symbolize()?.unusable {
            eprintln!("larder: warning: no names from {}: {reason}", plain(module));
        }
    }
    Ok(capture)
}

fn json(report: &Report, out: &mut impl Write) -> io::Result<()> {
    // A script may never look at the field.
    for warning in &report.warnings {
        eprintln!("larder: warning: {warning}");
    }
    writeln!(
        out,
        "{}",
        plain_json(&serde_json::to_string_pretty(report)?)
    )
}
