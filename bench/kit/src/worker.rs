//! A worker's side of the protocol: `WORKER CASE [SCALE]` prints one `metric value` line per figure.

use std::process::ExitCode;

/// Figures by metric name.
pub type Figures = Vec<(&'static str, f64)>;

/// One measurement, which gets a process to itself.
#[derive(Clone, Copy)]
pub struct Case {
    /// The name on the command line and in the results.
    pub name: &'static str,
    /// Runs the case with its timed part repeated `scale` times.
    pub run: fn(scale: usize) -> Figures,
}

/// Runs the case that the command line names.
pub fn main(cases: &[Case]) -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    run(cases, &args, "WORKER")
}

/// For a worker that holds several subjects: `WORKER SUBJECT CASE [SCALE]`.
pub fn main_of_subjects(subjects: &[(&str, Vec<Case>)]) -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let is_named = |name: &str| args.first().is_some_and(|first| first == name);
    let Some((_, cases)) = subjects.iter().find(|(name, _)| is_named(name)) else {
        let names: Vec<&str> = subjects.iter().map(|(name, _)| *name).collect();
        eprintln!("usage: WORKER SUBJECT CASE [SCALE]");
        eprintln!("  SUBJECT  {}", names.join(", "));
        return ExitCode::from(2);
    };
    run(cases, &args[1..], "WORKER SUBJECT")
}

fn run(cases: &[Case], args: &[String], command: &str) -> ExitCode {
    let Some((case, scale)) = parse(cases, args) else {
        let names: Vec<&str> = cases.iter().map(|case| case.name).collect();
        eprintln!("usage: {command} CASE [SCALE]");
        eprintln!("  CASE   {}", names.join(", "));
        eprintln!("  SCALE  how often to repeat the timed part: 1 to 65535, for profiling");
        return ExitCode::from(2);
    };
    print((case.run)(scale.into()));
    ExitCode::SUCCESS
}

/// Hands figures to the driver.
pub fn print(figures: Figures) {
    for (metric, value) in figures {
        println!("{metric} {value}");
    }
}

fn parse<'a>(cases: &'a [Case], args: &[String]) -> Option<(&'a Case, u16)> {
    let (name, scale) = match args {
        [name] => (name, 1),
        [name, scale] => (name, scale.parse().ok().filter(|&scale| scale > 0)?),
        _ => return None,
    };
    Some((cases.iter().find(|case| case.name == name)?, scale))
}
