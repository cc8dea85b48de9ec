//! `larder check`: holds a capture against a budget file, or writes one.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use larder_capture::units::{Count, Margin, Size};
use larder_capture::{Budget, BudgetError, Capture, Measure, Outcome, Verdict, child_captures};

use crate::failure::Failure;
use crate::plain::plain;
use crate::show::{self, Stacks, counted};
use crate::{input, output, progress};

const BROKEN: u8 = 1;
/// As for a bad flag, so that a script can tell a worse program from a faulty gate.
const NO_VERDICT: u8 = 2;
/// The category of growth in a module's variables.
const STATIC_DATA: &str = "static data";

#[derive(clap::Args)]
#[command(
    after_help = "The status is 0 if the budget is kept, 1 if it is broken, and 2 if it \
                        cannot be checked."
)]
pub struct Options {
    /// A capture, as written by `larder run -o FILE`. Those of its child processes are checked too
    file: PathBuf,
    /// The budget file
    #[arg(long, value_name = "FILE", default_value = "budget.toml")]
    budget: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// How many callers to name for each broken limit
    #[arg(long, value_name = "N", default_value_t = 5)]
    top: usize,
    #[command(flatten)]
    stacks: Stacks,
    /// Write the budget file from this capture's figures
    #[arg(long, conflicts_with_all = ["json", "top", "whole"])]
    init: bool,
    /// With --init: how far above the figures to set the limits, in percent
    #[arg(long, value_name = "PERCENT", default_value_t = 20, value_parser = percent, requires = "init")]
    headroom: u32,
    /// With --init: the frame number or mark at which the budget's frames begin
    #[arg(long, value_name = "POINT", requires = "init")]
    from: Option<String>,
    /// With --init: where they end
    #[arg(long, value_name = "POINT", requires = "init")]
    to: Option<String>,
    /// With --init: replace the budget file if it exists
    #[arg(long, requires = "init")]
    force: bool,
}

fn percent(text: &str) -> Result<u32, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end();
    number
        .parse()
        .or(Err("expected a whole number of percent, such as 20"))
}

pub fn run(options: &Options) -> ExitCode {
    let passed = match options.init {
        true => init(options).map(|()| true),
        false => check(options),
    };
    match passed {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(BROKEN),
        Err(failure) => {
            eprintln!("larder: {failure}");
            ExitCode::from(NO_VERDICT)
        }
    }
}

/// An error that is about no line of the budget is told of `subject`.
fn located(error: &BudgetError, budget: &Path, subject: &Path) -> Failure {
    Failure::new(match error.line() {
        Some(line) => format!("{}:{line}: {}", budget.display(), error.message()),
        None => format!("{}: {error}", subject.display()),
    })
}

fn read_budget(path: &Path) -> Result<Budget, Failure> {
    // One byte more shows that it is too large, however large it is.
    let (mut bytes, most) = (Vec::new(), Budget::MAX_FILE_BYTES as u64 + 1);
    let read = File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes));
    read.map_err(|error| {
        let hint = match error.kind() {
            io::ErrorKind::NotFound => "; --init writes one",
            _ => "",
        };
        Failure::new(format_args!(
            "cannot read {}: {error}{hint}",
            path.display()
        ))
    })?;
    Budget::parse(&bytes).map_err(|error| located(&error, path, path))
}

/// A capture, and those of the processes that its program started.
fn load_run(file: &Path) -> Result<Vec<Capture>, Failure> {
    let capture = input::load(file)?;
    let children = child_captures(file, &capture);
    let children = children.iter().map(|path| {
        let why =
            |error| Failure::new(format_args!("{error}; it is a child's, and is checked too"));
        input::load(path).map_err(why)
    });
    [Ok(capture)].into_iter().chain(children).collect()
}

fn check(options: &Options) -> Result<bool, Failure> {
    let budget = read_budget(&options.budget)?;
    let captures = load_run(&options.file)?;
    let verdict = progress::during("checking", || budget.check_run(&captures, options.top))
        .map_err(|error| located(&error, &options.budget, &options.file))?;
    match options.json {
        true => output::print_json(&verdict, &verdict.warnings)?,
        false => output::print(|out| show(&verdict, options, out))?,
    }
    Ok(verdict.passed)
}

