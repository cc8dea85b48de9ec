//! The preloaded library, as C and C++ programs see it. The checks are in the programs.

use crate::support::{Sandbox, success};

const PLUGIN: &[&str] = &["-shared", "-fPIC"];

fn passes(source: &str, flags: &[&str], arguments: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.compile(source, "program", flags);
    success(sandbox.run(arguments));
}

fn passes_as_plugin(source: &str, flags: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.compile("host.c", "host", &[]);
    sandbox.compile(source, "plugin.so", &[PLUGIN, flags].concat());
    success(sandbox.run(&["--limit=64M", "./host", "./plugin.so"]));
}

fn contract(part: &str) {
    passes("contract.c", &[], &["--limit=512M", "./program", part]);
}

#[test]
fn every_function_is_replaced() {
    contract("exports");
}

#[test]
fn blocks_are_aligned_and_large_enough() {
    contract("alignment");
}

#[test]
fn size_zero_is_unique_and_realloc_to_zero_frees() {
    contract("zero_sizes");
}

#[test]
fn calloc_zeroes_and_realloc_keeps_contents() {
    contract("contents");
}

#[test]
fn a_refusal_sets_errno_and_changes_nothing() {
    contract("refusals");
}

#[test]
fn free_keeps_errno() {
    contract("errno_kept");
}

#[test]
fn a_sized_free_survives_a_wrong_size() {
    contract("wrong_sizes");
}

#[test]
fn malloc_trim_returns_memory() {
    contract("trim");
}

#[test]
#[ignore = "needs several seconds"]
fn memory_goes_back_while_workers_that_only_free_sleep() {
    std::thread::scope(|scope| {
        for order in ["load-first", "workers-first"] {
            let arguments = ["--track=off", "./program", order];
            scope.spawn(move || passes("workers.c", &["-pthread"], &arguments));
        }
    });
}

#[test]
fn mallinfo_and_its_kin_describe_the_heap_or_the_region() {
    for option in ["--track=off", "--region=200M"] {
        passes("tuning.c", &[], &[option, "./program", "figures"]);
    }
}

#[test]
#[ignore = "needs several seconds"]
fn mallopt_keeps_free_memory_until_a_trim() {
    passes("tuning.c", &[], &["./program", "keeping"]);
}

#[test]
fn blocks_cross_to_and_from_a_deeply_bound_plugin() {
    let sandbox = Sandbox::new();
    let flags = [PLUGIN, &["-DPLUGIN"]].concat();
    sandbox.compile("deep_binding.c", "plugin.so", &flags);
    sandbox.compile("deep_binding.c", "host", &[]);
    for option in ["--track=off", "--track=guard", "--region=8M"] {
        success(sandbox.run(&[option, "./host", "./plugin.so"]));
    }
}

#[test]
fn first_allocation_before_main() {
    let sandbox = Sandbox::new();
    sandbox.compile("early.c", "early.so", PLUGIN);
    sandbox.compile("before_main.c", "program", &["./early.so"]);
    success(sandbox.run(&["./program"]));
}

#[test]
fn first_allocation_under_the_loaders_lock() {
    passes_as_plugin("early.c", &[]);
}

#[test]
fn fork_while_threads_allocate() {
    passes("fork.c", &[], &["./program"]);
}

#[test]
fn fork_with_handlers_that_allocate() {
    passes("fork.c", &[], &["./program", "handlers"]);
}

#[test]
fn fork_with_a_librarys_handler_that_waits_for_an_allocating_thread() {
    let sandbox = Sandbox::new();
    sandbox.compile("fork_lock.c", "lock.so", &[PLUGIN, &["-DLIBRARY"]].concat());
    sandbox.compile("fork_lock.c", "program", &["./lock.so"]);
    success(sandbox.run(&["./program"]));
}

#[test]
fn allocation_in_and_after_thread_destructors() {
    passes("thread_exit.cpp", &[], &["--limit=32M", "./program"]);
}

fn survives_ulimit(flag: &str) {
    let sandbox = Sandbox::new();
    sandbox.compile("exhaust.c", "exhaust", &[]);
    for (limit, least) in [(300, 150), (48, 16)] {
        let kib = limit * 1024;
        let script = format!("ulimit {flag} {kib}; $LARDER run ./exhaust {least} {limit}");
        success(sandbox.shell(&script));
    }
}

#[test]
fn limited_address_space() {
    survives_ulimit("-v");
}

#[test]
fn limited_data_size() {
    survives_ulimit("-d");
}

#[test]
fn limited_by_option() {
    passes("exhaust.c", &[], &["--limit=64M", "./program", "48", "64"]);
}

#[test]
fn all_twenty_operators() {
    passes("operators.cpp", &[], &["--limit=64M", "./program"]);
}

#[test]
fn derived_operators_reach_a_programs_own() {
    passes(
        "operators.cpp",
        &["-DREPLACED"],
        &["--limit=64M", "./program"],
    );
}

#[test]
fn new_handler_and_bad_alloc() {
    passes("bad_alloc.cpp", &[], &["--limit=64M", "./program"]);
}

#[test]
fn new_handler_and_bad_alloc_in_a_c_programs_local_plugin() {
    passes_as_plugin("bad_alloc.cpp", &[]);
}

#[test]
fn new_handler_and_bad_alloc_in_a_plugin_with_its_own_runtime() {
    passes_as_plugin("bad_alloc.cpp", &["-static-libstdc++"]);
}
