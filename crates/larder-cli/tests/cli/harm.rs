//! Tracking neither crashes nor hangs a program, and keeps its capture to the end.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Output;

use crate::support::{Sandbox, stderr, stdout, success};

/// What the program's `runaway` takes.
const RUNAWAY: u64 = 10 << 20;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    // Binding a function lazily takes kibibytes of stack, whoever defines it.
    sandbox.compile("harm.c", "harm", &["-Wl,-z,now"]);
    sandbox
}

fn run(sandbox: &Sandbox, level: &str, program: &str, how: &str) -> Output {
    let capture = ["-o", "game.larder"];
    let capture = &capture[..if level == "off" { 0 } else { 2 }];
    let program = ["--", "./harm", program, how];
    sandbox.run(&[&["-q", "--track", level], capture, &program].concat())
}

/// Whether the capture is complete, and its live bytes.
fn outcome(sandbox: &Sandbox, capture: &str) -> (bool, u64) {
    let report = sandbox.report(capture);
    let live_bytes = report["live_bytes"].as_u64().unwrap();
    (report["complete"] == true, live_bytes)
}

#[test]
#[ignore = "needs several seconds"]
fn an_allocation_takes_at_most_four_kib_of_stack() {
    // A debug build's library is only lightly optimised, and takes 1.45 times as much.
    let limit = if cfg!(debug_assertions) { 5888 } else { 4096 };
    let sandbox = sandbox();
    for level in ["sampled", "guard"] {
        let has_faults = level == "guard";
        let kinds = ["first", "thread", "child", "mapping", "fault"];
        for how in &kinds[..4 + usize::from(has_faults)] {
            let output = success(run(&sandbox, level, "stack", how));
            let used: usize = stdout(&output).trim().parse().unwrap();
            assert!(used <= limit, "{used} bytes at {level}, {how}");
            let is_reported = stderr(&output).contains("double free");
            assert_eq!(is_reported, *how == "fault");
        }
    }
}

#[test]
fn a_signal_handler_may_allocate_in_the_middle_of_an_allocation() {
    let sandbox = sandbox();
    for level in ["full", "guard"] {
        let output = success(run(&sandbox, level, "handler", "allocate"));
        assert_eq!(stderr(&output), "");
        assert!(outcome(&sandbox, "game.larder").0);
    }
}

#[test]
fn a_signal_handler_may_exit_in_the_middle_of_an_allocation() {
    let sandbox = sandbox();
    for level in ["full", "guard"].repeat(3) {
        let output = success(run(&sandbox, level, "handler", "exit"));
        assert_eq!(stderr(&output), "");
        assert!(outcome(&sandbox, "game.larder").0);
    }
}

#[test]
fn a_collector_may_map_memory_while_it_has_stopped_a_thread_inside_larder() {
    let sandbox = sandbox();
    for how in ["heap", "sandbox"] {
        success(run(&sandbox, "full", "collector", how));
    }
}

#[test]
fn the_child_of_a_bare_clone_may_map_memory() {
    let sandbox = sandbox();
    for how in ["mapping", "sandbox"] {
        success(run(&sandbox, "full", "clone", how));
    }
}

#[test]
fn a_recording_changes_nothing_about_blocking_calls_and_protected_pages() {
    let sandbox = Sandbox::new();
    sandbox.compile("unusual.c", "unusual", &["-fexceptions", "-Wl,-z,now"]);
    for how in ["leave", "arguments", "stack", "protect"] {
        let output = sandbox.run(&["-q", "-o", "game.larder", "./unusual", how]);
        assert!(output.status.success(), "{how}: {output:?}");
    }
}

#[test]
fn a_program_that_confines_itself_runs_on_and_keeps_its_capture() {
    let sandbox = sandbox();
    for how in ["one thread", "all threads", "_exit"] {
        for level in ["off", "full"] {
            let output = success(run(&sandbox, level, "confine", how));
            assert_eq!(stderr(&output), "");
            if level != "off" {
                let (is_complete, live_bytes) = outcome(&sandbox, "game.larder");
                assert!(is_complete && live_bytes > RUNAWAY, "{level}, {how}");
            }
        }
        // The executable's path was found in time.
        let report = sandbox.report("game.larder").to_string();
        assert!(report.contains("use_heap"), "{how}");
    }
}