fn init(options: &Options) -> Result<(), Failure> {
    let (path, name) = (&options.budget, options.budget.display());
    let captures = load_run(&options.file)?;
    let (from, to) = (options.from.as_deref(), options.to.as_deref());
    let draft = || Budget::draft_run(&captures, from, to, options.headroom);
    let text = progress::during("measuring", draft);
    let text = text.map_err(|error| located(&error, path, &options.file))?;
    if !options.force && fs::metadata(path).is_ok_and(|it| it.is_file()) {
        return Err(Failure::new(format_args!(
            "{name} exists; --force replaces it"
        )));
    }
    output::write_file(path, |out| out.write_all(text.as_bytes()))?;
    if !captures.iter().all(Capture::is_complete) {
        output::warn("the capture is truncated, so the budget sets allow_truncated");
    }
    eprintln!(
        "larder: wrote {}, with {}% of headroom",
        plain(name),
        options.headroom
    );
    Ok(())
}

fn subject(outcome: &Outcome) -> String {
    let what = match (&outcome.category, outcome.measure) {
        (Some(name), _) => format!("peak of category {}", plain(name)),
        (_, Measure::PeakBytes) => "peak".into(),
        (_, Measure::ResidentBytes) => "resident memory".into(),
        (_, Measure::GrowthBytes) => "growth".into(),
        (_, Measure::FrameAllocations) => "allocations in the worst frame".into(),
        (_, Measure::FrameBytes) => "bytes allocated in the worst frame".into(),
        (_, Measure::MedianAllocations) => "allocations in the median frame".into(),
        (_, Measure::ThreadAllocations) => {
            let name = outcome.thread.as_deref().unwrap_or_default();
            format!("allocations of thread {} in its worst frame", plain(name))
        }
        (_, other) => format!("{other:?}"),
    };
    match &outcome.process {
        Some(process) => format!("{what}, in {}", plain(process)),
        None => what,
    }
}

fn figure(outcome: &Outcome, amount: u64) -> String {
    match outcome.measure.is_bytes() {
        true => Size(amount).to_string(),
        false => Count(amount).to_string(),
    }
}

fn with_error(outcome: &Outcome, amount: u64, error: u64) -> String {
    let (value, error) = (amount as f64, error as f64);
    Margin { value, error }.show(|it| figure(outcome, it as u64))
}

fn show(verdict: &Verdict, options: &Options, out: &mut impl Write) -> io::Result<()> {
    show::warnings(&verdict.warnings, out)?;
    let mut all = Vec::new();
    for (word, outcomes) in [
        ("ok", &verdict.kept),
        ("OVER", &verdict.breaches),
        ("unknown", &verdict.undecided),
    ] {
        all.extend(outcomes.iter().map(|outcome| (word, outcome)));
    }
    all.sort_by_key(|(_, outcome)| outcome.line);
    let rows = (all.iter()).map(|&(word, it)| {
        let measured = with_error(it, it.measured, it.measured_error);
        let note = it.evidence.clone().filter(|_| word == "ok");
        (
            [word.into(), measured, figure(it, it.limit), subject(it)],
            Vec::from_iter(note),
        )
    });
    show::table_with_notes(out, ["", "measured", "limit", "what"], rows)?;
    for outcome in &verdict.breaches {
        show_breach(outcome, options, out)?;
    }
    let limits = counted(all.len() as u64, "limit");
    match verdict.breaches.len() {
        0 => writeln!(out, "\nPassed: {limits} kept."),
        broken => writeln!(out, "\nFailed: {broken} of {limits} broken."),
    }
}

fn show_breach(breach: &Outcome, options: &Options, out: &mut impl Write) -> io::Result<()> {
    let (file, excess) = (
        plain(options.budget.display()),
        breach.measured - breach.limit,
    );
    let (line, subject, excess) = (breach.line, subject(breach), figure(breach, excess));
    writeln!(out, "\n{file}:{line}: {subject}: {excess} over the limit")?;
    if breach.origins.is_empty() {
        return Ok(());
    }
    let rows = breach.origins.iter().map(|share| {
        let (caller, mut notes) = options.stacks.describe(&share.origin);
        if share.origin.category == STATIC_DATA && share.origin.stack.is_empty() {
            notes.push(plain(&share.origin.caller));
        }
        (
            [with_error(breach, share.amount, share.amount_error), caller],
            notes,
        )
    });
    show::table_with_notes(
        out,
        ["", breach.evidence.as_deref().unwrap_or_default()],
        rows,
    )?;
    let has_no_caller = breach.origins.iter().all(|it| it.origin.site_count == 0);
    let outside = [STATIC_DATA, "mappings", "thread stacks"];
    let is_outside = (breach.origins.iter()).all(|it| outside.contains(&&*it.origin.category));
    if has_no_caller && !is_outside && breach.measure != Measure::ResidentBytes {
        writeln!(
            out,
            "  No caller can be named. A capture at level `full` may name one."
        )?;
    }
    Ok(())
}
