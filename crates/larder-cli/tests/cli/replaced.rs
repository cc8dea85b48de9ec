//! Programs that have replaced `malloc` at link time, under `larder run`.

use std::path::Path;
use std::process::Output;

use crate::support::{Sandbox, assert_says, figure, repository, stderr, stdout, success};

/// A sandbox that holds the C API's test program as `./replaced`.
fn with_replaced(mode: &str) -> Sandbox {
    let tmp = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let libraries = larder_testkit::build_libraries(&["larder-c"], tmp);
    let include = format!("-I{}/crates/larder-c/include", repository().display());
    let library = format!("{}/liblarder_c.a", libraries.display());
    let sandbox = Sandbox::new();
    sandbox.compile(
        "../../../larder-c/tests/c/programs/replaced.cpp",
        "replaced",
        &[mode, &include, &library, "-ldl", "-lm"],
    );
    sandbox
}

fn run(sandbox: &Sandbox, options: &[&str], ending: &str) -> Output {
    let output = success(sandbox.run(&[options, &["--", "./replaced", ending]].concat()));
    assert_eq!(stdout(&output), "done\n");
    output
}

#[test]
#[ignore = "needs several seconds"]
fn a_replacing_heap_is_the_commands() {
    let sandbox = with_replaced("-DHEAP");
    let tidy = run(&sandbox, &["--track", "full"], "tidy");
    assert!(!stderr(&tidy).contains("outstanding"), "{}", stderr(&tidy));
    assert!(figure(&tidy, "allocations").unwrap() > 10);

    let leak = run(&sandbox, &["--track", "full"], "leak");
    assert_says(&leak, "5000 bytes in 1 block of (none), from:");

    run(&sandbox, &["--track", "full", "-o", "heap.larder"], "quiet");
    let report = sandbox.report("heap.larder").to_string();
    assert!(report.contains("forget_a_block"), "{report}");

    run(&sandbox, &["--region", "1M"], "tidy");
}

#[test]
#[ignore = "needs several seconds"]
fn a_replacing_region_keeps_the_program() {
    let sandbox = with_replaced("-DREGION");
    for options in [["--track", "full"], ["--region", "1M"]] {
        let leak = run(&sandbox, &options, "leak");
        assert_says(&leak, "outstanding at exit: 5000 bytes in 1 block\n");
    }

    let recorded = run(&sandbox, &["-o", "region.larder"], "leak");
    assert_says(&recorded, "  5000 bytes at");
    assert_says(&recorded, "Other threads are running");
    let pools = sandbox.report("region.larder")["pools"].to_string();
    assert!(pools.contains("\"malloc\""), "{pools}");
}
