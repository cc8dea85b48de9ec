//! Why a capture could not be read or written.

use std::{fmt, io};

use crate::limits;

/// Why a capture could not be read or written. The message does not name the file.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The system refused.
    Io(io::Error),
    /// The file is something else.
    NotACapture,
    /// The file has this later version of the format.
    Newer(u32),
    /// The file is, or would be, larger than [`limits::FILE_BYTES`].
    TooLarge,
    /// The file fails a checksum or contradicts itself.
    Damaged {
        /// Where the bad chunk starts.
        offset: u64,
        /// What is wrong with it.
        cause: String,
    },
    /// An update refers to something that does not exist, or passes a limit.
    Invalid(String),
    /// The process with this ID is still recording to the file.
    InUse(u32),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(f),
            Self::NotACapture => write!(f, "not a Larder capture"),
            Self::Newer(version) => write!(
                f,
                "written by a newer Larder (format {version}; this one reads up to {})",
                crate::file::VERSION
            ),
            Self::TooLarge => write!(
                f,
                "larger than the {} GiB that a capture may be",
                limits::FILE_BYTES >> 30
            ),
            Self::Damaged { offset, cause } => write!(f, "damaged at byte {offset}: {cause}"),
            Self::Invalid(cause) => f.write_str(cause),
            Self::InUse(pid) => write!(f, "process {pid} is still recording to it"),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Io(error) => error,
            other => Self::other(other),
        }
    }
}
