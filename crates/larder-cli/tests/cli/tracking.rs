//! Tracking levels, and the captures that `larder run -o` leaves for `larder report`.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use larder_capture::Capture;
use serde_json::Value;

use crate::support::{Sandbox, assert_says, figure, stderr, stdout, success};

/// As games ship, apart from the debug information.
const OPTIMISED: &[&str] = &["-O2", "-g", "-fomit-frame-pointer"];
const RECORD: &[&str] = &["-o", "game.larder"];

fn with_game() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("tracked.c", "game", OPTIMISED);
    sandbox
}

fn record(sandbox: &Sandbox, arguments: &[&str]) -> (std::process::Output, Value) {
    let output = sandbox.run(&[RECORD, arguments].concat());
    (output, sandbox.report("game.larder"))
}

fn functions(stack: &Value) -> Vec<&str> {
    let frames = stack.as_array().unwrap().iter();
    frames
        .map(|frame| frame["function"].as_str().unwrap_or("?"))
        .collect()
}

#[track_caller]
fn site_of_size(report: &Value, size: u64) -> &Value {
    let mut sites = report["sites"].as_array().unwrap().iter();
    let site = sites.find(|site| site["max_size"] == size);
    site.unwrap_or_else(|| panic!("no site of {size} bytes in {report:#}"))
}

#[track_caller]
fn assert_has_the_level(report: &Value) {
    let site = site_of_size(report, 1000);
    assert_eq!(site["allocations"], 1000);
    assert_eq!(
        functions(&site["stack"])[..3],
        ["load_texture", "load_level", "main"]
    );
}

#[test]
fn the_level_is_the_flags_or_the_variables_or_follows_the_output() {
    let sandbox = with_game();
    for (command, level) in [
        ("$LARDER run", "full"),
        ("LARDER_TRACK= $LARDER run", "full"),
        ("$LARDER run --track sampled", "sampled"),
        ("LARDER_TRACK=Categories $LARDER run", "categories"),
        ("LARDER_TRACK=off $LARDER run --track full", "full"),
    ] {
        let output = success(sandbox.shell(&format!("{command} -o game.larder ./game")));
        assert_says(&output, &format!(" {level}, with "));
        assert_eq!(figure(&output, "allocations"), Some(1000), "{level}");
        let report = sandbox.report("game.larder");
        assert_eq!(report["level"], level);
        assert_eq!(report["allocations"], 1000);
    }
    let output = success(sandbox.shell("LARDER_TRACK=full $LARDER run --track off ./game"));
    assert_eq!(figure(&output, "allocations"), None);
    let output = success(sandbox.run(&["./game"]));
    assert_says(&output, " categories, with ");
    assert_eq!(figure(&output, "allocations"), Some(1000));
}

#[test]
fn the_library_alone_tracks_only_when_the_variable_says_so() {
    let sandbox = with_game();
    let alone = |level: &str, action: &str| {
        let script = format!("$LARDER run -q env -u LARDER_RUN {level} ./game {action}");
        stderr(&success(sandbox.shell(&script)))
    };
    assert!(alone("LARDER_TRACK=full", "bad_frees").contains("double free"));
    assert_eq!(alone("", ""), "");
}

#[test]
fn bad_options_stop_the_run() {
    let sandbox = Sandbox::new();
    for (command, code, text) in [
        ("$LARDER run --track most", 2, "sampled, full and guard"),
        (
            "LARDER_TRACK=most $LARDER run",
            2,
            "sampled, full and guard",
        ),
        ("$LARDER run --stack-depth 11", 2, "12..=64"),
        ("$LARDER run -o x --slice 5", 2, "such as 50ms"),
        ("$LARDER run --slice 5s", 2, "--output"),
        ("$LARDER run -o missing/x", 125, "No such file"),
        ("$LARDER run -o .", 125, "not a regular file"),
        ("$LARDER run -o x --track off", 125, "the level is off"),
    ] {
        let output = sandbox.shell(&format!("{command} -- echo ran"));
        assert_says(&output, text);
        assert_eq!(output.status.code(), Some(code));
        assert!(output.stdout.is_empty() && !sandbox.path("x").exists());
    }
}

#[test]
fn c_stacks_are_named_without_the_binary() {
    let sandbox = with_game();
    success(sandbox.run(&[RECORD, &["./game"]].concat()));
    fs::remove_file(sandbox.path("game")).unwrap();
    let report = sandbox.report("game.larder");
    assert_has_the_level(&report);
    let innermost = &site_of_size(&report, 1000)["stack"][0];
    assert!(innermost["file"].as_str().unwrap().ends_with("tracked.c"));
    assert_eq!(innermost["line"], 12);
    assert_eq!(
        (&report["complete"], &report["untracked"]),
        (&true.into(), &0.into())
    );
}

#[test]
fn cxx_stacks_are_demangled_with_their_inlined_calls() {
    let sandbox = Sandbox::new();
    sandbox.compile("tracked.cpp", "game", OPTIMISED);
    let (_, report) = record(&sandbox, &["./game"]);
    let stack = functions(&site_of_size(&report, 4 << 20)["stack"]);
    let at = |name| stack.iter().position(|function| function.contains(name));
    let order = [
        "::resize",
        "engine::Mesh::grow",
        "engine::load<engine::Mesh>",
        "main",
    ]
    .map(at);
    assert!(order[0].is_some() && order.is_sorted(), "{stack:#?}");
}

