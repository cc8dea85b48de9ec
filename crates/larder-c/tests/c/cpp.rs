//! `larder.hpp`, as engines build it.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::platform;
use crate::support::{Link, command, libraries, output, succeed, text};

const CRATE: &str = env!("CARGO_MANIFEST_DIR");
const WARNINGS: &str = "-Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow \
    -Wnon-virtual-dtor -Werror";
const AS_ENGINES_DO: &str = "-fno-exceptions -fno-rtti";
const PLUGIN: &str = "-shared -fPIC";
/// Gives a plugin a C++ runtime of its own, and binds both to the plugin's operators.
const SELF_CONTAINED: &str = "-static-libstdc++ -Wl,--exclude-libs,ALL -Wl,-Bsymbolic-functions";

pub fn default_compiler() -> Command {
    platform::compiler("CXX", "c++")
}

pub fn clang() -> Command {
    Command::new("clang++")
}

#[track_caller]
pub fn build(compiler: fn() -> Command, source: &str, name: &str, flags: &[&str]) -> PathBuf {
    let built = output(&libraries().join("programs/cpp"), name.as_ref(), flags);
    let flags = flags.iter().flat_map(|group| group.split_whitespace());
    succeed(
        compiler()
            .args(["-std=c++17", "-fsized-deallocation", "-pthread"])
            .args(WARNINGS.split_whitespace().chain(flags))
            .arg(format!("-I{CRATE}/include"))
            .arg(format!("{CRATE}/tests/c/programs/cpp/{source}"))
            .args(Link::Shared.flags())
            .arg("-o")
            .arg(&built),
    );
    built
}

fn works_without_exceptions(compiler: fn() -> Command, name: &str, flags: &str) {
    let program = build(compiler, "api.cpp", name, &[AS_ENGINES_DO, flags]);
    succeed(&mut command(&program));
    for (misuse, words) in [
        ("too-much", "larder: cannot allocate"),
        ("inner-mark", "only while it is its thread's innermost"),
    ] {
        let output = command(&program).arg(misuse).output().unwrap();
        assert!(!output.status.success());
        assert!(text(&output.stderr).contains(words), "{output:?}");
    }
}

#[test]
#[ignore = "needs several seconds"]
fn the_api_works_optimised() {
    let program = build(default_compiler, "api.cpp", "api", &["-O2"]);
    succeed(&mut command(&program));
}

#[test]
#[ignore = "needs several seconds"]
fn the_api_works_without_exceptions_rtti_or_scopes() {
    // `Delete` and `Ref` then find blocks as they do in Microsoft's ABI.
    let flags = "-DLARDER_NO_SCOPES -DLARDER_DETAIL_MARKERS=1";
    works_without_exceptions(default_compiler, "api-bare", flags);
}

#[test]
#[ignore = "needs clang"]
fn the_api_works_under_clang() {
    let program = build(clang, "api.cpp", "api-clang", &["-DLARDER_NO_SCOPES"]);
    succeed(&mut command(&program));
    works_without_exceptions(clang, "api-clang-bare", "-std=c++20");
}

#[track_caller]
fn reloading_shows(host: &Path, plugin: &Path, line: &str) {
    let output = succeed(command(host).arg(plugin));
    assert_eq!(text(&output.stdout), format!("{line}\n{line}\n"));
}

#[test]
#[ignore = "needs several seconds"]
fn a_plugin_unloads_and_shares_its_operators_with_its_runtime() {
    let compiler = default_compiler;
    let host = build(compiler, "host.cpp", "host", &["-DWITH_OPERATORS"]);
    let plain_host = build(compiler, "host.cpp", "plain-host", &[]);
    let plugin = build(compiler, "plugin.cpp", "plugin.so", &[PLUGIN]);
    reloading_shows(&host, &plugin, "larder unloaded");
    if platform::is_windows() {
        // There each module has operators of its own.
        return reloading_shows(&plain_host, &plugin, "larder unloaded");
    }

    let flags = [PLUGIN, SELF_CONTAINED, AS_ENGINES_DO];
    let contained = build(compiler, "plugin.cpp", "contained.so", &flags);
    reloading_shows(&plain_host, &plugin, "system unloaded");
    reloading_shows(&plain_host, &contained, "larder unloaded");
}
