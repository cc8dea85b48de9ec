//! `larder symbolize`: embeds names in a capture.

use std::path::PathBuf;

use crate::failure::Failure;
use crate::plain::plain;
use crate::{input, progress};

#[derive(clap::Args)]
pub struct Options {
    /// The capture, which is replaced
    file: PathBuf,
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let file = plain(options.file.display());
    let embed = || input::symbolizer(&options.file).embed(&options.file);
    let naming = progress::during("looking up names", embed)
        .map_err(|error| Failure::new(format_args!("cannot symbolize {file}: {error}")))?;
    input::warn_of_unusable(&naming);
    eprintln!(
        "larder: {file}: {} of {} addresses have names, {} of them new",
        naming.named, naming.addresses, naming.added
    );
    Ok(())
}
