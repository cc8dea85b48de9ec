//! Why a command gave up.

use std::fmt;
use std::process::ExitCode;

use crate::plain::plain;

/// A message for the user, on one line.
#[derive(Debug)]
pub struct Failure(String);

impl Failure {
    pub fn new(message: impl ToString) -> Self {
        Self(plain(message))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Tells of a failure, which is status 1.
pub fn status(outcome: Result<(), Failure>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            eprintln!("larder: {failure}");
            ExitCode::FAILURE
        }
    }
}
