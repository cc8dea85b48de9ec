//! A small headless game, written twice, that records itself for the Memory tool.
//!
//! [`rules`] is the game, and does not choose where its memory comes from. [`tuned`] gives each part
//! the allocator that suits it. [`naive`] has the same files, with everything on the heap, one leak
//! and one oversized list.

#![forbid(unsafe_code)]

mod naive;
mod rules;
mod summary;
mod tuned;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use larder::track::{self, Category, Recording};
use larder_capture::{Analysis, Capture};

use rules::Checksum;

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const THREADS: usize = 4;
/// Enough to get past the standard library's calls in a debug build, which inlines none of them.
const STACK_DEPTH: usize = 32;
const BUDGETS: [(&str, usize); 8] = [
    ("Audio", 512 << 10),
    ("Interface", 64 << 10),
    ("Level", 512 << 10),
    ("Meshes", 1536 << 10),
    ("Pathfinding", 64 << 10),
    ("Rendering", 256 << 10),
    ("Shots", 64 << 10),
    ("Textures", 2 << 20),
];

/// Plays a small headless game, and writes a capture of its memory and a page to read it in.
#[derive(Parser)]
struct Options {
    /// Do the same work on the plain heap, with one leak
    #[arg(long)]
    naive: bool,
    /// How many frames each level lasts
    #[arg(long, value_name = "N", default_value_t = 600)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=36_000))]
    frames: u32,
    /// How much to track: categories, sampled or full
    #[arg(long, value_name = "LEVEL", default_value = "full")]
    track: track::Level,
    /// The folder for the capture and the page
    #[arg(long, value_name = "FOLDER", default_value = "target/demo")]
    out: PathBuf,
}

impl Options {
    fn name(&self) -> &'static str {
        if self.naive { "naive" } else { "tuned" }
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.out.join(self.name()).with_extension(extension)
    }
}

fn record(options: &Options, path: &Path) -> Result<Checksum> {
    track::set_stack_depth(STACK_DEPTH)?;
    track::set_level(options.track)?;
    for (name, bytes) in BUDGETS {
        Category::named(name).set_budget(Some(bytes));
    }
    // A game would warn on screen. Here the summary names the budgets that were broken.
    track::set_budget_handler(Some(|_| {}));

    fs::create_dir_all(&options.out)?;
    let recording = Recording::start(path)?;
    let threads = rayon::ThreadPoolBuilder::new().num_threads(THREADS);
    // The game runs inside the pool, since rayon allocates to queue jobs that come from outside.
    let checksum = threads.build()?.install(|| match options.naive {
        true => Ok(naive::play(options.frames)),
        false => tuned::play(options.frames),
    })?;
    recording.finish()?;
    track::set_level(track::Level::Off)?;
    Ok(checksum)
}

fn write_page(analysis: &Analysis, path: &Path) -> io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    analysis.write_page(&mut file)?;
    file.flush()
}

fn run(options: &Options) -> Result<()> {
    let path = options.file("larder");
    let checksum = record(options, &path)
        .map_err(|error| format!("cannot record {}: {error}", path.display()))?;

    larder_capture::embed_symbols(&path)?;
    let capture = Capture::open(&path)?;
    let mut analysis = Analysis::new(&capture);
    analysis.select(Some(summary::FROM), Some(summary::TO))?;
    let page = options.file("html");
    write_page(&analysis, &page)
        .map_err(|error| format!("cannot write {}: {error}", page.display()))?;

    let mut out = io::stdout().lock();
    Ok(summary::write(&mut out, options, checksum, &analysis)?)
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("larder-demo: {error}");
            ExitCode::FAILURE
        }
    }
}
