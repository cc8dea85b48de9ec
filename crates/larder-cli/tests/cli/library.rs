//! The library that the command carries presents itself alike, however it was optimised.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{LARDER, Sandbox, repository, stdout, success};

pub fn extract(sandbox: &Sandbox, larder: &Path) -> PathBuf {
    let mut run = sandbox.command(larder);
    run.args(["run", "sh", "-c", r#"cp -f "$LD_PRELOAD" used.so"#]);
    success(run.output().unwrap());
    sandbox.path("used.so")
}

fn read(program: &str, flags: &[&str], library: &Path) -> String {
    let output = Command::new(program).args(flags).arg(library).output();
    stdout(&success(output.unwrap()))
}

/// An unoptimised build keeps even the smallest functions of `core` apart.
pub fn is_optimised(library: &Path) -> bool {
    let symbols = read("nm", &["--demangle"], library);
    assert!(symbols.contains(" T malloc\n"));
    !symbols.contains("Layout::from_size_align")
}

pub fn assert_interface(library: &Path) {
    let flags = ["--dynamic", "--defined-only", "--format=just-symbols"];
    let exports = read("nm", &flags, library);
    let mut exports = Vec::from_iter(exports.lines());
    exports.sort_unstable();
    let listed = fs::read_to_string(repository().join("api/larder-malloc.txt")).unwrap();
    assert_eq!(exports, Vec::from_iter(listed.lines()));

    // It finds a thread's heap without the loader, starts first, and brings no other library in.
    let dynamic = read("readelf", &["--dynamic"], library);
    for flag in ["STATIC_TLS", "INITFIRST"] {
        assert!(dynamic.contains(flag), "no {flag} in:\n{dynamic}");
    }
    for needed in dynamic.lines().filter(|line| line.contains("(NEEDED)")) {
        let is_glibc = needed.contains("[libc.so") || needed.contains("[ld-linux");
        assert!(is_glibc, "{needed}");
    }
}

#[test]
#[ignore = "needs binutils"]
fn it_is_optimised_and_has_the_listed_interface() {
    let sandbox = Sandbox::new();
    let library = extract(&sandbox, Path::new(LARDER));
    assert_interface(&library);
    assert!(is_optimised(&library));
}
