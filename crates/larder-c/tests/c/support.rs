//! Builds the libraries, and programs that use them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;
use std::{env, fs, thread};

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

/// The folder with `liblarder_c.a` and `liblarder_c.so`, which `cargo test` does not build.
pub fn libraries() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("larder-c");
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--offline", "-p", "larder-c", "--target-dir"]);
        succeed(cargo.arg(&target).current_dir(CRATE));
        target.join("debug")
    })
}

/// Runs a command, and fails the test with its output unless it succeeds.
#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let (out, errors) = (text(&output.stdout), text(&output.stderr));
    assert!(
        output.status.success(),
        "{command:?}: {}\n{out}\n{errors}",
        output.status
    );
    output
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// How a program gets Larder.
#[derive(Clone, Copy, Debug)]
pub enum Link {
    Static,
    Shared,
}

/// Compiles a file of `programs/` as C11 or C++17, with warnings denied, into the test's own folder.
#[track_caller]
pub fn compile(source: &str, link: Link, flags: &[&str]) -> PathBuf {
    let test = thread::current().name().unwrap_or("main").replace(':', "_");
    let folder = libraries().join("programs").join(test);
    fs::create_dir_all(&folder).unwrap();
    let source = Path::new(CRATE).join("tests/c/programs").join(source);
    let program = folder.join(source.file_stem().unwrap());
    let (variable, default, standard) = match source.extension() == Some(OsStr::new("c")) {
        true => ("CC", "cc", "-std=c11"),
        false => ("CXX", "c++", "-std=c++17"),
    };
    let mut compiler = Command::new(env::var_os(variable).unwrap_or(default.into()));
    compiler
        .args([standard, "-g", "-Wall", "-Wextra", "-Wpedantic", "-Werror"])
        .args(["-pthread", &format!("-I{CRATE}/include"), "-o"])
        .args([&program, &source])
        .args(flags);
    let libraries = libraries().display();
    match link {
        Link::Static => compiler.args([&format!("{libraries}/liblarder_c.a"), "-ldl", "-lm"]),
        Link::Shared => compiler.args([
            format!("{libraries}/liblarder_c.so"),
            format!("-Wl,-rpath,{libraries}"),
        ]),
    };
    succeed(&mut compiler);
    program
}

/// A command for a program, with none of the tester's own settings.
pub fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"LARDER_") {
            command.env_remove(name);
        }
    }
    command.current_dir(program.parent().unwrap());
    command
}

/// Compiles and runs a program that checks itself. The shared library links faster.
#[track_caller]
pub fn passes(source: &str) -> Output {
    succeed(&mut command(&compile(source, Link::Shared, &[])))
}

/// What it takes to compile and link with an installed library, whose headers' warnings are its own.
#[track_caller]
pub fn package_flags(package: &str) -> Vec<String> {
    let output = succeed(Command::new("pkg-config").args(["--cflags", "--libs", package]));
    let as_system = |flag: &str| match flag.strip_prefix("-I") {
        Some(folder) => format!("-isystem{folder}"),
        None => flag.into(),
    };
    let flags = text(&output.stdout);
    flags.split_whitespace().map(as_system).collect()
}
