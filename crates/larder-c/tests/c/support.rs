//! Builds the libraries, and programs that use them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;
use std::{env, fs, thread};

use crate::platform::{self, is_windows};

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

/// The flags that make a library of a source file.
pub const PLUGIN: [&str; 2] = ["-shared", "-fPIC"];

/// The folder with the static and shared libraries, which `cargo test` does not build, and with a
/// Rust plugin.
pub fn libraries() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let packages = ["larder-c", "larder-test-guest"];
        let tmp = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let Some(target) = platform::target() else {
            return larder_testkit::build_libraries(&packages, tmp);
        };
        // The platform's other tests have built the dependencies there.
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--offline", "--target", &target]);
        cargo.args(packages.map(|name| format!("--package={name}")));
        succeed(cargo.current_dir(CRATE));
        tmp.with_file_name(target).join("debug")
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
    String::from_utf8_lossy(bytes).replace("\r\n", "\n")
}

/// How a program gets Larder.
#[derive(Clone, Copy, Debug)]
pub enum Link {
    Static,
    Shared,
}

impl Link {
    pub fn flags(self) -> Vec<String> {
        let (library, after) = match (self, is_windows()) {
            (Self::Static, false) => ("liblarder_c.a", "-ldl -lm"),
            (Self::Shared, false) => ("liblarder_c.so", "-ldl"),
            (Self::Static, true) => ("liblarder_c.a", "-lntdll -luserenv -lws2_32"),
            (Self::Shared, true) => ("liblarder_c.dll.a", ""),
        };
        let folder = libraries().display();
        let mut flags = vec![
            format!("{folder}/{library}"),
            format!("-Wl,-rpath,{folder}"),
        ];
        flags.extend(after.split_whitespace().map(String::from));
        flags
    }
}

/// Where these flags put what they build.
pub fn output(folder: &Path, name: &OsStr, flags: &[&str]) -> PathBuf {
    fs::create_dir_all(folder).unwrap();
    let is_library = flags.iter().any(|flag| flag.contains("-shared"));
    match is_windows() {
        true => (folder.join(name)).with_extension(if is_library { "dll" } else { "exe" }),
        false => folder.join(name),
    }
}

/// Compiles a file of `programs/` as C11 or C++17, with warnings denied, into the test's own folder.
#[track_caller]
pub fn compile(source: &str, link: Link, flags: &[&str]) -> PathBuf {
    let test = thread::current().name().unwrap_or("main").replace(':', "_");
    let folder = libraries().join("programs").join(test);
    let source = Path::new(CRATE).join("tests/c/programs").join(source);
    let program = output(&folder, source.file_stem().unwrap(), flags);
    let (variable, default, standard) = match source.extension() == Some(OsStr::new("c")) {
        true => ("CC", "cc", "-std=c11"),
        false => ("CXX", "c++", "-std=c++17"),
    };
    succeed(
        platform::compiler(variable, default)
            .args([standard, "-g", "-Wall", "-Wextra", "-Wpedantic", "-Werror"])
            .args(["-pthread", &format!("-I{CRATE}/include"), "-o"])
            .args([&program, &source])
            .args(flags)
            .args(link.flags()),
    );
    program
}

/// A command for a program, with none of the tester's own settings.
pub fn command(program: &Path) -> Command {
    let mut command = platform::launcher(program, libraries());
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"LARDER_") {
            command.env_remove(name);
        }
    }
    // A build of the whole workspace gives the archive the thread-locals of rayon and `tracing` too.
    command.env("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=1536");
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
