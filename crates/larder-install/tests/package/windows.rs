//! An installation for Windows, used through MinGW and run under Wine:
//!
//!     .ci/cross windows host test -p larder-install --test windows

#[allow(dead_code, reason = "the tests for Linux use the rest")]
mod support;

use std::path::Path;
use std::{env, fs};

use support::{build, command, configure, installer, kept_folder, project, shell_with, succeed};

const CC: &str = "x86_64-w64-mingw32-gcc";

fn plays(folder: &Path, dlls: Option<&Path>) {
    let mut path = env::var("WINEPATH").unwrap();
    path.extend(dlls.map(|dlls| format!(";{}", dlls.display())));
    let mut wine = command("wine");
    succeed(
        wine.arg("game.exe")
            .env("WINEPATH", path)
            .current_dir(folder),
    );
    fs::remove_file(folder.join("own.larder")).unwrap();
}

#[test]
fn mingw_finds_both_libraries() {
    let target = env::var("LARDER_TEST_TARGET").expect("`.ci/cross windows host` sets it");
    let prefix = kept_folder("windows");
    // Where the platform's other tests have built the dependencies.
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let mut installer = installer();
    installer.env("CARGO_TARGET_DIR", built);
    succeed(
        installer
            .args(["--target", &target, "--prefix"])
            .arg(&prefix),
    );

    let programs = prefix.join("bin");
    for (library, package, dlls) in [
        ("Larder::larder", "larder", Some(programs.as_path())),
        ("Larder::static", "larder-static", None),
    ] {
        let copy = project("Larder 0.1 REQUIRED");
        let (lists, folder) = (
            copy.path().join("CMakeLists.txt"),
            copy.path().join("build"),
        );
        let text = fs::read_to_string(&lists).unwrap();
        fs::write(lists, text.replace("Larder::larder", library)).unwrap();
        let compiler = format!("-DCMAKE_C_COMPILER={CC}");
        let mut cmake = configure(copy.path(), &folder, &prefix);
        succeed(cmake.args(["-DCMAKE_SYSTEM_NAME=Windows", &compiler]));
        build(&folder);
        plays(&folder, dlls);

        let line = format!("{CC} game.c -o game $(pkg-config --cflags --libs {package})");
        succeed(&mut shell_with(&prefix, copy.path(), &line));
        plays(copy.path(), dlls);
    }
}
