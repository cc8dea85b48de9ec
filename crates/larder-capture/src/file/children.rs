//! Finds the captures of a program's child processes, which lie beside its own.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::child_path;
use crate::{Capture, Process};

/// The process is a file's first record, and is no longer than this.
const PROCESS_BYTES: u64 = 1 << 20;

/// Linux's process IDs are below this. A multiple of it in an ID marks a capture from before an `exec`.
const EXEC_STEP: u32 = 10_000_000;

/// A free name beside `path`, for what this process has recorded before it calls `exec`.
#[doc(hidden)]
pub fn path_before_exec(path: &Path, pid: u32) -> PathBuf {
    let ids = (pid..=u32::MAX).step_by(EXEC_STEP as usize).skip(1);
    let free = ids.map(|id| child_path(path, id)).find(|it| !it.exists());
    free.unwrap_or_else(|| child_path(path, pid.saturating_add(EXEC_STEP)))
}

/// The captures of the other processes of the run that wrote `capture` to `path`, by process ID.
/// Files that an earlier run left are not among them. Those that `larder run` saw at its end are,
/// even if they have gone since.
pub fn child_captures(path: &Path, capture: &Capture) -> Vec<PathBuf> {
    let Some(parent) = capture.process() else {
        return Vec::new();
    };
    let seconds = capture.totals().time_us / 1_000_000 + 1;
    let during = parent.started_at..=parent.started_at.saturating_add(seconds);
    // Only its time relates a capture that has no run ID.
    let is_related = |child: &Process| {
        child.run == parent.run && (parent.run != 0 || during.contains(&child.started_at))
    };
    let found = children_beside(path).filter(is_related).map(|it| it.pid);
    let pids = BTreeSet::from_iter(found.chain(parent.children.iter().copied()));
    pids.into_iter().map(|pid| child_path(path, pid)).collect()
}

/// The processes of the files that are named as children of `path`, from whatever run. Each has
/// the ID that is in its file's name.
fn children_beside(path: &Path) -> impl Iterator<Item = Process> {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
    let files = folder.unwrap_or(Path::new(".")).read_dir();
    files.into_iter().flatten().filter_map(move |file| {
        let name = file.ok()?.file_name();
        let is_named = |pid: &u32| child_path(path, *pid).file_name() == Some(&name);
        let text = name.to_string_lossy();
        let pid = (text.split('.').filter_map(|part| part.parse().ok())).find(is_named)?;
        let process = process_of(&child_path(path, pid))?;
        (process.pid % EXEC_STEP == pid % EXEC_STEP).then_some(Process { pid, ..process })
    })
}

fn process_of(path: &Path) -> Option<Process> {
    // Opening a pipe would wait for a writer.
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    let start = Capture::read(file.take(PROCESS_BYTES)).ok()?;
    start.process().cloned()
}

/// For `larder run`, once the program has ended: the IDs of the processes of `run` that have left a
/// capture beside `path`.
#[doc(hidden)]
pub fn children_of_run(path: &Path, run: u64) -> Vec<u32> {
    let related = children_beside(path).filter(|child| child.run == run);
    related.map(|child| child.pid).collect()
}

/// Adds them and the run's peak to the program's capture, so that a reader notices a process whose
/// file is missing.
#[cfg(feature = "symbols")]
#[doc(hidden)]
pub fn note_run(path: &Path, children: &[u32], peak_resident: u64) -> Result<(), crate::Error> {
    let outline = super::Outline::read(&File::open(path)?)?;
    let process = outline.capture.process().map(|process| Process {
        children: children.to_vec(),
        run_peak_resident_bytes: peak_resident,
        ..process.clone()
    });
    let update = crate::Update {
        process,
        ..Default::default()
    };
    outline.append(path, update)
}
