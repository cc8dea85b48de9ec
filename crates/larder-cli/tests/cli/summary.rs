//! The summary and the options.

use std::process::Output;

use crate::support::{Sandbox, assert_says, stderr, success};

/// The first figure after `label`, which must be in MiB.
#[track_caller]
fn mib(output: &Output, label: &str) -> f64 {
    assert_says(output, label);
    let text = stderr(output);
    let mut words = text.split_once(label).unwrap().1.split_whitespace();
    let figure = words.next().unwrap().parse().unwrap();
    assert!(words.next().unwrap().starts_with("MiB"), "{text}");
    figure
}

#[track_caller]
fn assert_about_32_mib(output: &Output, label: &str) {
    assert!(
        (32.0..44.0).contains(&mib(output, label)),
        "{}",
        stderr(output)
    );
}

#[test]
fn figures_are_right_even_when_the_program_closes_everything() {
    let sandbox = Sandbox::with_subject();
    for action in ["return", "close"] {
        let output = success(sandbox.run(&["./subject", action]));
        assert_says(&output, "\"./subject\" exited with code 0");
        for label in ["peak resident", "peak heap", "heap at exit"] {
            assert_about_32_mib(&output, label);
        }
        assert!(output.stdout.is_empty());
    }
}

#[test]
fn an_abrupt_end_says_what_is_unknown() {
    let sandbox = Sandbox::with_subject();
    // The forked copy exits in good order, and must not be taken for the program.
    for (action, text) in [
        ("crash", "killed by signal 11"),
        ("fork", "killed by signal 9"),
    ] {
        let output = sandbox.run(&["./subject", action]);
        assert_says(&output, text);
        assert_says(&output, "unknown");
        assert!(mib(&output, "peak resident") >= 32.0);
        assert!(!stderr(&output).contains("peak heap"));
    }
}

#[test]
fn a_program_that_skips_its_exit_handlers_still_has_figures() {
    let sandbox = Sandbox::with_subject();
    for (action, text) in [
        ("_exit", "code 0"),
        ("quick_exit", "code 0"),
        ("terminated", "killed by signal 15"),
    ] {
        let output = sandbox.run(&["./subject", action]);
        assert_says(&output, text);
        assert_about_32_mib(&output, "live at exit");
    }
}

#[test]
fn launcher_scripts_are_seen_through() {
    let sandbox = Sandbox::with_subject();
    assert_about_32_mib(&sandbox.run(&["sh", "-c", "exec ./subject"]), "peak heap");
    let output = sandbox.run(&["sh", "-c", "./subject; ./subject; exit"]);
    assert_about_32_mib(&output, "2 reported; largest peak heap");
}

#[test]
fn a_limit_refuses_and_the_refusal_is_counted() {
    let sandbox = Sandbox::with_subject();
    for program in [&["./subject"][..], &["sh", "-c", "./subject; exit"]] {
        let output = sandbox.run(&[&["--limit", "16 mib", "--"], program].concat());
        assert_eq!(output.status.code(), Some(9));
        assert_says(&output, " 1 allocation\n");
    }
}

#[test]
fn a_reserve_is_faulted_in() {
    let output = success(Sandbox::new().run(&["--reserve", "0.0625GiB", "true"]));
    assert!(mib(&output, "peak resident") >= 64.0);
}

#[test]
fn bad_options_stop_the_run() {
    let sandbox = Sandbox::new();
    for (command, code, text) in [
        ("$LARDER run --limit 12parsecs", 2, "unknown unit; use B"),
        (
            "$LARDER run --limit 1M --reserve 2M",
            125,
            "more than --limit",
        ),
        (
            "ulimit -v 200000; $LARDER run --reserve 1G",
            125,
            "cannot set the reserve aside",
        ),
    ] {
        let output = sandbox.shell(&format!("{command} -- echo ran"));
        assert_says(&output, text);
        assert_eq!(output.status.code(), Some(code));
        assert!(output.stdout.is_empty());
    }
}
