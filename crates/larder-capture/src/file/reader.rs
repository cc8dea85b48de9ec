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
        let file = File::open(path)?;
        let len = file.metadata()?.len();
        let mut input = BufReader::with_capacity(1 << 16, file);
        read_header(&mut input)?;
        if len > limits::FILE_BYTES {
            return Err(Error::TooLarge);
        }
        read_chunks(input)
    }

    /// Reads a capture from a stream, as [`Self::open`] does from a file.
    pub fn read(mut input: impl Read) -> Result<Self, Error> {
        read_header(&mut input)?;
        read_chunks(input)
    }
}

fn read_header(input: &mut impl Read) -> Result<(), Error> {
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

fn read_chunks(mut input: impl Read) -> Result<Capture, Error> {
    let mut capture = Capture::default();
    let mut offset = HEADER_LEN as u64;
    let mut bytes = Vec::new();
    loop {
        read_up_to(&mut input, HEAD_LEN, &mut bytes)?;
        if capture.is_complete() && !bytes.is_empty() {
            return Err(damaged(offset, "data follows the capture's end"));
        }
        let Some(head) = bytes.first_chunk() else {
            return Ok(capture);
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
            return Ok(capture);
        }
        if crc32fast::hash(&bytes) != head.checksum {
            return Err(damaged(offset, "a chunk has the wrong checksum"));
        }
        let update = chunk::decode(head.kind, &bytes)
            .ok_or_else(|| damaged(offset, "a chunk's records are malformed"))?;
        capture
            .apply(update)
            .map_err(|error| damaged(offset, error))?;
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
