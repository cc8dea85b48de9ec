//! `larder run` where no library can be preloaded in place of `malloc`.

use std::ffi::OsString;
use std::process::ExitCode;

/// The code for Larder's own failures, which a script can tell from the program's.
const OWN_FAILURE: u8 = 125;

const EXPLANATION: &str = "\
`larder run` needs Linux with glibc, so it is not supported on this system.
Link Larder into the program instead, and record from its code:
  Rust   make larder::Heap the #[global_allocator], and call larder::track::Recording::start
         (with the feature `capture`)
  C, C++ allocate through larder.h, and call larder_capture_start
Run it with LARDER_TRACK=full, and read the file with `larder report FILE` or `larder watch FILE`.
docs/captures.md has an example.";

#[derive(clap::Args)]
#[command(after_help = EXPLANATION)]
pub struct Options {
    /// Whatever Linux would take, so that the refusal is about the system and not about a flag.
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    ignored: Vec<OsString>,
}

pub fn run(_: Options) -> ExitCode {
    eprintln!("larder: {EXPLANATION}");
    OWN_FAILURE.into()
}