#[test]
fn a_program_may_end_under_a_filter_that_allows_little_else() {
    let sandbox = sandbox();
    for how in ["exit", "_exit"] {
        for level in ["off", "categories"] {
            success(sandbox.run(&["-q", "--track", level, "./harm", "tight", how]));
        }
    }
}

#[test]
fn a_program_runs_under_a_service_managers_filter() {
    let sandbox = sandbox();
    for level in ["off", "full"] {
        let output = success(run(&sandbox, level, "inherit", ""));
        assert_eq!(stderr(&output), "");
    }
    let (is_complete, live_bytes) = outcome(&sandbox, "game.larder");
    assert!(is_complete && live_bytes > RUNAWAY);
}

fn assert_records_on(sandbox: &Sandbox, how: &str) {
    let output = success(run(sandbox, "full", "isolate", how));
    assert_eq!(stderr(&output), "", "{how}");
    let (is_complete, live_bytes) = outcome(sandbox, "game.larder");
    assert_eq!((is_complete, live_bytes / RUNAWAY), (true, 2), "{how}");
}

#[test]
#[ignore = "needs unshare, which containers forbid"]
fn a_recorded_program_may_do_what_needs_a_single_thread() {
    let sandbox = sandbox();
    for how in ["thread", "syscall", "two threads"] {
        assert_records_on(&sandbox, how);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_recorded_program_may_enter_namespaces() {
    let sandbox = sandbox();
    for how in ["user", "join"] {
        assert_records_on(&sandbox, how);
    }
}

#[test]
#[ignore = "needs several seconds"]
fn the_last_allocations_are_in_the_capture_however_the_program_ends() {
    let sandbox = sandbox();
    for (how, signal) in [
        ("_exit", None),
        ("_Exit", None),
        ("quick_exit", None),
        ("vfork", None),
        ("abort", Some(libc::SIGABRT)),
        ("handled abort", Some(libc::SIGABRT)),
        ("assert", Some(libc::SIGABRT)),
        ("crash", Some(libc::SIGSEGV)),
        ("handled crash", Some(libc::SIGSEGV)),
        ("crash handled once", Some(libc::SIGSEGV)),
        ("two threads crash", Some(libc::SIGSEGV)),
        ("exit during a crash", Some(libc::SIGSEGV)),
        ("overflow", Some(libc::SIGSEGV)),
        ("terminated", Some(libc::SIGTERM)),
    ] {
        let status = run(&sandbox, "full", "end", how).status;
        let code = signal.is_none().then_some(0);
        assert_eq!((status.code(), status.signal()), (code, signal), "{how}");
        let (is_complete, live_bytes) = outcome(&sandbox, "game.larder");
        assert_eq!(is_complete, signal.is_none(), "{how}");
        assert!(live_bytes >= RUNAWAY, "{how}");
    }
}

#[test]
fn a_recording_brings_no_thread_of_the_heaps_to_a_program_that_has_one() {
    let sandbox = sandbox();
    success(run(&sandbox, "full", "serve", "pthread_exit"));
    assert!(outcome(&sandbox, "game.larder").0);
}

fn assert_keeps_captures(how: &str) {
    let sandbox = sandbox();
    fs::create_dir(sandbox.path("jail")).unwrap();
    // The daemon keeps the pipes open, so this waits for it too.
    let output = success(run(&sandbox, "full", "serve", how));
    assert_eq!(stderr(&output), "", "{how}");
    let files = fs::read_dir(sandbox.path("")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let captures = names.filter(|name| name.ends_with(".larder"));
    let mut outcomes = Vec::from_iter(captures.map(|name| outcome(&sandbox, &name)));
    outcomes.iter_mut().for_each(|it| it.1 /= RUNAWAY);
    outcomes.sort_unstable();
    let processes = 1 + usize::from(how.contains("daemon"));
    assert_eq!(outcomes, [(true, 1), (true, 2)][..processes], "{how}");
}

#[test]
fn a_daemon_and_its_parent_both_have_whole_captures() {
    assert_keeps_captures("daemon");
}

#[test]
#[ignore = "needs root"]
fn a_server_that_gives_up_root_keeps_its_capture() {
    for how in ["setuid", "chroot", "daemon, chroot, setuid"] {
        assert_keeps_captures(how);
    }
}
