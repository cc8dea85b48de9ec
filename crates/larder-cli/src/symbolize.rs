//! `larder symbolize`: embeds names in a capture.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::plain::plain;

#[derive(clap::Args)]
pub struct Options {
    /// The capture, which is replaced
    file: PathBuf,
}

pub fn run(options: &Options) -> ExitCode {
    let file = plain(options.file.display());
    match larder_capture::embed_symbols(&options.file) {
        Ok(naming) => {
            for (module, reason) in &naming.unusable {
                eprintln!("larder: warning: no names from {}: {reason}", plain(module));
            }
            eprintln!(
                "larder: {file}: {} of {} addresses have names, {} of them new",
                naming.named, naming.addresses, naming.added
            );
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("larder: cannot symbolize {file}: {error}");
            ExitCode::FAILURE
        }
    }
}
