//! Takes the measurements.

use crate::results::Row;
use anyhow::{Context, Result, ensure};
use std::io::{IsTerminal, stderr};
use std::process::Command;

/// One measurement's figures by metric; empty where a subject cannot do a case.
pub type Figures = Vec<(String, f64)>;

/// Measures every subject on every case. Subjects take turns, and each run starts with the
/// next one, so that a slow spell of the machine falls on all alike.
pub fn interleave(
    cases: &[&'static str],
    subjects: &[&'static str],
    runs: usize,
    mut measure: impl FnMut(&str, &str) -> Result<Figures>,
) -> Result<Vec<Row>> {
    let mut rows: Vec<Row> = Vec::new();
    for (done, &case) in cases.iter().enumerate() {
        progress(&format!("{case} ({} of {})", done + 1, cases.len()));
        for run in 0..runs {
            for &subject in subjects.iter().cycle().skip(run).take(subjects.len()) {
                let figures =
                    measure(case, subject).with_context(|| format!("{case} on {subject}"))?;
                for (metric, value) in figures {
                    match rows.iter_mut().find(|row| row.is(case, &metric)) {
                        Some(row) => row.add(subject, value),
                        None => rows.push(Row::new(case, metric, subject, value)),
                    }
                }
            }
        }
    }
    progress("");
    Ok(rows)
}

fn progress(text: &str) {
    if stderr().is_terminal() {
        eprint!("\r\x1b[K{text}");
    }
}

/// Runs a worker, which prints `metric value` lines.
pub fn run_worker(worker: &mut Command) -> Result<Figures> {
    let figure = |line: &str| {
        let (metric, value) = line.split_once(' ')?;
        Some((metric.to_owned(), value.parse().ok()?))
    };
    output_of(isolated(worker))?
        .lines()
        .map(|line| figure(line).with_context(|| format!("the worker printed `{line}`")))
        .collect()
}

/// Drops the inherited variables that would change the subject; `cargo run` sets one itself.
pub fn isolated(command: &mut Command) -> &mut Command {
    let tracker = ["LARDER_TRACK", "LARDER_STACK_DEPTH", "LARDER_SAMPLE_BYTES"];
    for name in tracker.into_iter().chain(["LD_LIBRARY_PATH", "LD_PRELOAD"]) {
        if command.get_envs().all(|(set, _)| set != name) {
            command.env_remove(name);
        }
    }
    command
}

/// The standard output of a command that must succeed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot start {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{program} failed ({}): {}",
        output.status,
        complaint.trim()
    );
    Ok(String::from_utf8(output.stdout)?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn subjects_rotate_and_keep_their_own_samples() {
        let mut order = String::new();
        let rows = super::interleave(&["case"], &["a", "b"], 3, |_, subject| {
            order += subject;
            Ok(vec![("ns".into(), order.len() as f64)])
        });
        let row = &rows.unwrap()[0];
        assert_eq!(order, "abbaab");
        assert_eq!((row.median("a"), row.median("b")), (Some(4.0), Some(3.0)));
    }
}
