//! Reads on in a capture file that is still being written.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};

use super::HEADER_LEN;
use super::chunk::{self, HEAD_LEN, Head};
use super::reader::{malformed, read_chunks_from, read_header};
use crate::{Error, Update};

/// How far a file has been read.
#[derive(Default)]
pub(crate) struct Cursor {
    /// The first chunk, the last that described the process, and the last of all, with their
    /// offsets. A file's identity would not do: a new run empties the file and keeps that.
    landmarks: [Option<(u64, Head)>; 3],
}

/// Whether a file has a whole header yet. It fails if that is not a capture's.
pub(crate) fn has_header(mut file: &File) -> Result<bool, Error> {
    let mut start = Vec::new();
    file.rewind()?;
    file.take(HEADER_LEN as u64).read_to_end(&mut start)?;
    if start.len() < HEADER_LEN && super::header(super::VERSION).starts_with(&start) {
        return Ok(false);
    }
    read_header(&mut &start[..]).map(|()| true)
}

impl Cursor {
    fn offset(&self) -> u64 {
        let end = |(offset, head): (u64, Head)| offset + HEAD_LEN as u64 + u64::from(head.len);
        self.landmarks[2].map_or(HEADER_LEN as u64, end)
    }

    /// Whether the file begins with what has been read so far.
    pub(crate) fn belongs_to(&self, mut file: &File) -> bool {
        let is_long_enough = file.metadata().is_ok_and(|it| it.len() >= self.offset());
        is_long_enough
            && self.landmarks.iter().flatten().all(|&(offset, head)| {
                let mut bytes = [0; HEAD_LEN];
                let read = (file.seek(SeekFrom::Start(offset))).and(file.read_exact(&mut bytes));
                read.is_ok() && Head::decode(&bytes, offset) == Some(head)
            })
    }

    /// Hands over each further chunk, and says whether the file ends with a whole one. After an
    /// error it stands at the chunk that failed.
    pub(crate) fn advance(
        &mut self,
        mut file: &File,
        mut take: impl FnMut(Update) -> Result<(), Error>,
    ) -> Result<bool, Error> {
        let start = file.seek(SeekFrom::Start(self.offset()))?;
        // A writer that is faster than this must not keep it here.
        let rest = file.take(file.metadata()?.len().saturating_sub(start));
        let input = BufReader::with_capacity(1 << 16, rest);
        let ending = read_chunks_from(input, start, |head, payload| {
            take(chunk::decode(head.kind, payload).ok_or_else(malformed)?)?;
            let here = Some((self.offset(), *head));
            let [first, process, last] = &mut self.landmarks;
            (*first, *last) = (first.or(here), here);
            if head.kind == chunk::PROCESS {
                *process = here;
            }
            Ok(())
        })?;
        Ok(ending.whole_len.is_some())
    }
}
