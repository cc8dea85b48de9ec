//! Runs another program.

use std::process::{Command, Stdio};

use crate::Result;

/// The command's standard output. Its own messages go straight to the user.
pub fn run(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| format!("cannot run `{name}`: {error}"))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(format!("`{name}` failed ({})", output.status)),
    }
}
