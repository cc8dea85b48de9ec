//! A CMake project builds Larder from the checkout, with `FetchContent` or `add_subdirectory`.

use std::fs;
use std::path::Path;
use std::process::Output;
use std::time::SystemTime;

use tempfile::TempDir;

use crate::support::{
    CRATE, build, command, configure_with_checkout, copy_of, example, prefix, stdout, succeed, text,
};

/// A copy of `programs/`, with the manual's project.
fn project(edit: impl FnOnce(String) -> String) -> TempDir {
    let copy = copy_of("programs");
    let lists = edit(example("cmake", "FetchContent"));
    fs::write(copy.path().join("CMakeLists.txt"), lists).unwrap();
    copy
}

fn modified(file: &Path) -> SystemTime {
    fs::metadata(file).unwrap().modified().unwrap()
}

/// The game runs, and is linked again when Larder's library changes, but not otherwise.
fn follows_the_library(folder: &Path, library: &str) {
    let (game, library) = (folder.join("game"), folder.join(library));
    build(folder);
    succeed(command(&game).current_dir(folder));
    assert!(folder.join("own.larder").exists());

    let linked = modified(&game);
    build(folder);
    assert_eq!(modified(&game), linked);

    // As if Cargo had built it from older sources.
    fs::write(&library, "outdated").unwrap();
    let outdated = fs::File::options().write(true).open(&library).unwrap();
    outdated.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    build(folder);
    assert_ne!(modified(&game), linked);
    succeed(command(&game).current_dir(folder));
}

#[test]
#[ignore = "needs cmake and ninja"]
fn fetch_content_gives_the_shared_library_to_ninja() {
    let copy = project(|lists| lists);
    let folder = copy.path().join("build here");
    succeed(configure_with_checkout(copy.path(), &folder).arg("-GNinja"));
    follows_the_library(&folder, "_deps/larder-build/prefix/lib/liblarder.so.1");

    // The targets are those of an installation, with the same system libraries.
    let targets = |folder: &Path| fs::read_to_string(folder.join("LarderTargets.cmake")).unwrap();
    assert_eq!(
        targets(&folder.join("_deps/larder-build")),
        targets(&prefix().join("lib/cmake/Larder"))
    );
}

#[test]
#[ignore = "needs cmake and make"]
fn add_subdirectory_gives_the_static_library_to_make_and_installs_it() {
    let copy = project(|lists| {
        let added = "add_subdirectory(\"${LARDER_SOURCE}\" larder)";
        (lists.replace("FetchContent_MakeAvailable(Larder)", added))
            .replace("Larder::larder", "Larder::static")
    });
    let folder = copy.path().join("build here");
    let options = [
        "-GUnix Makefiles",
        "-DLARDER_INSTALL=ON",
        "-DCMAKE_INSTALL_PREFIX=/opt",
    ];
    succeed(configure_with_checkout(copy.path(), &folder).args(options));
    follows_the_library(&folder, "larder/prefix/lib/liblarder.a");

    succeed(
        command("make")
            .args(["install", "DESTDIR=stage"])
            .current_dir(&folder),
    );
    let files = |root: &Path| {
        let listed = stdout(
            command("find")
                .args(["-printf", "%P %y\n"])
                .current_dir(root),
        );
        let mut listed = Vec::from_iter(listed.lines().map(str::to_owned));
        listed.sort();
        listed
    };
    assert_eq!(files(&folder.join("stage/opt")), files(prefix()));
}

/// CMake wraps its messages.
#[track_caller]
fn assert_refuses(output: &Output, words: &str) {
    let said = Vec::from_iter(text(&output.stderr).split_whitespace().map(str::to_owned)).join(" ");
    assert!(!output.status.success() && said.contains(words), "{said}");
}

#[test]
#[ignore = "needs cmake"]
fn what_is_missing_is_named_when_configuring() {
    let copy = project(|lists| lists);
    let folder = copy.path().join("build");
    for (option, words) in [
        ("-DLARDER_CARGO=missing/cargo", "no working cargo was found"),
        ("-DLARDER_RUST_TARGET=toaster", "the target `toaster`"),
    ] {
        let output = configure_with_checkout(copy.path(), &folder)
            .arg(option)
            .output();
        assert_refuses(&output.unwrap(), words);
    }
}

#[test]
#[ignore = "needs cmake"]
fn the_rust_target_follows_the_toolchain() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("infer.cmake");
    let infer = |system: &str, settings: &str| {
        let lines = format!(
            "cmake_minimum_required(VERSION 3.16)\n\
             include(\"{CRATE}/cmake/RustTarget.cmake\")\n\
             larder_rust_target(riscv64gc-unknown-linux-musl target)\n\
             message(\"${{target}}\")"
        );
        fs::write(&script, lines).unwrap();
        let mut cmake = command("cmake");
        cmake.args([
            "-DCMAKE_C_COMPILER_ID=Any",
            &format!("-DCMAKE_SYSTEM_NAME={system}"),
        ]);
        cmake.args(settings.split(' ').map(|setting| format!("-D{setting}")));
        cmake.arg("-P").arg(&script).output().unwrap()
    };
    for line in [
        "Linux CMAKE_SYSTEM_PROCESSOR=riscv64: riscv64gc-unknown-linux-musl",
        "Linux CMAKE_SYSTEM_PROCESSOR=x86_64 CMAKE_SIZEOF_VOID_P=4: i686-unknown-linux-musl",
        "Linux CMAKE_CROSSCOMPILING=1 CMAKE_C_COMPILER_TARGET=arm64-linux: aarch64-unknown-linux-gnu",
        "Windows MINGW=1 CMAKE_SYSTEM_PROCESSOR=AMD64: x86_64-pc-windows-gnu",
        "Windows CMAKE_SYSTEM_PROCESSOR=AMD64 CMAKE_C_COMPILER_ARCHITECTURE_ID=ARM64: aarch64-pc-windows-msvc",
        "Darwin CMAKE_SYSTEM_PROCESSOR=arm64 CMAKE_OSX_ARCHITECTURES=x86_64: x86_64-apple-darwin",
    ] {
        let (toolchain, target) = line.split_once(": ").unwrap();
        let (system, settings) = toolchain.split_once(' ').unwrap();
        assert_eq!(text(&infer(system, settings).stderr).trim(), target);
    }
    for (system, settings) in [
        ("Darwin", "CMAKE_OSX_ARCHITECTURES=x86_64;arm64"),
        (
            "Linux",
            "CMAKE_CROSSCOMPILING=1 CMAKE_SYSTEM_PROCESSOR=mips",
        ),
        ("Generic", "CMAKE_SYSTEM_PROCESSOR=x86_64"),
    ] {
        assert_refuses(&infer(system, settings), "Name it in LARDER_RUST_TARGET");
    }
}
