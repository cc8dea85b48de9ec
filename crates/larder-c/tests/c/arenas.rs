//! Arenas, scratch and frame memory.

use std::fs;
use std::path::PathBuf;
use std::process::Output;
use std::sync::OnceLock;

use crate::platform::{died_of_access_fault, is_processor, is_windows};
use crate::support::{Link, PLUGIN, command, compile, passes, succeed, text};

#[test]
fn arenas_keep_to_their_shadow() {
    let program = compile("arenas_shadow.c", Link::Shared, &["-O2"]);
    succeed(&mut command(&program));
    let guarded = succeed(command(&program).env("LARDER_TRACK", "guard"));
    assert_eq!(text(&guarded.stderr), "");
}

#[test]
fn bad_requests_are_refused_and_figures_are_shown() {
    passes("arenas_edges.c");
}

#[test]
fn threads_may_end_or_fork_at_any_time() {
    passes("arenas_threads.c");
}

#[test]
#[ignore = "needs several seconds"]
fn copies_of_the_library_share_the_arenas() {
    let host = compile("arenas_host.c", Link::Static, &[]);
    for link in [Link::Shared, Link::Static] {
        let plugin = compile("arenas_plugin.c", link, &PLUGIN);
        succeed(command(&host).arg(plugin));
    }
}

#[test]
#[ignore = "needs several seconds"]
fn plugins_share_the_arenas_in_a_program_without_larder() {
    // It names nothing in the archive, so it gets none of it.
    let host = compile("arenas_bare_host.c", Link::Static, &[]);
    let first = compile("arenas_plugin.c", Link::Static, &PLUGIN);
    let second = first.with_extension("second");
    fs::copy(&first, &second).unwrap();
    // Each copy takes static TLS, of which glibc keeps too little for two that are loaded late.
    let room = ("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=4096");
    succeed(command(&host).envs([room]).args([first, second]));
}

fn commit(misuse: &str) -> Output {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    let program = PROGRAM.get_or_init(|| compile("arenas_misuse.c", Link::Shared, &[]));
    let mut command = command(program);
    command
        .arg(misuse)
        .env("LARDER_TRACK", "guard")
        .output()
        .unwrap()
}

#[track_caller]
fn assert_reports(output: &Output, parts: &[&str]) {
    let report = text(&output.stderr);
    let mut rest = report.as_str();
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else {
            panic!("{part:?} is missing or out of place in:\n{report}");
        };
        rest = after;
    }
}

#[test]
fn guard_names_a_mark_that_is_released_out_of_order() {
    let output = commit("order");
    let parts = [
        "out-of-order release",
        "release_badly",
        "the mark was opened at",
        "open_outer",
        "a later mark",
        "open_inner",
    ];
    assert_reports(&output, &parts);
    assert!(output.status.success() && text(&output.stdout).contains("a later one is open"));
}

#[test]
fn guard_names_a_mark_that_is_released_twice() {
    let output = commit("twice");
    let parts = [
        "out-of-order release",
        "release_badly",
        "open_outer",
        "released",
        "release_well",
    ];
    assert_reports(&output, &parts);
    assert!(output.status.success() && text(&output.stdout).contains("released already"));
}

fn stale_report() -> Vec<&'static str> {
    let mut parts = vec!["use after the frame's reset", "(48 bytes)"];
    // Elsewhere, a stack ends at the signal's handler.
    parts.extend(is_processor("x86_64").then_some("read_list"));
    parts.extend(["allocated at", "make_list", "freed at", "end_frame"]);
    parts
}

#[test]
fn guard_names_frame_memory_that_is_used_after_its_reset() {
    let output = commit("stale");
    assert_reports(&output, &stale_report());
    assert!(died_of_access_fault(output.status), "{output:?}");
}

#[test]
fn guard_leaves_other_faults_to_the_program() {
    // Windows has no way to send one.
    for fault in [Some("foreign"), (!is_windows()).then_some("sent")]
        .into_iter()
        .flatten()
    {
        let output = commit(fault);
        assert!(died_of_access_fault(output.status), "{output:?}");
        assert!(!text(&output.stderr).contains("larder"), "{output:?}");
    }
    let output = commit("handled");
    assert_reports(&output, &[vec!["recovered"], stale_report()].concat());
    assert!(died_of_access_fault(output.status), "{output:?}");
}

#[test]
fn the_quarantine_is_bounded() {
    let output = commit("none");
    assert!(output.status.success(), "{}", text(&output.stderr));
}
