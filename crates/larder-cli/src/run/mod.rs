//! `larder run`: starts a program with the library preloaded, and stays as its parent.

mod inherited;
mod library;
mod page;
mod program;
mod region;
mod signals;
mod summary;
mod supervise;
mod tracking;
mod watching;
mod witness;

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use larder_capture::units::Size;
use larder_core::size;

use larder_protocol::{OWN_FAILURE, SETTINGS_VARIABLE, Settings};
use library::Library;
use page::SharedPage;
use summary::Summary;

use supervise::Ending;
use tracking::Captures;
use watching::Watching;
pub use witness::serve_as_witness;

/// The exit codes that shells give a program that cannot be run, and one that is not there.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;
/// The one that clap gives.
const BAD_OPTION: u8 = 2;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("recording").multiple(true)))]
#[command(override_usage = "larder run [OPTIONS] -- PROGRAM [ARGS]...")]
pub struct Options {
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,

    /// Refuse allocations that would take a process's heap past SIZE, such as 512M or 1.5GiB
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    limit: Option<usize>,

    /// Fault SIZE in as each process starts, and keep it
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    reserve: Option<usize>,

    /// Serve each process from one fixed block of SIZE, and say whether it fits
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    #[arg(conflicts_with_all = ["limit", "reserve", "stack_depth"])]
    region: Option<usize>,

    #[command(flatten)]
    tracking: tracking::Options,

    #[command(flatten)]
    watching: watching::Options,

    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// Why the program did not run, and the exit code that says so.
struct Failure {
    code: u8,
    message: String,
}

impl Failure {
    fn own(message: String) -> Self {
        Self {
            code: OWN_FAILURE,
            message,
        }
    }

    fn cannot(action: &str) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::own(format!("cannot {action}: {error}"))
    }
}

pub fn run(mut options: Options) -> ExitCode {
    let scratch = options.watching.choose_capture(&mut options.tracking);
    match scratch.and_then(|scratch| run_to_end(&options, scratch.is_some())) {
        Ok(ending) => ending.imitate(),
        Err(failure) => {
            say(failure.message);
            failure.code.into()
        }
    }
}

fn run_to_end(options: &Options, is_capture_temporary: bool) -> Result<Ending, Failure> {
    if let (Some(reserve), Some(limit)) = (options.reserve, options.limit)
        && reserve > limit
    {
        let (reserve, limit) = (Size(reserve as u64), Size(limit as u64));
        return Err(Failure::own(format!(
            "--reserve ({reserve}) is more than --limit ({limit})"
        )));
    }
    let level = options.tracking.level(options.region.is_some())?;
    let name = &options.command[0];
    let refused = |code, cause: &dyn Display| {
        let message = format!("cannot run {name:?}: {cause}");
        Failure { code, message }
    };
    let path = program::find(name).map_err(|refusal| match refusal {
        program::Refusal::Missing | program::Refusal::NotOnPath => refused(NOT_FOUND, &refusal),
        _ => refused(CANNOT_RUN, &refusal),
    })?;

    let library = Library::extract().map_err(Failure::cannot("unpack the preload library"))?;
    if let Some(warning) = library.warning() {
        say(warning);
    }
    let page = SharedPage::new().map_err(Failure::cannot("share memory with the program"))?;
    let captures = Captures::create(&options.tracking)?;
    let watching = Watching::start(&options.watching, captures.as_ref())?;
    let settings = Settings {
        limit: options.limit,
        reserve: options.reserve,
        region: options.region,
        page: page.address(),
        level,
        stack_depth: options.tracking.stack_depth.map(usize::from),
        slice: options.tracking.slice,
        run: captures.as_ref().map_or(0, |captures| captures.run),
        frame_function: options.tracking.frame_function.as_deref(),
        output: captures.as_ref().map(|captures| &*captures.path),
    };

    let mut command = Command::new(path);
    command
        .arg0(name)
        .args(&options.command[1..])
        .env(
            "LD_PRELOAD",
            library.preload_list(std::env::var_os("LD_PRELOAD")),
        )
        .env(
            OsStr::from_bytes(SETTINGS_VARIABLE.to_bytes()),
            settings.encode(),
        );
    let child = supervise::start(command).map_err(|error| refused(CANNOT_RUN, &error))?;
    let ending = child
        .wait()
        .map_err(Failure::cannot("wait for the program"))?;

    let children = captures.as_ref().map_or(Vec::new(), Captures::children);
    if !options.quiet {
        say(Summary {
            name,
            ending: &ending,
            page: page.get(),
            limit: options.limit,
            region: options.region,
            level: settings.level,
            capture: (options.tracking.output.as_deref()).filter(|_| !is_capture_temporary),
            child_captures: children.len(),
        });
    }
    options.tracking.warn_of_missing_frames(page.get());
    if let Some(captures) = captures {
        captures.finish(&children, ending.peak_resident);
    }
    if let Some(watching) = watching {
        watching.outlast(&ending, is_capture_temporary);
    }
    Ok(ending)
}

/// Writes to standard error, in one piece. Failing to must not change the exit code.
fn say(message: impl Display) {
    let _ = io::stderr().write_all(format!("larder: {message}\n").as_bytes());
}

/// Turns a system call's -1 into its error.
fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    if result == -1 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}
