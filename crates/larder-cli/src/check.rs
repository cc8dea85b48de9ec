//! `larder check`: holds a capture against a budget file, or writes one.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use larder_capture::units::{Count, Size};
use larder_capture::{Budget, BudgetError, Measure, Outcome, Verdict};

use crate::failure::Failure;
use crate::plain::plain;
use crate::show::{self, Stacks, counted};
use crate::{input, output, progress};

const BROKEN: u8 = 1;
/// As for a bad flag, so that a script can tell a worse program from a faulty gate.
const NO_VERDICT: u8 = 2;

#[derive(clap::Args)]
#[command(
    after_help = "The status is 0 if the budget is kept, 1 if it is broken, and 2 if it \
                        cannot be checked."
)]
pub struct Options {
    /// A capture, as written by `larder run -o FILE`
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

fn check(options: &Options) -> Result<bool, Failure> {
    let budget = read_budget(&options.budget)?;
    let capture = input::load(&options.file)?;
    let verdict = progress::during("checking", || budget.check(&capture, options.top))
        .map_err(|error| located(&error, &options.budget, &options.file))?;
    match options.json {
        true => output::print_json(&verdict, &verdict.warnings)?,
        false => output::print(|out| show(&verdict, options, out))?,
    }
    Ok(verdict.passed)
}

fn init(options: &Options) -> Result<(), Failure> {
    let (path, name) = (&options.budget, options.budget.display());
    let capture = input::load(&options.file)?;
    let (from, to) = (options.from.as_deref(), options.to.as_deref());
    let draft = || Budget::draft(&capture, from, to, options.headroom);
    let text = progress::during("measuring", draft);
    let text = text.map_err(|error| located(&error, path, &options.file))?;
    if !options.force && fs::metadata(path).is_ok_and(|it| it.is_file()) {
        return Err(Failure::new(format_args!(
            "{name} exists; --force replaces it"
        )));
    }
    output::write_file(path, |out| out.write_all(text.as_bytes()))?;
    if !capture.is_complete() {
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
    match (&outcome.category, outcome.measure) {
        (Some(name), _) => format!("peak of category {}", plain(name)),
        (_, Measure::PeakBytes) => "peak".into(),
        (_, Measure::GrowthBytes) => "growth".into(),
        (_, Measure::FrameAllocations) => "allocations in the worst frame".into(),
        (_, Measure::FrameBytes) => "bytes allocated in the worst frame".into(),
        (_, Measure::MedianAllocations) => "allocations in the median frame".into(),
        (_, other) => format!("{other:?}"),
    }
}

fn figure(outcome: &Outcome, amount: u64) -> String {
    match outcome.measure.is_bytes() {
        true => Size(amount).to_string(),
        false => Count(amount).to_string(),
    }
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
        let [measured, limit] = [it.measured, it.limit].map(|amount| figure(it, amount));
        [word.into(), measured, limit, subject(it)]
    });
    show::table(out, ["", "measured", "limit", "what"], rows)?;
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
        let (caller, notes) = options.stacks.describe(&share.origin);
        ([figure(breach, share.amount), caller], notes)
    });
    show::table_with_notes(
        out,
        ["", breach.evidence.as_deref().unwrap_or_default()],
        rows,
    )?;
    if breach.origins.iter().all(|it| it.origin.site_count == 0) {
        writeln!(out, "  A capture at level `full` would name the callers.")?;
    }
    Ok(())
}
