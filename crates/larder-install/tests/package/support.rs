//! The installation that all tests share, and the ways to build with it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Mutex, OnceLock};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

pub const CRATE: &str = env!("CARGO_MANIFEST_DIR");
const KEPT: &str = env!("CARGO_TARGET_TMPDIR");

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// A command with none of the tester's own settings. Cargo's library path would find its own files.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"LARDER_") {
            command.env_remove(name);
        }
    }
    command.env_remove("LD_LIBRARY_PATH").env_remove("DESTDIR");
    command
}

/// Fails the test with the command's output unless it succeeds.
#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let (status, out, errors) = (output.status, text(&output.stdout), text(&output.stderr));
    assert!(status.success(), "{command:?}: {status}\n{out}\n{errors}");
    output
}

#[track_caller]
pub fn stdout(command: &mut Command) -> String {
    text(&succeed(command).stdout)
}

#[track_caller]
pub fn assert_says(output: &Output, words: &str) {
    let errors = text(&output.stderr);
    assert!(errors.contains(words), "no {words:?} in:\n{errors}");
}

/// Where the library is built, once for all tests. `api/check` has built the dependencies there.
fn cargo_folder() -> PathBuf {
    Path::new(KEPT).join("larder-c")
}

pub fn installer() -> Command {
    let mut installer = command(env!("CARGO_BIN_EXE_larder-install"));
    installer.env("CARGO_TARGET_DIR", cargo_folder());
    installer.args(["--profile", "debug"]);
    installer
}

/// A static is never dropped, so what the tests share lies in a folder that the next run empties.
pub fn kept_folder(name: &str) -> PathBuf {
    let folder = Path::new(KEPT).join("package").join(name);
    _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// It has been moved since the installation.
pub fn prefix() -> &'static Path {
    static PREFIX: OnceLock<PathBuf> = OnceLock::new();
    PREFIX.get_or_init(|| {
        let folder = kept_folder("installed");
        let (first, moved) = (folder.join("first"), folder.join("moved here"));
        succeed(installer().arg("--prefix").arg(&first));
        fs::rename(first, &moved).unwrap();
        moved
    })
}

/// A copy of one of the folders beside this file, outside the checkout.
pub fn copy_of(name: &str) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(format!("{CRATE}/tests/package/{name}")).unwrap() {
        let entry = entry.unwrap();
        fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
    }
    copy
}

/// Runs a shell's line in a folder. `eval` reads the spaces that pkg-config escapes, as Make would.
pub fn shell(folder: &Path, line: &str) -> Command {
    shell_with(prefix(), folder, line)
}

pub fn shell_with(prefix: &Path, folder: &Path, line: &str) -> Command {
    let mut shell = command("sh");
    (shell.args(["-c", &format!("eval \"{line}\"")]))
        .env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"))
        .env("LD_LIBRARY_PATH", prefix.join("lib"))
        .current_dir(folder);
    shell
}

/// The two names that pkg-config knows.
pub const PACKAGES: [&str; 2] = ["larder", "larder-static"];

#[track_caller]
pub fn compile(folder: &Path, arguments: &str, package: &str) {
    let flags = "-std=c11 -g -Wall -Wextra -Wpedantic -Werror -Wl,--fatal-warnings";
    let line = format!("cc {flags} {arguments} $(pkg-config --cflags --libs {package})");
    succeed(&mut shell(folder, &line));
}

/// A command that runs in a folder, and finds the shared library.
pub fn program(folder: &Path, path: impl AsRef<Path>) -> Command {
    let mut program = command(folder.join(path));
    program.env("LD_LIBRARY_PATH", prefix().join("lib"));
    program.current_dir(folder);
    program
}

pub fn configure(source: &Path, build: &Path, prefix: &Path) -> Command {
    let mut cmake = command("cmake");
    cmake.arg("-S").arg(source).arg("-B").arg(build);
    cmake.arg(format!("-DCMAKE_PREFIX_PATH={}", prefix.display()));
    cmake.args(["-Werror=dev", "-Werror=deprecated"]);
    cmake
}

/// Configures a project that builds Larder from the checkout, which it knows as `LARDER_SOURCE`.
///
/// It reuses the library of [`prefix`]. Unless `LARDER_TEST_LONG` is set, a stand-in for `cargo run`
/// also saves compiling the installer again.
pub fn configure_with_checkout(source: &Path, build: &Path) -> Command {
    prefix();
    let mut cmake = command("cmake");
    cmake.arg("-S").arg(source).arg("-B").arg(build);
    cmake.args(["-Werror=dev", "-Werror=deprecated", "--no-warn-unused-cli"]);
    cmake.arg(format!("-DLARDER_SOURCE={CRATE}/../.."));
    cmake.arg(format!(
        "-DLARDER_CARGO_TARGET_DIR={}",
        cargo_folder().display()
    ));
    cmake.arg("-DLARDER_CARGO_PROFILE=debug");
    cmake.arg(format!("-DLARDER_CARGO={}", cargo_for_cmake().display()));
    cmake
}

