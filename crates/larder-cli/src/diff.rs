//! `larder diff`: shows what changed between two captures, or between two points of one.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use larder_capture::units::{Count, Margin, Size};
use larder_capture::{Analysis, CallerChange, Diff, Figures};

use crate::failure::Failure;
use crate::input::{self, Points};
use crate::plain::plain;
use crate::show::{self, Stacks, mean, table, table_with_notes};
use crate::{output, progress};

#[derive(clap::Args)]
pub struct Options {
    /// The earlier capture. Alone, it is compared at --from and at --to
    #[arg(value_name = "BEFORE")]
    before: PathBuf,
    /// The later capture, which may be of another build. --from and --to then select frames in both
    #[arg(value_name = "AFTER", required_unless_present_all = ["from", "to"])]
    after: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// How many callers to list in each ranking [default: 5, or 200 with --html]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    points: Points,
    #[command(flatten)]
    stacks: Stacks,
    /// Write a page that works offline to this file, and print nothing
    #[arg(long, value_name = "OUT", conflicts_with_all = ["json", "whole"])]
    html: Option<PathBuf>,
}

impl Options {
    fn top(&self) -> usize {
        (self.top).unwrap_or(if self.html.is_some() { 200 } else { 5 })
    }
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let (diff, sides) = match &options.after {
        Some(after) => of_captures(options, after)?,
        None => of_points(options)?,
    };
    if let Some(page) = &options.html {
        let sides = sides.each_ref().map(String::as_str);
        return output::write_file(page, |out| diff.write_page(sides, options.top(), out));
    }
    match options.json {
        true => output::print_json(&diff, &diff.warnings),
        false => output::print(|out| show(&diff, &sides, options, out)),
    }
}

/// The comparison, and the names of its sides.
fn of_captures(options: &Options, after: &Path) -> Result<(Diff, [String; 2]), Failure> {
    let files = [&options.before, after];
    let captures = [input::load(files[0])?, input::load(files[1])?];
    let before = options.points.analyse(&captures[0], files[0])?;
    let after = options.points.analyse(&captures[1], files[1])?;
    let diff = progress::during("comparing", || before.diff(&after, options.top()));
    Ok((diff, files.map(|file| file.display().to_string())))
}

fn of_points(options: &Options) -> Result<(Diff, [String; 2]), Failure> {
    let (capture, file) = (input::load(&options.before)?, options.before.display());
    let points = [&options.points.from, &options.points.to];
    let [from, to] = points.map(|point| point.as_deref().unwrap_or_default());
    let compare = || Analysis::new(&capture).diff_between(from, to, options.top());
    let diff = progress::during("comparing", compare)
        .map_err(|error| Failure::new(format_args!("{file}: {error}")))?;
    Ok((diff, [from, to].map(|point| format!("{file} at {point}"))))
}

/// One of the [`Figures`].
struct Measure {
    name: &'static str,
    of: fn(&Figures) -> f64,
    shown: fn(f64) -> String,
    callers: fn(&Diff) -> &[CallerChange],
}

fn size(bytes: f64) -> String {
    Size(bytes as u64).to_string()
}

fn count(number: f64) -> String {
    Count(number as u64).to_string()
}

const MEASURES: [Measure; 5] = [
    Measure {
        name: "allocations per frame",
        of: |it| it.allocations_per_frame,
        shown: mean,
        callers: |diff| &diff.allocations_per_frame,
    },
    Measure {
        name: "peak bytes",
        of: |it| it.peak_bytes as f64,
        shown: size,
        callers: |diff| &diff.peak_bytes,
    },
    Measure {
        name: "live bytes",
        of: |it| it.live_bytes as f64,
        shown: size,
        callers: |diff| &diff.live_bytes,
    },
    Measure {
        name: "live blocks",
        of: |it| it.live_blocks as f64,
        shown: count,
        callers: |_| &[],
    },
    Measure {
        name: "allocations",
        of: |it| it.allocations as f64,
        shown: count,
        callers: |diff| &diff.allocations,
    },
];

impl Measure {
    fn change(&self, before: &Figures, after: &Figures) -> String {
        match (self.of)(after) - (self.of)(before) {
            -0.005..0.005 => "=".into(),
            fall @ ..0.0 => format!("-{}", (self.shown)(-fall)),
            rise => format!("+{}", (self.shown)(rise)),
        }
    }

    fn row(&self, before: &Figures, after: &Figures, name: String) -> [String; 4] {
        let [was, is] = [before, after].map(|side| (self.shown)((self.of)(side)));
        [self.change(before, after), was, is, name]
    }
}

fn show(
    diff: &Diff,
    sides: &[String; 2],
    options: &Options,
    out: &mut impl Write,
) -> io::Result<()> {
    writeln!(
        out,
        "before  {}\nafter   {}",
        plain(&sides[0]),
        plain(&sides[1])
    )?;
    show::warnings(&diff.warnings, out)?;

    // A moment has neither a peak nor frames.
    let is_known = |it: &&Measure| (it.of)(&diff.before) + (it.of)(&diff.after) > 0.0;
    let measures = Vec::from_iter(MEASURES.iter().filter(is_known));
    writeln!(out, "\nTotals")?;
    let totals = (measures.iter()).map(|it| it.row(&diff.before, &diff.after, it.name.into()));
    table(out, ["change", "before", "after", "what"], totals)?;
    categories(diff, out)?;

    let is_unchanged = measures.iter().all(|it| (it.callers)(diff).is_empty());
    if is_unchanged && options.top() > 0 {
        writeln!(out, "\nNo caller was seen to change.")?;
    }
    for measure in measures {
        let callers = (measure.callers)(diff);
        if callers.is_empty() {
            continue;
        }
        writeln!(out, "\nLargest changes in {}", measure.name)?;
        let rows = callers.iter().map(|caller| {
            let (name, notes) = options.stacks.describe(&caller.origin);
            let margin = |value: f64, error| Margin {
                value,
                error: (measure.of)(error),
            };
            let [before, after] = [&caller.before, &caller.after].map(measure.of);
            let change = measure.change(&caller.before, &caller.after);
            let row = [
                format!("{change}{}", margin(after - before, &caller.change_error)),
                margin(before, &caller.before_error).show(measure.shown),
                margin(after, &caller.after_error).show(measure.shown),
                name,
            ];
            (row, notes)
        });
        table_with_notes(out, ["change", "before", "after", "where"], rows)?;
    }
    Ok(())
}

fn categories(diff: &Diff, out: &mut impl Write) -> io::Result<()> {
    if diff.categories.is_empty() {
        return Ok(());
    }
    writeln!(out, "\nCategories that changed")?;
    let rows = diff.categories.iter().map(|category| {
        let change = |measure: &Measure| measure.change(&category.before, &category.after);
        let [per_frame, peak, live, blocks, allocations] = MEASURES.each_ref().map(change);
        [
            per_frame,
            peak,
            live,
            blocks,
            allocations,
            plain(&category.name),
        ]
    });
    let head = ["per frame", "peak", "live", "blocks", "allocations", "name"];
    table(out, head, rows)
}
