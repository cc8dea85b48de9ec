//! `larder watch`: shows a capture in the browser while it is written.

pub mod browser;
mod server;

use std::io::Write;
use std::path::{Path, PathBuf};

use larder_capture::Watch;

use crate::failure::Failure;
use crate::plain::plain;
use crate::{input, output};
pub use server::Server;

#[derive(clap::Args)]
pub struct Options {
    /// A capture that is being written, by `larder run -o FILE` or by the program. It need not exist yet
    file: PathBuf,
    /// Only print the page's address, and leave the browser alone
    #[arg(long)]
    no_open: bool,
    /// Listen on this port of 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let watch = follow(&options.file)?;
    let server = Server::listen(options.port)?;
    let (file, address) = (plain(options.file.display()), server.address());
    output::print(|out| writeln!(out, "Watching {file} at {address}\nPress Ctrl-C to stop."))?;
    if let Some(opening) = (!options.no_open).then(|| browser::open(&address)) {
        let _ = std::thread::Builder::new().spawn(|| opening.warn_of_failure());
    }
    Err(server.serve(watch, || None))
}

/// It fails at once for a file that is there and is no capture.
pub fn follow(file: &Path) -> Result<Watch, Failure> {
    Watch::new(file, input::symbolizer, input::wrappers())
        .map_err(|error| Failure::new(format_args!("cannot read {}: {error}", file.display())))
}
