//! The report's split of resident memory, for programs whose truth is known.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use larder_capture::{AreaKind, Capture};

use crate::support::{LARDER, Sandbox, repository, success};

/// What `workloads/run` puts before a program, to record it cheaply.
pub const RECORD: [&str; 6] = [
    LARDER,
    "run",
    "--track=categories",
    "-o",
    "game.larder",
    "--",
];

#[test]
fn resident_memory_is_split_as_it_was_at_the_peak() {
    let sandbox = Sandbox::new();
    sandbox.compile("resident.c", "program", &[]);
    // In MiB: live, kept and outside.
    for (steps, truth) in [
        ("untouched 512 map 64", [0, 0, 64]),
        ("untouched-large 256 small 32 map 64", [32, 0, 64]),
        ("small 32 free 0 wait 0 map 64", [0, 32, 64]),
        // No sample falls on these peaks, or only by chance.
        ("small 64 free 0", [64, 0, 0]),
        ("huge 64 free 0", [64, 0, 0]),
        ("untouched 512 map 64 unmap 0 free 0", [0, 0, 64]),
        ("untouched 512 free 0 wait 0 small 64 free 0", [64, 0, 0]),
    ] {
        let command = format!("$LARDER run -o program.larder ./program {steps}");
        success(sandbox.shell(&command));
        let report = sandbox.report("program.larder");
        let split = &report["resident"];
        let mib = |part: &str| split[part].as_u64().unwrap() >> 20;
        for (part, truth) in ["live_bytes", "kept_bytes", "outside_bytes"]
            .iter()
            .zip(truth)
        {
            // Code and stacks are outside too, and the heap faults a little in ahead.
            assert!(mib(part).abs_diff(truth) <= 12, "{steps}: {split}");
        }
        assert!(report["peak_resident_bytes"].as_u64() >= Some(63 << 20));
    }
}

#[test]
fn the_stacks_of_larders_threads_are_not_the_programs() {
    let sandbox = Sandbox::new();
    sandbox.compile("resident.c", "program", &[]);
    success(sandbox.shell("$LARDER run -o program.larder ./program small 32 map 64"));
    let process = &sandbox.report("program.larder")["process"];
    assert_eq!(process["stack_count"], 1, "{process}");
}

#[test]
#[ignore = "needs the Debian packages in workloads/packages"]
fn a_leak_in_luajits_own_heap_is_growth() {
    let (sandbox, root) = (Sandbox::new(), repository());
    let job = root.join("workloads/love");
    let main = root.join("crates/larder-cli/tests/programs/leak.lua");
    fs::create_dir(sandbox.path("game")).unwrap();
    for (from, to) in [
        (job.join("job"), "job"),
        (job.join("conf.lua"), "conf.lua"),
        (main, "main.lua"),
    ] {
        fs::copy(from, sandbox.path("game").join(to)).unwrap();
    }
    let mut command = sandbox.command(root.join("workloads/run"));
    command.arg("./game").args(RECORD);
    success(command.env("KEEP", sandbox.path("")).output().unwrap());
    let report = sandbox.report("game.larder");
    let rows = report["growth"].as_array().unwrap().iter();
    let rows = rows.filter(|it| it["caller"].as_str().unwrap().contains("libluajit"));
    let bytes: u64 = rows.map(|it| it["bytes"].as_u64().unwrap()).sum();
    // The script keeps 25 MiB, and the collector lets its heap reach twice that.
    assert!(
        (12 << 20..64 << 20).contains(&bytes),
        "{:#}",
        report["growth"]
    );
}

/// The parts that were measured as the program ended are within 2% of the kernel's figure.
pub fn assert_parts_add_up(path: &Path) {
    let capture = Capture::open(path).unwrap();
    let (records, sample) = (&capture.areas().resident, capture.samples().last().unwrap());
    assert_eq!(records.last().unwrap().time_us, sample.time_us);
    let rows = records.iter().flat_map(|it| &it.rows);
    // A large block that is followed by itself is a part of the heap.
    let rows = rows.filter(|it| capture.areas().list[it.area as usize].kind != AreaKind::Block);
    let outside: u64 = HashMap::<_, _>::from_iter(rows.map(|it| (it.area, it.bytes)))
        .values()
        .sum();
    let sum = outside + sample.resident_heap_bytes + sample.resident_tracker_bytes;
    assert!(
        sum.abs_diff(sample.resident_bytes) <= sum / 50,
        "{sum} for {sample:?}"
    );
}
