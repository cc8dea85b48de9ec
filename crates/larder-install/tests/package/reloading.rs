//! A host, a C++ plugin and a Rust plugin share one heap. `engine/host.cpp` makes most checks.

use serde_json::Value;

use crate::support::{Compiler, command, engine, entry, larder, report, stdout, succeed};

/// The host keeps one block from each build of each plugin, which has long been unloaded.
fn assert_names_the_plugins(report: &Value) {
    for (category, file) in [
        ("C++ plugin 1", "libcpp_plugin_1.so"),
        ("C++ plugin 2", "libcpp_plugin_2.so"),
        ("Rust plugin 1", "librust_plugin_1.so"),
        ("Rust plugin 2", "librust_plugin_2.so"),
    ] {
        let usage = entry(&report["categories"], "name", category);
        assert_eq!(usage["live_blocks"], 1, "{usage:#}");
        let site = entry(&report["sites"], "category", category);
        assert_eq!(site["live_bytes"], 16_000, "{site:#}");
        let is_the_maker = |call: &Value| {
            let has = |field: &str, part| call[field].as_str().is_some_and(|it| it.contains(part));
            has("function", "make_own") && has("module", file) && has("file", "_plugin.")
        };
        let calls = site["stack"].as_array().unwrap();
        assert!(calls.iter().any(is_the_maker), "{site:#}");
    }
}

fn reloads(compiler: Compiler, host: &str, level: &str) {
    let (engine, folder) = (engine(compiler), tempfile::tempdir().unwrap());
    let capture = folder.path().join("host.larder");
    let mut host = command(engine.join(host));
    host.arg("1000").arg(&capture).env("LARDER_TRACK", level);
    print!("{}", stdout(host.current_dir(engine)));
    assert_names_the_plugins(&report(&capture, "live-bytes"));
}

#[test]
#[ignore = "needs cmake"]
fn gcc_static_host() {
    reloads(Compiler::Gcc, "host_static", "full");
}

#[test]
#[ignore = "needs cmake"]
fn gcc_shared_host() {
    reloads(Compiler::Gcc, "host_shared", "categories");
}

#[test]
#[ignore = "needs cmake and clang"]
fn clang_static_host() {
    reloads(Compiler::Clang, "host_static", "categories");
}

#[test]
#[ignore = "needs cmake and clang"]
fn clang_shared_host() {
    reloads(Compiler::Clang, "host_shared", "sampled");
}

#[test]
#[ignore = "needs cmake"]
fn under_larder_run() {
    let (engine, folder) = (engine(Compiler::Gcc), tempfile::tempdir().unwrap());
    let [saved, recorded] = ["saved", "recorded"].map(|name| folder.path().join(name));
    for host in ["./host_static", "./host_shared"] {
        let mut larder = larder(engine);
        larder.args(["run", "--track=full", "-o"]).arg(&recorded);
        succeed(larder.args(["--", host, "50"]).arg(&saved));
        assert_names_the_plugins(&report(&saved, "live-bytes"));
        let recorded = report(&recorded, "live-bytes");
        assert_eq!(recorded["frames"], 54);
        let plugin = entry(&recorded["categories"], "name", "Rust plugin 2");
        assert!(plugin["frees"].as_u64().unwrap() > 50, "{plugin:#}");
        assert_eq!(plugin["live_blocks"], 0);
    }
}
