//! A new project that depends on `larder` builds with no C compiler.
//!
//! Rust links through the C compiler's driver, so that cannot be taken away. Cargo is given it under
//! another name. `PATH`, `CC` and `CXX` lead only to stand-ins, which fail and leave a note.

use std::process::{Command, Output};
use std::{env, fs};

use crate::install::is_long;
use crate::support::{Sandbox, repository, stdout, success};

const TOOLS: [&str; 9] = [
    "ar", "as", "c++", "cc", "clang", "clang++", "cmake", "g++", "gcc",
];

const PROGRAM: &str = r#"
#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();

fn main() {
    let level = vec![0u8; 1000];
    print!("{}", HEAP.contains(level.as_ptr()));
}
"#;

fn ask_rustc(what: &str) -> String {
    let output = Command::new("rustc").args(["--print", what]).output();
    stdout(&success(output.unwrap())).trim().into()
}

fn new_project(features: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for folder in ["src", "tools"] {
        fs::create_dir(sandbox.path(folder)).unwrap();
    }
    let larder = repository().join("crates/larder");
    let manifest = format!(
        "[package]\nname = 'game'\nedition = '2024'\n[workspace]\n[profile.dev]\ndebug = false\n\
         [dependencies]\nlarder = {{ path = {larder:?}, features = {features:?} }}\n"
    );
    sandbox.write("Cargo.toml", manifest, 0o644);
    sandbox.write("src/main.rs", PROGRAM, 0o644);
    // These versions have been downloaded.
    fs::copy(repository().join("Cargo.lock"), sandbox.path("Cargo.lock")).unwrap();

    let note = sandbox.path("called");
    let stand_in = format!("#!/bin/sh\necho \"$0 $*\" >>{note:?}\nexit 1\n");
    for tool in TOOLS {
        sandbox.write(&format!("tools/{tool}"), &stand_in, 0o755);
    }
    let path = env::var("PATH").unwrap();
    let linker = format!("#!/bin/sh\nPATH='{path}' exec cc \"$@\"\n");
    sandbox.write("linker", linker, 0o755);
    sandbox
}

fn cargo_run(sandbox: &Sandbox) -> Output {
    let host = ask_rustc("host-tuple");
    let linker = format!("--config=target.{host}.linker={:?}", sandbox.path("linker"));
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["run", "--offline", "--target-dir=target", &linker])
        .current_dir(sandbox.path(""))
        .env("PATH", sandbox.path("tools"))
        .env("CC", sandbox.path("tools/cc"))
        .env("CXX", sandbox.path("tools/c++"))
        .env("RUSTC", ask_rustc("sysroot") + "/bin/rustc")
        // This makes even a nightly compiler refuse what is unstable.
        .env("RUSTC_BOOTSTRAP", "-1");
    cargo.output().unwrap()
}

#[test]
#[ignore = "needs a build of its own"]
fn it_builds_on_stable_with_no_c_compiler() {
    // Tracy's client is written in C++.
    let all_but_tracy = ["capture", "symbols", "allocator-api2-04"];
    let sandbox = new_project(if is_long() { &all_but_tracy } else { &[] });
    assert_eq!(stdout(&success(cargo_run(&sandbox))), "true");
    let calls = || fs::read_to_string(sandbox.path("called")).unwrap_or_default();
    assert_eq!(calls(), "");

    // A call is noticed even if the build script that makes it does not mind its failure.
    let script = r#"fn main() { _ = std::process::Command::new("cc").arg("x.c").status(); }"#;
    sandbox.write("build.rs", script, 0o644);
    success(cargo_run(&sandbox));
    assert!(calls().ends_with("/cc x.c\n"), "{}", calls());
}