fn cargo_for_cmake() -> &'static Path {
    static CARGO: OnceLock<PathBuf> = OnceLock::new();
    CARGO.get_or_init(|| {
        if env::var_os("LARDER_TEST_LONG").is_some() {
            return env!("CARGO").into();
        }
        let (cargo, installer) = (env!("CARGO"), env!("CARGO_BIN_EXE_larder-install"));
        let script = format!(
            "#!/bin/sh\n\
             export CARGO='{cargo}'\n\
             [ \"$1 $2 $3 $4 $5 $6\" = 'run --quiet --locked --package larder-install --' ] ||\n\
             exec \"$CARGO\" \"$@\"\n\
             shift 6\n\
             exec '{installer}' \"$@\"\n"
        );
        let folder = kept_folder("stand-in");
        fs::write(folder.join("script"), script).unwrap();
        // Another process writes it: a file that this one had open could be busy in a forked child.
        succeed(
            command("install")
                .args(["script", "cargo"])
                .current_dir(&folder),
        );
        folder.join("cargo")
    })
}

#[track_caller]
pub fn build(folder: &Path) {
    let output = succeed(command("cmake").arg("--build").arg(folder).arg("-j2"));
    let said = text(&output.stdout) + &text(&output.stderr);
    assert!(!said.to_lowercase().contains("warning"), "{said}");
}

#[derive(Clone, Copy)]
pub enum Compiler {
    Gcc,
    Clang,
}

/// The folder with the binaries of `engine/`. Its sources were outside the checkout, and are gone.
pub fn engine(compiler: Compiler) -> &'static Path {
    static FOLDERS: [OnceLock<PathBuf>; 2] = [const { OnceLock::new() }; 2];
    FOLDERS[compiler as usize].get_or_init(|| {
        let compiler = ["g++", "clang++"][compiler as usize];
        let (copy, folder) = (copy_of("engine"), kept_folder(compiler));
        let source = copy.path();
        let manifest = fs::read_to_string(source.join("Cargo.toml.in")).unwrap();
        let manifest = manifest.replace("@LARDER@", &format!("{CRATE}/../larder"));
        fs::write(source.join("Cargo.toml"), manifest).unwrap();
        let versions = format!("{CRATE}/../../Cargo.lock");
        fs::copy(versions, source.join("Cargo.lock")).unwrap();

        // Both would build the Rust plugins under the same names.
        static TURN: Mutex<()> = Mutex::new(());
        let prefix = prefix();
        let _turn = TURN.lock();
        succeed(configure(source, &folder, prefix).args([
            format!("-DCMAKE_CXX_COMPILER={compiler}"),
            format!("-DCARGO={}", env!("CARGO")),
            format!("-DCARGO_TARGET_DIR={KEPT}/package/cargo"),
            "-DCMAKE_CXX_FLAGS=-O1 -g".to_owned(),
        ]));
        build(&folder);
        folder
    })
}

/// The `larder` command, to run in a folder. `cargo test --workspace` builds it.
pub fn larder(folder: &Path) -> Command {
    let binary = Path::new(env!("CARGO_BIN_EXE_larder-install")).with_file_name("larder");
    assert!(binary.exists(), "first run `cargo build -p larder-cli`");
    let mut larder = program(folder, binary);
    larder.env("XDG_CACHE_HOME", Path::new(KEPT).join("package/cache"));
    larder
}

pub fn report(capture: &Path, rank: &str) -> Value {
    let mut larder = larder(Path::new(CRATE));
    larder.args(["report", "--json", "--by", rank, "--top=1000"]);
    serde_json::from_str(&stdout(larder.arg(capture))).unwrap()
}

/// The entry of a report's list that has this value in a field.
#[track_caller]
pub fn entry<'a>(list: &'a Value, field: &str, value: &str) -> &'a Value {
    let found = (list.as_array().unwrap().iter()).find(|entry| entry[field] == value);
    found.unwrap_or_else(|| panic!("no {field} is {value:?} in {list:#}"))
}

/// The manual's first block in this language that holds these words.
pub fn example(language: &str, words: &str) -> String {
    let manual = fs::read_to_string(format!("{CRATE}/../../docs/install.md")).unwrap();
    let start = format!("{language}\n");
    let mut blocks = manual.split("```").filter_map(|it| it.strip_prefix(&start));
    blocks.find(|it| it.contains(words)).unwrap().to_owned()
}

/// A copy of `programs/`, with the manual's CMake project asking for this.
pub fn project(find: &str) -> TempDir {
    let copy = copy_of("programs");
    let lists = example("cmake", "find_package").replace("Larder 0.1 REQUIRED", find);
    fs::write(copy.path().join("CMakeLists.txt"), lists).unwrap();
    copy
}
