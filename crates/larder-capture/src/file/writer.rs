//! Writes capture files: by appending, or whole and atomically.

use std::fs::{self, File, Metadata};
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{HEADER_LEN, VERSION, chunk, header};
use crate::validate::{self, Ids};
use crate::{Capture, Error, Update, limits};

/// A file is rewritten once it has grown by this much, and by half.
const SLACK_BYTES: u64 = 32 << 20;
/// About what a site's figures and two rows take, and each call of its stack. No rewrite saves
/// these, so they do not count as growth.
const SITE_BYTES: u64 = 64;
const CALL_BYTES: u64 = 2;
const BUFFER_BYTES: usize = 128 << 10;

/// Appends updates to a capture file, which is readable at every moment.
///
/// Between calls it holds none of the capture, so it costs the recorded program next to nothing.
/// Nor does it hold a descriptor, unless it is [told to](Self::keep_open).
#[derive(Debug)]
pub struct Writer {
    /// Absolute, so that the program may change directory.
    path: PathBuf,
    kept: Option<File>,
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
            kept: None,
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

    /// Holds the file open from now on, so that appends go on if the process loses the right to
    /// open it, or its path comes to mean another.
    pub fn keep_open(&mut self) -> Result<(), Error> {
        self.kept = Some(open(&self.path)?);
        Ok(())
    }

    /// Appends an update, and rewrites the file if it has grown. After an error the file still
    /// holds all earlier updates.
    pub fn append(&mut self, update: Update) -> Result<(), Error> {
        let is_kept = self.kept.is_some();
        let file = self.kept.take().map_or_else(|| open(&self.path), Ok)?;
        let status = file.metadata()?;
        if is_deleted(&status) {
            let message = "the file has been deleted or replaced";
            return Err(io::Error::new(io::ErrorKind::NotFound, message).into());
        }
        if status.len() != self.len {
            return Err(io::Error::other("another program has changed the file").into());
        }
        self.encode(&file, update).inspect_err(|_| {
            // Should this fail too, readers pass over the partial chunk.
            let _ = cut(&file, &self.path, self.len);
        })?;
        self.kept = is_kept.then_some(file);
        let growth = self.len.saturating_sub(self.compact_len);
        // The last update is written while the program waits to exit.
        if !self.finished && growth > SLACK_BYTES.max(self.compact_len / 2) {
            self.rewrite(&status)?;
            self.compact_len = self.len;
        }
        Ok(())
    }

    /// Appends an update to a file that is [kept open](Self::keep_open), with no system call but
    /// `write`. So the file is neither checked nor rewritten, and an error may leave half a chunk,
    /// which readers pass over.
    pub fn append_unchecked(&mut self, update: Update) -> Result<(), Error> {
        let file = (self.kept.take()).ok_or_else(|| io::Error::other("the file is not open"))?;
        let result = self.encode(&file, update);
        self.kept = Some(file);
        result
    }

    fn encode(&mut self, file: &File, mut update: Update) -> Result<(), Error> {
        if self.finished {
            return Err(Error::Invalid("the capture is finished".into()));
        }
        if self.len > limits::FILE_BYTES - SLACK_BYTES {
            return Err(Error::TooLarge);
        }
        let ids = self.ids.after(&update)?;
        validate::trim(&mut update);
        let out = BufWriter::with_capacity(BUFFER_BYTES, file);
        self.len = chunk::encode(&update, out, self.len)?;
        (self.ids, self.finished) = (ids, update.finished);
        let new_sites =
            update.sites.len() as u64 * SITE_BYTES + update.sites.call_count() as u64 * CALL_BYTES;
        self.compact_len = match self.compact_len {
            0 => self.len,
            len => len + new_sites,
        };
        Ok(())
    }

    fn rewrite(&mut self, status: &Metadata) -> Result<(), Error> {
        let whole = match self.kept.as_mut() {
            Some(file) => {
                file.rewind()?;
                Capture::read(BufReader::new(file))?
            }
            None => Capture::open(&self.path)?,
        };
        let whole = whole.into_update();
        let is_reachable = fs::metadata(&self.path).is_ok_and(|it| is_same_file(&it, status));
        let replaced = match is_reachable {
            true => replace(&self.path, &whole),
            false => Err(io::Error::from(io::ErrorKind::NotFound).into()),
        };
        match (replaced, &mut self.kept) {
            (Ok((new, len)), kept) => (*kept, self.len) = (kept.is_some().then_some(new), len),
            // The file is whole, so the rewrite can wait for as much growth again.
            (Err(Error::Io(error)), _) if is_held_open(&error) => {}
            // Readers meanwhile see a capture that is cut short.
            (Err(Error::Io(error)), Some(file)) if is_out_of_reach(&error) => {
                cut(file, &self.path, HEADER_LEN as u64)?;
                let out = BufWriter::with_capacity(BUFFER_BYTES, file);
                self.len = chunk::encode(&whole, out, HEADER_LEN as u64)?;
            }
            (Err(error), _) => return Err(error),
        }
        Ok(())
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).append(true).open(path)
}

/// Whether the process can no longer make a file in the capture's folder.
fn is_out_of_reach(error: &io::Error) -> bool {
    use io::ErrorKind::{NotFound, PermissionDenied, ReadOnlyFilesystem};
    matches!(
        error.kind(),
        NotFound | PermissionDenied | ReadOnlyFilesystem
    )
}

cfg_select! {
    unix => {
        use std::os::unix::fs::MetadataExt;

        fn is_deleted(status: &Metadata) -> bool {
            status.nlink() == 0
        }

        fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
            (one.dev(), one.ino()) == (other.dev(), other.ino())
        }
    }
    _ => {
        fn is_deleted(_: &Metadata) -> bool {
            false
        }

        fn is_same_file(_: &Metadata, _: &Metadata) -> bool {
            true
        }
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

/// Writes a new file beside `path` and renames it. Returns it, open, and its length.
fn replace(path: &Path, update: &Update) -> Result<(File, u64), Error> {
    let (draft, file) = create_draft(path)?;
    let write = || -> Result<u64, Error> {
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
    let len = write().inspect_err(|_| drop(fs::remove_file(&draft)))?;
    Ok((file, len))
}

fn create_draft(path: &Path) -> io::Result<(PathBuf, File)> {
    static DRAFTS: AtomicU32 = AtomicU32::new(0);
    loop {
        let number = DRAFTS.fetch_add(1, Ordering::Relaxed);
        let draft = path.with_file_name(format!(".larder-{}-{number}.tmp", process::id()));
        match File::options()
            .read(true)
            .append(true)
            .create_new(true)
            .open(&draft)
        {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            result => return Ok((draft, result?)),
        }
    }
}
