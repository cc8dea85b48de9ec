//! A capture in the formats of other tools.

mod frames;
mod pprof;
mod profile;

use std::{fmt, io};

use crate::Analysis;

/// How much of a capture to export.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Extent {
    /// All of it, with start-up and exit.
    Whole,
    /// The selected frames.
    Selection,
}

/// Why a capture was not exported.
#[derive(Debug)]
#[non_exhaustive]
pub enum ExportError {
    /// A profile needs stacks, and the capture has none.
    NoSites,
    /// There are no frames or time slices to export.
    NoFrames,
    /// The output could not be written.
    Io(io::Error),
}

impl fmt::Display for ExportError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoSites => {
                f.write_str("the capture has no stacks; record at level `sampled` or `full`")
            }
            Self::NoFrames => f.write_str("the capture has no frames or time slices"),
            Self::Io(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for ExportError {}

impl From<io::Error> for ExportError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl Analysis<'_> {
    /// Writes a gzipped pprof heap profile, with a sample for each site. Stacks begin at the real caller.
    pub fn write_pprof(&self, extent: Extent, out: impl io::Write) -> Result<(), ExportError> {
        if self.capture.sites().is_empty() {
            return Err(ExportError::NoSites);
        }
        if extent == Extent::Selection && self.selection.ranges().is_empty() {
            return Err(ExportError::NoFrames);
        }
        Ok(pprof::write(self, extent, out)?)
    }

    /// Writes CSV with a row for each frame or time slice, and columns for each category that was used.
    pub fn write_csv(&self, extent: Extent, out: impl io::Write) -> Result<(), ExportError> {
        let is_empty = match extent {
            Extent::Whole => self.capture.frames().is_empty() && self.capture.windows().is_empty(),
            Extent::Selection => self.selection.ranges().is_empty(),
        };
        if is_empty {
            return Err(ExportError::NoFrames);
        }
        Ok(frames::write(self, extent, out)?)
    }
}
