//! CMake and pkg-config find the installation, as the manual shows.

use std::fs;
use std::path::Path;

use crate::support::{
    assert_says, build, command, configure, copy_of, example, installer, prefix, program, project,
    shell, stdout, succeed,
};

fn needs_shared_library(program: &Path) -> bool {
    stdout(command("readelf").arg("-d").arg(program)).contains("[liblarder.so.1]")
}

fn builds_with_cmake(prefix: &Path) {
    let copy = project("Larder 0.1 REQUIRED");
    let folder = copy.path().join("build");
    succeed(&mut configure(copy.path(), &folder, prefix));
    build(&folder);
    succeed(command(folder.join("game")).current_dir(&folder));
    assert!(folder.join("own.larder").exists());
}

#[test]
#[ignore = "needs cmake"]
fn a_c_project_builds_with_cmake() {
    builds_with_cmake(prefix());
}

#[test]
#[ignore = "needs cmake"]
fn cmake_refuses_what_the_package_is_not() {
    for (find, words) in [
        ("Larder 0.99 REQUIRED", "version: 0.1.0"),
        ("Larder 1 REQUIRED", "version: 0.1.0"),
        ("Larder 0.0...<0.1 REQUIRED", "version: 0.1.0"),
        ("Larder REQUIRED COMPONENTS vulkan", "has no components"),
    ] {
        let copy = project(find);
        let output = configure(copy.path(), &copy.path().join("build"), prefix()).output();
        let output = output.unwrap();
        assert!(!output.status.success(), "{find}");
        assert_says(&output, words);
    }
}

#[test]
#[ignore = "needs pkg-config"]
fn a_c_program_builds_with_pkg_config() {
    let lines = example("sh", "pkg-config --cflags");
    let lines = Vec::from_iter(lines.lines().filter(|line| line.starts_with("cc ")));
    assert_eq!(lines.len(), 2);
    for line in lines {
        let copy = copy_of("programs");
        let folder = copy.path();
        succeed(&mut shell(folder, line));
        succeed(&mut program(folder, "game"));
        assert!(folder.join("own.larder").exists());
        let is_static = line.contains("larder-static");
        assert_eq!(needs_shared_library(&folder.join("game")), !is_static);
    }
}

#[test]
#[ignore = "needs cmake and pkg-config"]
fn a_staged_package_with_a_deeper_libdir_is_found() {
    // Two installers would build at once.
    prefix();
    let stage = tempfile::tempdir().unwrap();
    let libdir = format!("lib/{}", stdout(command("cc").arg("-dumpmachine")).trim());
    let mut installer = installer();
    installer.args(["--prefix", "/opt/larder", "--libdir", &libdir]);
    let listed = stdout(installer.env("DESTDIR", stage.path()));
    let prefix = stage.path().join("opt/larder");
    for file in listed.lines().map(Path::new) {
        assert!(file.starts_with(&prefix) && file.exists(), "{listed}");
    }

    builds_with_cmake(&prefix);
    let mut query = command("pkg-config");
    query.env("PKG_CONFIG_PATH", prefix.join(libdir).join("pkgconfig"));
    let headers = stdout(query.args(["--variable=includedir", "larder"]));
    let headers = fs::canonicalize(headers.trim()).unwrap();
    assert_eq!(headers, prefix.join("include").canonicalize().unwrap());
}
