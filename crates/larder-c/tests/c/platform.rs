//! The platform that the programs are built for: this machine, unless `.ci/cross PLATFORM host` has
//! named another.

use std::env;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

pub fn target() -> Option<String> {
    env::var("LARDER_TEST_TARGET").ok()
}

pub fn is_windows() -> bool {
    target().is_some_and(|target| target.contains("windows"))
}

/// Whether the programs' processor is one whose name starts so.
pub fn is_processor(name: &str) -> bool {
    (target().as_deref().unwrap_or(env::consts::ARCH)).starts_with(name)
}

/// The compiler that a variable such as `CC` names, with the platform's flags.
pub fn compiler(variable: &str, default: &str) -> Command {
    let Some(target) = target().map(|target| target.replace('-', "_")) else {
        return Command::new(env::var_os(variable).unwrap_or(default.into()));
    };
    let mut compiler = Command::new(env::var(format!("{variable}_{target}")).unwrap());
    let flags = env::var(format!("CARGO_TARGET_{}_RUSTFLAGS", target.to_uppercase())).unwrap();
    compiler.args((flags.split(' ')).filter_map(|flag| flag.strip_prefix("-Clink-arg=")));
    if is_windows() {
        let stand_ins = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/c/programs/windows");
        // Each module gets its own runtimes, so that no DLL of MinGW's has to be found.
        compiler.args(["-static", "-Wl,--gc-sections", "-I", stand_ins]);
    }
    compiler
}

/// Starts a program, which is to find the shared library in this folder.
pub fn launcher(program: &Path, libraries: &Path) -> Command {
    let runner = target().and(env::var("LARDER_TEST_RUNNER").ok());
    let Some(runner) = runner else {
        return Command::new(program);
    };
    let mut words = runner.split(' ');
    let mut command = Command::new(words.next().unwrap());
    command.args(words).arg(program);
    // With large pages, QEMU 7.2 refuses the loader's calls once Cargo's long path has filled the
    // first 4 KiB of its last page.
    command.env_remove("LD_LIBRARY_PATH");
    if let Ok(path) = env::var("WINEPATH") {
        command.env("WINEPATH", format!("{path};{}", libraries.display()));
    }
    command
}

pub fn died_of_access_fault(status: ExitStatus) -> bool {
    match is_windows() {
        // What Wine passes on of 0xc0000005.
        true => status.code() == Some(5),
        false => status.signal() == Some(libc::SIGSEGV),
    }
}
