//! Records a real program's calls, and makes a script of them for the worker.

use crate::builder::{repository, target_dir};
use crate::runner::{isolated, output_of};
use anyhow::{Result, ensure};
use std::collections::HashMap;
use std::path::PathBuf;
use std::{fs, process::Command};

const CALLS: usize = 1_000_000;
/// A script ends before its live bytes pass this, so that it fits every subject's block.
const MOST_LIVE: u64 = 40 << 20;

fn folder() -> PathBuf {
    target_dir().join("recordings")
}

pub fn build_recorder() -> Result<()> {
    fs::create_dir_all(folder())?;
    let mut compile = Command::new(std::env::var_os("CC").unwrap_or("cc".into()));
    compile
        .args(["-O2", "-shared", "-fPIC", "-fno-builtin", "-pthread"])
        .arg(format!("-DCALLS={CALLS}"))
        .arg(repository().join("bench/src/suites/region/record.c"))
        .arg("-o")
        .arg(folder().join("record.so"));
    output_of(&mut compile).map(drop)
}

/// Runs one of the workloads, and returns the path of its script.
pub fn record(program: &str) -> Result<PathBuf> {
    let path = folder().join(program);
    fs::write(&path, [])?;
    output_of(
        isolated(&mut Command::new(repository().join("workloads/run")))
            .args([program, "env"])
            .arg(format!("RECORD_TO={}", path.display()))
            .arg(format!("LD_PRELOAD={}/record.so", folder().display())),
    )?;
    let bytes = fs::read(&path)?;
    let calls = bytes.as_chunks().0.as_chunks().0.iter();
    let steps = script(calls.map(|call| call.map(u64::from_ne_bytes)));
    ensure!(
        steps.len() > 1000,
        "{program} did not run (workloads/packages lists what must be installed)"
    );
    let words = steps.into_iter().flatten();
    fs::write(&path, Vec::from_iter(words.flat_map(u32::to_ne_bytes)))?;
    Ok(path)
}

/// Turns `[old, new, size, align]` into the worker's `[slot, size, align]`, and frees what is left.
fn script(calls: impl Iterator<Item = [u64; 4]>) -> Vec<[u32; 3]> {
    let (mut steps, mut vacant) = (Vec::new(), Vec::new());
    let (mut live, mut bytes) = (HashMap::<u64, (u32, u64)>::new(), 0);
    for [old, new, size, align] in calls {
        let size = size.max(1);
        if bytes + size > MOST_LIVE {
            break;
        }
        // A block from before the recording is unknown.
        let known = live.remove(&old).map(|(slot, size)| {
            bytes -= size;
            slot
        });
        if new == 0 {
            steps.extend(known.map(|slot| [slot, 0, 0]));
            vacant.extend(known);
        } else {
            let slot = (known.or_else(|| vacant.pop())).unwrap_or(live.len() as u32);
            let align = known.map_or(align.next_power_of_two(), |_| 0);
            steps.push([slot, size as u32, align as u32]);
            live.insert(new, (slot, size));
            bytes += size;
        }
    }
    let mut left = Vec::from_iter(live.into_values().map(|(slot, _)| [slot, 0, 0]));
    left.sort_unstable();
    steps.extend(left);
    steps
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_script_follows_moves_reuses_slots_and_frees_what_is_left() {
        let calls = [
            [900, 0, 0, 0],
            [0, 100, 0, 16],
            [0, 200, 50, 64],
            [100, 300, 70, 16],
            [200, 0, 0, 0],
            [800, 100, 9, 16],
            [0, 400, super::MOST_LIVE, 16],
        ];
        let made = [[0, 1, 16], [1, 50, 64], [0, 70, 0], [1, 0, 0], [1, 9, 16]];
        let expected = [&made[..], &[[0, 0, 0], [1, 0, 0]]].concat();
        assert_eq!(super::script(calls.into_iter()), expected);
    }
}
