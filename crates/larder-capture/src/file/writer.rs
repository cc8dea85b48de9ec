//! Writes capture files: by appending, or whole and atomically.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{HEADER_LEN, VERSION, chunk, header};
use crate::validate::{self, Ids};
use crate::{Capture, Error, Update};

/// A file is rewritten once it has grown by this much, and by half.
const SLACK_BYTES: u64 = 32 << 20;
/// About what a site's figures and two rows take, and each call of its stack. No rewrite saves
/// these, so they do not count as growth.
const SITE_BYTES: u64 = 64;
const CALL_BYTES: u64 = 2;
const BUFFER_BYTES: usize = 128 << 10;

/// Appends updates to a capture file, which is readable at every moment.
///
/// Between calls it holds no descriptor and none of the capture, so it costs the recorded
/// program next to nothing.
#[derive(Debug)]
pub struct Writer {
    /// Absolute, so that the program may change directory.
    path: PathBuf,
    ids: Ids,
    len: u64,
    /// The length after the last rewrite, or after the first update, plus room for new sites.
    compact_len: u64,
    finished: bool,
}

impl Writer {
    /// Creates an empty capture, replacing any file at `path`.
    pub fn create(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = destination(path.as_ref())?;
        File::create(&path)?.write_all(&header(VERSION))?;
        Ok(Self {
            path,
            ids: Ids::default(),
            len: HEADER_LEN as u64,
            compact_len: 0,
            finished: false,
        })
    }

    /// The file's absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Appends an update, and rewrites the file if it has grown. After an error the file still
    /// holds all earlier updates.
    pub fn append(&mut self, mut update: Update) -> Result<(), Error> {
        if self.finished {
            return Err(Error::Invalid("the capture is finished".into()));
        }
        let ids = self.ids.after(&update)?;
        validate::trim(&mut update);
        let file = File::options().append(true).open(&self.path)?;
        if file.metadata()?.len() != self.len {
            return Err(io::Error::other("another program has changed the file").into());
        }
        let out = BufWriter::with_capacity(BUFFER_BYTES, &file);
        self.len = chunk::encode(&update, out, self.len).inspect_err(|_| {
            // Should this fail too, readers pass over the partial chunk.
            let _ = cut(&file, &self.path, self.len);
        })?;
        (self.ids, self.finished) = (ids, update.finished);
        let new_sites =
            update.sites.len() as u64 * SITE_BYTES + update.sites.call_count() as u64 * CALL_BYTES;
        drop((file, update));

        self.compact_len = match self.compact_len {
            0 => self.len,
            len => len + new_sites,
        };
        let growth = self.len.saturating_sub(self.compact_len);
        // The last update is written while the program waits to exit.
        if !self.finished && growth > SLACK_BYTES.max(self.compact_len / 2) {
            match replace(&self.path, &Capture::open(&self.path)?.into_update()) {
                Ok(len) => self.len = len,
                // The file is whole, so the rewrite can wait for as much growth again.
                Err(Error::Io(error)) if is_held_open(&error) => {}
                Err(error) => return Err(error),
            }
            self.compact_len = self.len;
        }
        Ok(())
    }
}

impl Capture {
    /// Writes this to a file. On failure, any earlier file at `path` is left as it was.
    pub fn save(self, path: impl AsRef<Path>) -> Result<(), Error> {
        replace(&destination(path.as_ref())?, &self.into_update()).map(drop)
    }

    /// Writes this to a stream, for [`Self::read`].
    pub fn write(self, mut out: impl Write) -> Result<(), Error> {
        out.write_all(&header(VERSION))?;
        chunk::encode(&self.into_update(), out, HEADER_LEN as u64).map(drop)
    }
}

/// Windows may refuse to replace a file that a reader, or a virus scanner, has open.
fn is_held_open(error: &io::Error) -> bool {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    cfg!(windows)
        && matches!(
            error.raw_os_error(),
            Some(ACCESS_DENIED | SHARING_VIOLATION)
        )
}

/// Takes back a failed append. Windows cannot do that through the handle that appends.
pub(super) fn cut(file: &File, path: &Path, len: u64) -> io::Result<()> {
    match cfg!(windows) {
        true => File::options().write(true).open(path)?.set_len(len),
        false => file.set_len(len),
    }
}

/// The absolute path behind any links. Renaming over a device or a pipe would destroy it.
fn destination(path: &Path) -> io::Result<PathBuf> {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => fs::canonicalize(path),
        Ok(_) => Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            "not a regular file",
        )),
        Err(error) if error.kind() == io::ErrorKind::NotFound => std::path::absolute(path),
        Err(error) => Err(error),
    }
}

/// Writes a new file beside `path` and renames it. Returns its length.
fn replace(path: &Path, update: &Update) -> Result<u64, Error> {
    let (draft, file) = create_draft(path)?;
    let write = || {
        if let Ok(old) = fs::metadata(path) {
            // Some file systems have no permissions.
            let _ = file.set_permissions(old.permissions());
        }
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, &file);
        out.write_all(&header(VERSION))?;
        let len = chunk::encode(update, out, HEADER_LEN as u64)?;
        fs::rename(&draft, path)?;
        Ok(len)
    };
    write().inspect_err(|_| drop(fs::remove_file(&draft)))
}

fn create_draft(path: &Path) -> io::Result<(PathBuf, File)> {
    static DRAFTS: AtomicU32 = AtomicU32::new(0);
    loop {
        let number = DRAFTS.fetch_add(1, Ordering::Relaxed);
        let draft = path.with_file_name(format!(".larder-{}-{number}.tmp", process::id()));
        match File::create_new(&draft) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            result => return Ok((draft, result?)),
        }
    }
}
