//! Replacing `malloc` and `new` at link time.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::path::Path;

use crate::platform::is_processor;
use crate::support::{Link, command, compile, passes, succeed, text};

const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/c/programs");

/// The preloaded library's own conformance program.
fn keeps_the_contract(link: Link, mode: &str, parts: &str) {
    let replacement = format!("{PROGRAMS}/replacement.c");
    let flags = [
        "-D_GNU_SOURCE",
        "-DPROVIDER=\"contract\"",
        "-w",
        "-fno-builtin",
        "-rdynamic",
        mode,
        &replacement,
    ];
    let program = compile(
        "../../../../larder-cli/tests/programs/contract.c",
        link,
        &flags,
    );
    let common = "exports alignment zero_sizes contents refusals errno_kept wrong_sizes";
    for part in common.split(' ').chain(parts.split_whitespace()) {
        succeed(command(&program).arg(part));
    }
}

#[test]
fn the_heap_keeps_mallocs_contract() {
    keeps_the_contract(Link::Shared, "-DHEAP", "trim");
}

#[test]
#[ignore = "needs several seconds"]
fn a_region_keeps_mallocs_contract() {
    keeps_the_contract(Link::Static, "-DREGION", "");
}

#[test]
fn the_heap_hands_a_block_back_to_the_region_that_is_malloc() {
    passes("handed_back.c");
}

#[test]
fn mallinfo_and_its_kin_describe_the_heap_or_the_region() {
    let replacement = format!("{PROGRAMS}/replacement.c");
    let source = "../../../../larder-cli/tests/programs/tuning.c";
    for mode in ["-DHEAP", "-DREGION"] {
        let flags = ["-D_GNU_SOURCE", "-w", "-DLINKED", mode, &replacement];
        succeed(command(&compile(source, Link::Shared, &flags)).arg("figures"));
    }
}

#[test]
#[ignore = "needs several seconds"]
fn memory_goes_back_while_workers_that_only_free_sleep() {
    let replacement = format!("{PROGRAMS}/replacement.c");
    let flags = ["-D_GNU_SOURCE", "-w", "-pthread", &replacement];
    let source = "../../../../larder-cli/tests/programs/workers.c";
    succeed(command(&compile(source, Link::Shared, &flags)).arg("load-first"));
}

#[test]
fn blocks_cross_to_and_from_a_deeply_bound_plugin() {
    let source = "../../../../larder-cli/tests/programs/deep_binding.c";
    let common = ["-D_GNU_SOURCE", "-w", "-fno-builtin"];
    let as_plugin = [&common[..], &["-DPLUGIN", "-shared", "-fPIC"]].concat();
    let built = compile(source, Link::Shared, &as_plugin);
    let plugin = built.with_extension("so");
    std::fs::rename(built, &plugin).unwrap();
    let replacement = format!("{PROGRAMS}/replacement.c");
    for mode in ["-DHEAP", "-DREGION"] {
        let flags = [&common[..], &[mode, &replacement]].concat();
        succeed(command(&compile(source, Link::Shared, &flags)).arg(&plugin));
    }
}

fn listing(program: &Path, level: &str, ending: &str) -> String {
    let output = succeed(command(program).env("LARDER_TRACK", level).arg(ending));
    assert_eq!(text(&output.stdout), "done\n");
    text(&output.stderr)
}

/// How a region lists the 5,000 bytes that the program forgets: with what is usable after them.
fn assert_region_lists_the_leak(leak: &str) {
    let bytes = if is_processor("i686") { 5004 } else { 5000 };
    let expected = format!("{bytes} bytes in 1 block\n  {bytes} bytes at");
    assert!(leak.contains(&expected), "{leak}");
}

#[test]
fn a_region_lists_exactly_what_is_outstanding() {
    let program = compile("replaced.cpp", Link::Shared, &["-DREGION"]);
    for level in ["off", "full"] {
        assert_eq!(listing(&program, level, "tidy"), "");
        assert_region_lists_the_leak(&listing(&program, level, "leak"));
    }
    assert_eq!(listing(&program, "off", "quiet"), "");
    let twice = command(&program).arg("twice").output().unwrap();
    assert!(!twice.status.success() && text(&twice.stderr).contains("freed already"));
    let tiny = command(&program).env("TINY_REGION", "1").output().unwrap();
    assert!(!tiny.status.success() && text(&tiny.stderr).contains("cannot replace malloc"));
}

#[test]
#[ignore = "needs several seconds"]
fn an_optimised_executable_with_its_own_runtime_lists_exactly_too() {
    let flags = ["-DREGION", "-O2", "-flto", "-static-libstdc++"];
    let program = compile("replaced.cpp", Link::Static, &flags);
    assert_eq!(listing(&program, "off", "tidy"), "");
    assert_region_lists_the_leak(&listing(&program, "off", "leak"));
}

#[test]
#[ignore = "needs several seconds"]
fn the_tracked_heap_lists_what_is_outstanding_with_its_site() {
    let program = compile("replaced.cpp", Link::Static, &[]);
    assert_eq!(listing(&program, "off", "leak"), "");
    assert_eq!(listing(&program, "full", "tidy"), "");
    let leak = listing(&program, "full", "leak");
    assert!(
        leak.contains("5000 bytes in 1 block") && leak.contains("forget_a_block"),
        "{leak}"
    );
    // A block is listed once, and a charge is no block.
    let nested = listing(&program, "categories", "nested");
    let lines = Vec::from_iter(nested.lines().skip(1));
    assert_eq!(lines, ["  Render/Sky: 5120 bytes in 1 block"], "{nested}");
}
