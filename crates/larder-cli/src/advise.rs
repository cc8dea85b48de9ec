//! `larder advise`: shows the changes that a capture speaks for.

use std::io::{self, Write};
use std::path::PathBuf;

use larder_capture::units::{Margin, Size};
use larder_capture::{Advice, Language, Plan};

use crate::failure::Failure;
use crate::input::{self, Points};
use crate::plain::plain;
use crate::show::{self, Stacks, counted, mean, percent};
use crate::{output, progress};

#[derive(clap::Args)]
pub struct Options {
    /// A capture, as written by `larder run -o FILE`
    file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// How many changes to list, and how many savings in bytes
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    #[command(flatten)]
    points: Points,
    #[command(flatten)]
    stacks: Stacks,
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let capture = input::load(&options.file)?;
    let analysis = options.points.analyse(&capture, &options.file)?;
    let plan = progress::during("weighing changes", || analysis.advise(options.top));
    match options.json {
        true => output::print_json(&plan, &plan.warnings),
        false => output::print(|out| show(&plan, options, out)),
    }
}

fn show(plan: &Plan, options: &Options, out: &mut impl Write) -> io::Result<()> {
    let frames = counted(plan.frames, plan.frame_kind.unit());
    let allocations = mean(plan.allocations_per_frame);
    writeln!(out, "{frames}, with a mean of {allocations} allocations")?;
    show::warnings(&plan.warnings, out)?;
    if plan.advice.is_empty() && options.top > 0 {
        writeln!(out, "\nThis capture speaks for no change.")?;
    }
    let (savings, changes): (Vec<_>, _) = plan.advice.iter().partition(|it| it.saves_bytes > 0);
    let is_own = |it: &&Advice| {
        let mut callers = it.origins.iter().filter_map(|it| it.stack.first());
        callers.any(|call| call.is_users() && call.line.is_some())
    };
    let last_own = changes.iter().rposition(is_own);
    for (number, advice) in (1..).zip(changes) {
        if last_own.is_some_and(|index| index + 2 == number) {
            writeln!(
                out,
                "\nIn dependencies, or in code that has no line numbers"
            )?;
        }
        write!(out, "\n{number:3}. ")?;
        change(advice, plan, options.stacks, out)?;
    }
    if let Some(layout) = &plan.region_layout {
        let taker = match plan.language {
            Language::Rust => "Region::with_pools",
            _ => "larder_region_options",
        };
        writeln!(out, "\nThese pools as a layout for {taker}")?;
        writeln!(out, "  {layout}")?;
    }
    if !savings.is_empty() {
        writeln!(out, "\nMemory to get back")?;
    }
    for (number, advice) in (1..).zip(savings) {
        let kind = serde_json::to_value(&advice.change)?;
        let kind = kind["kind"].as_str().unwrap_or_default();
        write!(out, "\n{number:3}. {} {kind}. ", Size(advice.saves_bytes))?;
        change(advice, plan, options.stacks, out)?;
    }
    Ok(())
}

fn change(advice: &Advice, plan: &Plan, stacks: Stacks, out: &mut impl Write) -> io::Result<()> {
    write!(out, "{}", plain(&advice.action))?;
    if advice.saves_per_frame > 0.0 {
        // Estimates of sites can pass the exact total.
        let share = (advice.saves_per_frame / plan.allocations_per_frame).min(1.0);
        let (value, error) = (advice.saves_per_frame, advice.saves_per_frame_error);
        let (saved, unit) = (Margin { value, error }.show(mean), plan.frame_kind.unit());
        write!(
            out,
            ": saves {saved} allocations a {unit} ({})",
            percent(share)
        )?;
    }
    writeln!(out)?;
    for origin in &advice.origins {
        let (caller, notes) = stacks.describe(origin);
        writeln!(out, "     where  {caller}")?;
        (notes.iter()).try_for_each(|note| writeln!(out, "              {note}"))?;
    }
    writeln!(out, "     why    {}", plain(&advice.evidence))
}