#[test]
fn stacks_are_as_deep_as_asked() {
    let sandbox = with_game();
    for depth in [12, 40] {
        let (_, report) = record(
            &sandbox,
            &["--stack-depth", &depth.to_string(), "./game", "deep"],
        );
        let stack = functions(&site_of_size(&report, 1 << 20)["stack"]);
        assert!((depth..depth + 8).contains(&stack.len()), "{stack:#?}");
    }
}

#[test]
fn time_slices_are_as_long_as_asked() {
    let sandbox = with_game();
    let (_, report) = record(&sandbox, &["--slice", "10min", "./game", "idle"]);
    assert!(report["frames"].as_u64().unwrap() <= 1);

    // No slice of the default length can be as short as these.
    let short_slices = || {
        let capture = Capture::open(sandbox.path("short.larder")).unwrap_or_default();
        let lengths = (capture.frames().windows(2)).map(|pair| pair[1].end_us - pair[0].end_us);
        lengths.filter(|&length| length < 40_000).count()
    };
    let mut command = sandbox.larder(&["-q", "-o", "short.larder", "--slice=10ms"]);
    command.args(["./game", "read"]).stdin(Stdio::piped());
    let mut game = command.spawn().unwrap();
    let waits = (0..2400).take_while(|_| short_slices() < 10);
    waits.for_each(|_| thread::sleep(Duration::from_millis(50)));
    assert!(game.wait().unwrap().success() && short_slices() >= 10);
}

#[test]
fn a_crashed_or_killed_program_leaves_a_named_capture() {
    let sandbox = with_game();
    for (action, signal) in [("crash", libc::SIGSEGV), ("kill", libc::SIGKILL)] {
        let mut command = sandbox.larder(&[RECORD, &["./game", action]].concat());
        assert_eq!(command.output().unwrap().status.signal(), Some(signal));
        let report = sandbox.report("game.larder");
        assert_eq!(report["complete"], false);
        assert_has_the_level(&report);
    }
}

#[test]
fn the_capture_outlasts_closed_files_a_new_folder_and_an_odd_name() {
    let sandbox = with_game();
    success(sandbox.run(&["--track=full", "-o", "a, b", "./game", "wander"]));
    let report = sandbox.report("a, b");
    assert_eq!(
        (&report["complete"], &report["allocations"]),
        (&true.into(), &2000.into())
    );
}

#[test]
fn the_start_of_the_background_thread_is_not_counted() {
    let output = success(with_game().run(&["--track=full", "./game", "worker"]));
    // glibc makes one block for the program's own thread.
    assert_eq!(figure(&output, "allocations"), Some(1011));
}

#[test]
fn a_recording_does_not_keep_alive_a_program_whose_threads_have_ended() {
    let (output, report) = record(&with_game(), &["./game", "end_thread"]);
    success(output);
    assert_has_the_level(&report);
}

#[test]
fn children_get_their_own_files() {
    let sandbox = with_game();
    fs::write(sandbox.path("game.1.larder"), "an earlier run's").unwrap();
    success(sandbox.run(&[RECORD, &["./game", "children"]].concat()));
    let (output, report) = record(&sandbox, &["./game", "children"]);
    assert_has_the_level(&report);
    assert_says(&output, "and 2 child captures beside it");

    let pids = stdout(&success(output));
    let (forked, started) = pids.split_once(' ').unwrap();
    for (pid, size, count) in [(forked, 2000, 20), (started, 3000, 30)] {
        let child = sandbox.report(&format!("game.{pid}.larder"));
        assert_eq!(child["complete"], true);
        let site = site_of_size(&child, size);
        assert_eq!(site["allocations"], count);
        assert_eq!(functions(&site["stack"])[0], "load_texture");
        let mut sites = report["sites"].as_array().unwrap().iter();
        assert!(sites.all(|site| site["max_size"] != size));
    }
}

#[test]
fn a_launcher_leaves_the_file_to_the_program_it_becomes() {
    let (_, report) = record(&with_game(), &["sh", "-c", "exec ./game"]);
    assert_has_the_level(&report);
}

#[test]
fn bad_frees_are_reported_and_survived() {
    let (output, report) = record(&with_game(), &["./game", "bad_frees"]);
    assert_says(&output, "double free");
    assert_eq!(figure(&success(output), "faults"), Some(2));
    let [double, foreign] = &report["faults"].as_array().unwrap()[..] else {
        panic!("{report:#}");
    };
    assert!(double["kind"].as_str().unwrap().contains("double"));
    assert!(foreign["kind"].as_str().unwrap().contains("foreign"));
    assert_eq!(functions(&double["allocated_at"])[0], "load_texture");
    for fault in [double, foreign] {
        assert_eq!(functions(&fault["stack"])[0], "release_texture");
    }
}

/// `script` runs the game with too little room for its capture.
fn survives_with_no_room(script: &str) {
    let sandbox = with_game();
    // Unpacks the library while there is room.
    success(sandbox.run(&["true"]));
    let output = success(sandbox.shell(script));
    assert_eq!(stdout(&output), "finished");
    assert_says(&output, "has stopped");
    assert_eq!(sandbox.report("game.larder")["complete"], false);
}

#[test]
fn a_file_size_limit_stops_the_capture_and_not_the_game() {
    survives_with_no_room("ulimit -f 4; $LARDER run --track full -o game.larder ./game outlast");
}

#[test]
#[ignore = "needs root, to mount in a private namespace"]
fn a_full_disk_stops_the_capture_and_not_the_game() {
    survives_with_no_room(
        "mkdir disk; unshare -m sh -c 'mount -t tmpfs -o size=4k none disk &&
         $LARDER run --track full -o disk/game.larder ./game outlast && cp disk/game.larder .'",
    );
}
