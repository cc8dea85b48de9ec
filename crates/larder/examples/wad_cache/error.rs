//! Why a walk stopped, and where.

use std::fmt::{self, Display};
use std::io;

use larder::zone::ZoneError;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub enum Error {
    Usage(String),
    Io(io::Error),
    /// The file breaks a rule of the format, or passes a limit.
    Format(String),
    Zone(ZoneError),
    /// The zone's bytes are not the file's, from this offset on.
    Mismatch(usize),
    /// A place, such as a map or a lump, and what went wrong there.
    Within(String, Box<Error>),
}

/// Returns an [`Error::Format`] with this message.
macro_rules! malformed {
    ($($message:tt)*) => {
        return Err($crate::error::Error::Format(format!($($message)*)))
    };
}
pub(crate) use malformed;

pub trait Context {
    /// Adds the place to an error.
    fn within(self, place: impl Display) -> Self;
}

impl<T> Context for Result<T> {
    fn within(self, place: impl Display) -> Self {
        self.map_err(|cause| Error::Within(place.to_string(), Box::new(cause)))
    }
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

/// A loader's error must have this conversion, so that the cache can return its own errors too.
impl From<ZoneError> for Error {
    fn from(cause: ZoneError) -> Self {
        Self::Zone(cause)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usage(cause) => write!(f, "{cause}\nusage: wad_cache FILE [--budget SIZE]"),
            Self::Io(cause) => cause.fmt(f),
            Self::Format(cause) => cause.fmt(f),
            Self::Zone(ZoneError::NoRoom(cause)) => write!(f, "the budget is too small: {cause}"),
            Self::Zone(cause) => cause.fmt(f),
            Self::Mismatch(offset) => write!(f, "the zone differs from the file at byte {offset}"),
            Self::Within(place, cause) => write!(f, "{place}: {cause}"),
        }
    }
}
