//! Adds names to a capture file without decoding its figures or rewriting it.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use foldhash::HashSet;

use super::reader::{Ending, malformed, open_chunks, read_chunks};
use super::{chunk, writer};
use crate::{Address, Capture, Error, Symbol, Update, limits, validate};

/// What naming needs of a capture file.
pub(crate) struct Outline {
    /// Only its process, modules, faults and names.
    pub(crate) capture: Capture,
    /// Those of the sites' stacks.
    pub(crate) addresses: HashSet<Address>,
    ending: Ending,
}

impl Outline {
    pub(crate) fn read(file: &File) -> Result<Self, Error> {
        let (mut capture, mut addresses) = (Capture::default(), HashSet::default());
        let ending = read_chunks(open_chunks(file)?, |kind, payload| {
            let (update, used) = chunk::decode_for_naming(kind, payload).ok_or_else(malformed)?;
            capture.ids().check_stack(&used)?;
            addresses.extend(used);
            validate::within("addresses", addresses.len(), limits::ADDRESSES)?;
            capture.apply(update)
        })?;
        capture.set_complete(ending.is_complete);
        Ok(Self {
            capture,
            addresses,
            ending,
        })
    }

    /// Adds names to the file that this was read from. On failure it is left as it was.
    pub(crate) fn add_names(&self, path: &Path, symbols: Vec<Symbol>) -> Result<(), Error> {
        let update = Update {
            symbols,
            ..Update::default()
        };
        self.append(path, update)
    }

    pub(super) fn append(&self, path: &Path, mut update: Update) -> Result<(), Error> {
        update.finished = self.ending.is_complete;
        let Some(len) = self.ending.whole_len else {
            // Nothing can follow half a chunk.
            let mut capture = Capture::open(path)?;
            capture.apply(update)?;
            return capture.save(path);
        };
        validate::trim(&mut update);
        // In one write, so that a complete capture looks truncated as briefly as can be.
        let mut bytes = Vec::new();
        chunk::encode(&update, &mut bytes, len)?;
        let mut file = File::options().append(true).open(path)?;
        if file.metadata()?.len() != len {
            return Err(io::Error::other("another program has changed the file").into());
        }
        Ok(file
            .write_all(&bytes)
            .inspect_err(|_| drop(writer::cut(&file, path, len)))?)
    }
}
