//! Reads a capture file, trusting nothing in it.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use super::chunk::{self, HEAD_LEN, Head, MAX_PAYLOAD};
use super::{HEADER_LEN, MAGIC, VERSION, header};
use crate::{Capture, Error, limits};

impl Capture {
    /// Reads a capture file. A truncated one gives what it holds: see [`Self::is_complete`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        read_capture(open_chunks(&File::open(path)?)?)
    }

    /// Reads a capture from a stream, as [`Self::open`] does from a file.
    pub fn read(mut input: impl Read) -> Result<Self, Error> {
        read_header(&mut input)?;
        read_capture(input)
    }
}

/// Checks a file's header and size, and returns what follows the header.
pub(super) fn open_chunks(file: &File) -> Result<impl Read, Error> {
    let len = file.metadata()?.len();
    let mut input = BufReader::with_capacity(1 << 16, file);
    read_header(&mut input)?;
    if len > limits::FILE_BYTES {
        return Err(Error::TooLarge);
    }
    Ok(input)
}

pub(super) fn read_header(input: &mut impl Read) -> Result<(), Error> {
    let mut bytes = Vec::new();
    let whole = read_up_to(input, HEADER_LEN, &mut bytes)?;
    if !bytes.starts_with(&MAGIC) {
        return Err(Error::NotACapture);
    }
    if !whole {
        return Err(damaged(0, "the file ends inside its header"));
    }
    let version = u32::from_le_bytes(bytes.as_chunks().0[2]);
    if version == 0 || bytes != header(version) {
        return Err(damaged(0, "the header's checksum is wrong"));
    }
    if version > VERSION {
        return Err(Error::Newer(version));
    }
    Ok(())
}

fn read_capture(input: impl Read) -> Result<Capture, Error> {
    let mut capture = Capture::default();
    let ending = read_chunks(input, |kind, payload| {
        capture.apply(chunk::decode(kind, payload).ok_or_else(malformed)?)
    })?;
    capture.set_complete(ending.is_complete);
    Ok(capture)
}

pub(super) fn malformed() -> Error {
    Error::Invalid("a chunk's records are malformed".into())
}

/// How a file ends.
#[cfg_attr(not(feature = "symbols"), allow(dead_code))]
pub(super) struct Ending {
    /// The length of the file, unless it ends inside a chunk.
    pub(super) whole_len: Option<u64>,
    pub(super) is_complete: bool,
}

/// Hands `visit` the kind and payload of each chunk, once its checksums are found right.
pub(super) fn read_chunks(
    input: impl Read,
    mut visit: impl FnMut(u32, &[u8]) -> Result<(), Error>,
) -> Result<Ending, Error> {
    read_chunks_from(input, HEADER_LEN as u64, |head, payload| {
        visit(head.kind, payload)
    })
}

/// The same for an input that stands at the chunk at `offset`.
pub(super) fn read_chunks_from(
    mut input: impl Read,
    mut offset: u64,
    mut visit: impl FnMut(&Head, &[u8]) -> Result<(), Error>,
) -> Result<Ending, Error> {
    const CUT: Ending = Ending {
        whole_len: None,
        is_complete: false,
    };
    let mut is_complete = false;
    let mut bytes = Vec::new();
    loop {
        read_up_to(&mut input, HEAD_LEN, &mut bytes)?;
        if bytes.is_empty() {
            return Ok(Ending {
                whole_len: Some(offset),
                is_complete,
            });
        }
        let Some(head) = bytes.first_chunk() else {
            return Ok(CUT);
        };
        let head = Head::decode(head, offset)
            .ok_or_else(|| damaged(offset, "a chunk's head has the wrong checksum"))?;
        let end = offset + HEAD_LEN as u64 + u64::from(head.len);
        if head.len as usize > MAX_PAYLOAD {
            return Err(damaged(offset, "a chunk is too large"));
        }
        if end > limits::FILE_BYTES {
            return Err(Error::TooLarge);
        }
        if !read_up_to(&mut input, head.len as usize, &mut bytes)? {
            return Ok(CUT);
        }
        if crc32fast::hash(&bytes) != head.checksum {
            return Err(damaged(offset, "a chunk has the wrong checksum"));
        }
        visit(&head, &bytes).map_err(|error| damaged(offset, error))?;
        is_complete = head.kind == chunk::END;
        offset = end;
    }
}

/// Whether all `len` bytes came. The buffer grows with what is there, not with what is claimed.
fn read_up_to(input: &mut impl Read, len: usize, bytes: &mut Vec<u8>) -> io::Result<bool> {
    bytes.clear();
    Ok(input.take(len as u64).read_to_end(bytes)? == len)
}

fn damaged(offset: u64, cause: impl ToString) -> Error {
    Error::Damaged {
        offset,
        cause: cause.to_string(),
    }
}
