//! The C compilers and the emulator of the platform that the test runs on. `.ci/cross` names them.

use std::env;
use std::path::Path;
use std::process::Command;

/// The compiler that `CC` or `CXX` names, or else `default`.
pub fn c_compiler(variable: &str, default: &str) -> Command {
    let line = env::var(format!("LARDER_TEST_{variable}")).or_else(|_| env::var(variable));
    command(line.as_deref().unwrap_or(default))
}

/// Starts a program under the same emulator as the test, if there is one.
pub fn launcher(program: &Path) -> Command {
    // Wine starts its own programs.
    let Some(runner) = env::var("LARDER_TEST_RUNNER").ok().filter(|_| cfg!(unix)) else {
        return Command::new(program);
    };
    let mut launcher = command(&runner);
    launcher.arg(program);
    launcher
}

fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().expect("a program's name"));
    command.args(words);
    command
}
