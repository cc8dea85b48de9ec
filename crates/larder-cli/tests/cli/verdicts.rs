//! `larder check` on real runs: of several processes, and of a program with its own allocator.

use std::fs;

use crate::support::{Sandbox, stderr, stdout, success};

/// The status and the words of `larder check`.
fn check(sandbox: &Sandbox, budget: &str) -> (i32, String) {
    fs::write(sandbox.path("budget.toml"), budget).unwrap();
    let output = sandbox.shell("$LARDER check game.larder");
    (
        output.status.code().unwrap(),
        stdout(&output) + &stderr(&output),
    )
}

#[track_caller]
fn assert_verdict(sandbox: &Sandbox, budget: &str, status: i32, words: &str) {
    let (found, said) = check(sandbox, budget);
    assert!(found == status && said.contains(words), "{found}: {said}");
}

fn launch(sandbox: &Sandbox, script: &str) {
    success(sandbox.run(&["-o", "game.larder", "--", "bash", "-c", script]));
}

#[test]
fn a_launchers_children_are_judged_and_an_earlier_runs_are_not() {
    let sandbox = Sandbox::with_subject();
    let (tight, roomy) = ("peak_bytes = '8M'", "peak_bytes = '40M'");
    launch(&sandbox, "./subject; ./subject; true");
    assert_verdict(&sandbox, tight, 1, "peak, in subject (process ");
    assert_verdict(&sandbox, roomy, 0, "Passed");
    success(sandbox.shell("$LARDER check game.larder --init --force && $LARDER check game.larder"));
    success(sandbox.shell("mkdir moved && cp game.larder moved"));
    let alone = sandbox.shell("$LARDER check moved/game.larder");
    assert_eq!(alone.status.code(), Some(2));

    launch(&sandbox, "true");
    assert_verdict(&sandbox, tight, 0, "Passed");
    launch(&sandbox, "./subject; exec true");
    assert_verdict(&sandbox, tight, 1, "subject");
    launch(&sandbox, "./subject fork; true");
    assert_verdict(&sandbox, "peak_bytes = '1G'", 2, "truncated");
}

#[test]
fn what_a_program_did_before_exec_is_judged_but_a_launcher_leaves_no_copy() {
    let sandbox = Sandbox::with_subject();
    launch(&sandbox, "exec ./subject exec");
    assert_verdict(
        &sandbox,
        "peak_bytes = '8M'",
        1,
        "peak, in subject (process ",
    );
    assert_verdict(&sandbox, "peak_bytes = '40M'", 0, "Passed");
    let files = stdout(&success(sandbox.shell("ls game.*larder")));
    assert_eq!(files.lines().count(), 2, "{files}");
}

#[test]
fn an_exec_that_fails_leaves_no_copy() {
    let sandbox = Sandbox::with_subject();
    launch(&sandbox, "exec ./subject failed_exec");
    let files = stdout(&success(sandbox.shell("ls game.*larder")));
    assert_eq!(files, "game.larder\n");
}

#[test]
fn a_program_with_its_own_allocator_gets_no_verdict_on_what_that_holds() {
    let sandbox = Sandbox::new();
    sandbox.compile("own_allocator.c", "game", &[]);
    for (script, words) in [
        ("exec ./game", "allocator of its own"),
        ("./game; true", "allocator of its own"),
        ("LD_PRELOAD= ./game; true", "left no capture"),
    ] {
        launch(&sandbox, script);
        assert_verdict(&sandbox, "peak_bytes = '8M'", 2, words);
        assert_verdict(&sandbox, "peak_bytes = '100M'", 0, "Passed");
    }
    launch(&sandbox, "exec ./game with-heap");
    assert_verdict(&sandbox, "peak_bytes = '10M'", 0, "Passed");
}
