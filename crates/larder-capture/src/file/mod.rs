//! The capture file: a header, then checksummed chunks. `docs/captures.md` describes it.

pub(crate) mod children;
mod chunk;
#[cfg(all(feature = "page", feature = "symbols"))]
pub(crate) mod cursor;
#[cfg(feature = "symbols")]
mod outline;
mod reader;
mod writer;

use std::path::{Path, PathBuf};

#[cfg(feature = "symbols")]
pub(crate) use outline::Outline;
pub use writer::Writer;

/// The high bit and the line feed show up a transfer in text mode.
const MAGIC: [u8; 8] = *b"\x89LARDER\n";
/// Rises only when an older reader would misread the file. New kinds of chunk, and
/// new fields at the end of a record, need no new version.
pub(crate) const VERSION: u32 = 1;
const HEADER_LEN: usize = 16;

fn header(version: u32) -> [u8; HEADER_LEN] {
    let mut header = [0; HEADER_LEN];
    header[..8].copy_from_slice(&MAGIC);
    header[8..12].copy_from_slice(&version.to_le_bytes());
    let checksum = crc32fast::hash(&header[..12]);
    header[12..].copy_from_slice(&checksum.to_le_bytes());
    header
}

/// Where a child process records: `game.larder` becomes `game.1234.larder`.
pub fn child_path(path: &Path, pid: u32) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".{pid}"));
    if let Some(extension) = path.extension() {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}
