//! Savings in bytes, from a default `larder run -o`.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, thread};

use larder_capture::{Capture, Scan, Waste};
use serde_json::Value;

use crate::support::{Sandbox, stdout, success};

const CAPTURE: &str = "game.larder";
const MIB: u64 = 1 << 20;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    // Binding a function lazily leaves copies of registers deep in the stack.
    sandbox.compile("waste.c", "waste", &["-g", "-Wl,-z,now"]);
    sandbox
}

/// Lets the program run until its capture has what `is_found` asks for.
fn record_until(sandbox: &Sandbox, how: &str, is_found: impl Fn(&Scan) -> bool) {
    let mut command = sandbox.larder(&["-q", "-o", CAPTURE, "./waste", how]);
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(120);
    let scan = || Capture::open(sandbox.path(CAPTURE)).ok()?.scan().cloned();
    while !scan().is_some_and(|it| is_found(&it)) && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(100));
    }
    // This closes its input.
    assert!(child.wait().unwrap().success());
}

fn sum(list: &[Waste]) -> u64 {
    list.iter().map(|it| it.bytes).sum()
}

fn function(origin: &Value) -> &str {
    origin["stack"][0]["function"].as_str().unwrap()
}

/// Exactly these callers are blamed, each for three quarters or more of its bytes.
fn assert_savings(sandbox: &Sandbox, planted: &[(&str, &str, u64)]) -> Value {
    let plan = sandbox.json(&["advise", CAPTURE]);
    let advice = plan["advice"].as_array().unwrap().iter();
    let savings = Vec::from_iter(advice.filter(|it| it["saves_bytes"] != 0));
    let bytes = |it: &&Value| it["saves_bytes"].as_u64().unwrap();
    assert!(savings.iter().rev().map(bytes).is_sorted(), "{plan:#}");
    let found = BTreeMap::from_iter(savings.iter().map(|it| {
        let kind = it["kind"].as_str().unwrap();
        ((kind, function(&it["origins"][0])), bytes(it))
    }));
    assert_eq!(
        savings.len(),
        planted.len(),
        "{found:#?} {}",
        plan["warnings"]
    );
    for &(kind, caller, truth) in planted {
        let is_near = |bytes: &u64| (truth / 4 * 3..=truth).contains(bytes);
        assert!(
            found.get(&(kind, caller)).is_some_and(is_near),
            "{caller}: {found:#?}"
        );
    }
    plan
}

const ALWAYS_PLANTED: [(&str, &str, u64); 4] = [
    ("untouched", "waste_reserve", 32 * MIB),
    ("duplicate", "waste_reload", MIB / 2),
    ("unreachable", "waste_lose", 500 * 1000),
    ("unreachable", "waste_cycles", 400 * 400),
];

#[test]
fn a_short_program_is_scanned_as_it_ends() {
    let sandbox = sandbox();
    success(sandbox.run(&["-o", CAPTURE, "./waste", "short"]));
    let plan = assert_savings(&sandbox, &ALWAYS_PLANTED);
    let mut advice = plan["advice"].as_array().unwrap().iter();
    let duplicate = advice.find(|it| it["kind"] == "duplicate").unwrap();
    assert_eq!(function(&duplicate["origins"][1]), "load_first");
    assert_eq!(duplicate["blocks"], 2);

    let text = stdout(&success(sandbox.shell("$LARDER advise game.larder")));
    for words in ["MiB untouched. ", "512.0 KiB duplicate. ", "waste_lose at "] {
        assert!(text.contains(words), "{text}");
    }
    let capture = fs::read(sandbox.path(CAPTURE)).unwrap();
    assert!(!capture.windows(7).any(|it| it == b"Mildred"));
}

#[test]
fn a_block_in_memory_that_was_written_before_is_found_untouched() {
    let sandbox = sandbox();
    success(sandbox.run(&["-o", CAPTURE, "./waste", "reuse"]));
    let callers = ["waste_reused", "waste_reused_and_freed"];
    assert_savings(&sandbox, &callers.map(|it| ("untouched", it, 8 * MIB)));
}

#[test]
#[ignore = "needs several seconds"]
fn a_program_that_frees_before_it_exits_is_scanned_while_its_threads_run() {
    let sandbox = sandbox();
    let survivors = ("fragmentation", "waste_survivors", 40_000 * 64);
    record_until(&sandbox, "long", |scan| {
        scan.duplicate.iter().any(|it| it.bytes == MIB / 2)
            && sum(&scan.fragmentation) > survivors.2 / 8 * 7
            && sum(&scan.unreachable) > 600_000
    });
    assert_savings(&sandbox, &[&ALWAYS_PLANTED[..], &[survivors]].concat());
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs several seconds"]
fn one_lost_list_is_told_from_a_block_that_a_register_holds() {
    let sandbox = sandbox();
    record_until(&sandbox, "alone", |scan| sum(&scan.unreachable) > 150_000);
    assert_savings(&sandbox, &[("unreachable", "waste_list", 1000 * 200)]);
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs several seconds"]
fn single_lost_structures_are_told_from_blocks_that_waiting_threads_hold_in_registers() {
    let sandbox = sandbox();
    record_until(&sandbox, "crowd", |scan| {
        scan.unreachable.len() >= 3 && sum(&scan.unreachable) > 3 * MIB / 4 + 180_000
    });
    let planted = [
        ("unreachable", "waste_list", 1000 * 200),
        ("unreachable", "waste_large", 3 * MIB / 4),
        ("unreachable", "waste_orphan", 30_000),
    ];
    assert_savings(&sandbox, &planted);
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs several seconds"]
fn a_block_is_withheld_while_a_thread_hides_its_registers() {
    let sandbox = sandbox();
    record_until(&sandbox, "unseen", |scan| !scan.withheld.is_empty());
    let warnings = assert_savings(&sandbox, &[])["warnings"].to_string();
    assert!(warnings.contains("lost is from hand_over"), "{warnings}");
}

#[test]
#[ignore = "needs several seconds"]
fn other_levels_say_that_they_cannot_look() {
    let sandbox = sandbox();
    for level in ["sampled", "guard"] {
        success(sandbox.run(&["--track", level, "-o", CAPTURE, "./waste", "short"]));
        let warnings = assert_savings(&sandbox, &[])["warnings"].to_string();
        assert!(warnings.contains("savings in bytes could not be looked for"));
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs several seconds"]
fn dead_stack_hides_no_lost_block_and_frames_below_a_fiber_or_a_handler_are_live() {
    let sandbox = sandbox();
    record_until(&sandbox, "dead", |scan| sum(&scan.unreachable) >= 300_000);
    assert_savings(&sandbox, &[("unreachable", "waste_below", 300_000)]);
}

#[test]
fn exceptions_get_no_advice() {
    let sandbox = Sandbox::new();
    sandbox.compile("throws.cpp", "throws", &["-g"]);
    success(sandbox.run(&["-o", CAPTURE, "--frame-function=end_frame", "./throws"]));
    let plan = sandbox.json(&["advise", CAPTURE]);
    let advice = plan["advice"].as_array().unwrap().iter();
    let callers = Vec::from_iter(advice.map(|it| function(&it["origins"][0])));
    let is_temporary = |it: &&str| it.contains("use_temporary");
    assert!(
        !callers.is_empty() && callers.iter().all(is_temporary),
        "{plan:#}"
    );
}
