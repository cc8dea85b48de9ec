//! `larder report`: shows what `larder-capture` finds in a capture.

mod categories;
mod lists;
mod moment;
mod process;
mod rankings;
mod threads;
mod timing;
mod totals;

use std::io::{self, Write};
use std::path::PathBuf;

use larder_capture::{Rank, Report};

use crate::failure::Failure;
use crate::input::{self, Points};
use crate::show::Stacks;
use crate::{output, progress};

#[derive(clap::Args)]
pub struct Options {
    /// A capture, as written by `larder run -o FILE`
    file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// How many entries to list in each ranking, and how many faults
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// What to rank callers and sites by
    #[arg(long, value_enum, ignore_case = true, default_value_t = Order::AllocatedBytes)]
    by: Order,
    /// Show what was live then, in place of the peak: `end`, a frame number, a time such as `2.5s`,
    /// or a mark, where `name#2` is the second of that name
    #[arg(long, value_name = "MOMENT")]
    at: Option<String>,
    #[command(flatten)]
    points: Points,
    #[command(flatten)]
    stacks: Stacks,
    /// List single sites in place of callers, with their wrappers unfolded
    #[arg(long)]
    sites: bool,
    /// Write a page that works offline to this file, and print nothing
    #[arg(long, value_name = "OUT", conflicts_with_all = ["json", "top", "at", "by", "whole", "sites"])]
    html: Option<PathBuf>,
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

pub fn run(options: &Options) -> Result<(), Failure> {
    let capture = input::load(&options.file)?;
    let analysis = options.points.analyse(&capture, &options.file)?;
    if let Some(page) = &options.html {
        return output::write_file(page, |out| analysis.write_page(out));
    }
    let (rank, _) = options.by.rank();
    let moment = options.at.as_deref().map(|at| analysis.at(at, options.top));
    let moment = moment.transpose().map_err(|error| {
        let forms = "--at takes peak, end, a frame number, a time such as 2.5s, or a mark's name";
        Failure::new(format_args!(
            "{}: {error} ({forms})",
            options.file.display()
        ))
    })?;
    let mut report = progress::during("ranking", || analysis.report(rank, options.top));
    report.at_peak = moment.or(report.at_peak);
    match options.json {
        true => output::print_json(&report, &report.warnings),
        false => output::print(|out| show(&report, options, out)),
    }
}

fn show(report: &Report, options: &Options, out: &mut impl Write) -> io::Result<()> {
    totals::show(report, out)?;
    process::show(report, options.stacks, out)?;
    categories::tree(report, options.top, out)?;
    lists::pools(report, out)?;
    lists::marks(report, out)?;
    lists::faults(report, out)?;
    if totals::is_untracked(report) {
        return Ok(());
    }
    moment::show(report, options, out)?;
    rankings::per_frame(report, options, out)?;
    threads::show(report, options, out)?;
    timing::show(report, options, out)?;
    rankings::growth(report, options, out)?;
    rankings::whole_run(report, options, out)
}
