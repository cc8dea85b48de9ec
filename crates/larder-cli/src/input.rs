//! Opens a capture, and selects its frames.

use std::path::Path;

use larder_capture::{Analysis, Capture};

use crate::failure::Failure;
use crate::{output, progress};

/// A capture that has no names yet gets them from this machine, without a change to its file.
pub fn load(file: &Path) -> Result<Capture, Failure> {
    let name = file.display();
    let unreadable = |error| Failure::new(format_args!("cannot read {name}: {error}"));
    let opened = progress::during(format_args!("reading {name}"), || Capture::open(file));
    let mut capture = opened.map_err(unreadable)?;
    if !capture.has_symbols() {
        let naming = progress::during("looking up names", || capture.symbolize());
        for (module, reason) in naming.map_err(unreadable)?.unusable {
            output::warn(format_args!("no names from {module}: {reason}"));
        }
    }
    Ok(capture)
}

/// The flags that select frames.
#[derive(clap::Args)]
pub struct Points {
    /// Begin at this frame number or mark; `*` stands for any text, and `name#2` is the second such mark
    #[arg(long, value_name = "POINT")]
    pub from: Option<String>,
    /// End at this frame number or mark
    #[arg(long, value_name = "POINT")]
    pub to: Option<String>,
}

impl Points {
    /// The analysis of these frames of `capture`, which was read from `file`.
    pub fn analyse<'a>(&self, capture: &'a Capture, file: &Path) -> Result<Analysis<'a>, Failure> {
        let mut analysis = progress::during("finding callers", || Analysis::new(capture));
        let selected = analysis.select(self.from.as_deref(), self.to.as_deref());
        selected.map_err(|error| Failure::new(format_args!("{}: {error}", file.display())))?;
        Ok(analysis)
    }
}
