//! Where a module's files may lie on this machine, which need not be the one that ran it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::Module;
use crate::analysis::wrappers::{Names, file_name};

pub(super) const DEBUG_ROOT: &str = "/usr/lib/debug";

/// Gives the ELF debug file that has a build ID, from somewhere other than this machine.
pub(super) type Fetch = dyn Fn(&[u8]) -> Option<PathBuf> + Send + Sync;

pub(super) struct Search<'a> {
    pub(super) module: &'a Module,
    pub(super) folders: &'a [PathBuf],
    fetch: Option<&'a Fetch>,
}

impl<'a> Search<'a> {
    pub(super) fn new(
        module: &'a Module,
        folders: &'a [PathBuf],
        fetch: Option<&'a Fetch>,
    ) -> Self {
        // Without a build ID, any file of the same name would pass for the module.
        let is_checked = !module.build_id.is_empty();
        let folders = if is_checked { folders } else { &[] };
        let fetch = fetch.filter(|_| !Names::new(None, None, Some(&module.path)).is_larders());
        Self {
            module,
            folders,
            fetch,
        }
    }

    pub(super) fn fetch(&self, build_id: &[u8]) -> Option<PathBuf> {
        self.fetch.filter(|_| !build_id.is_empty())?(build_id)
    }

    pub(super) fn build_id(&self) -> &[u8] {
        &self.module.build_id
    }

    /// A path of any system as it stands, and then its last part in each folder.
    pub(super) fn places(&self, path: &str) -> Vec<PathBuf> {
        let (name, mut places) = (file_name(path), vec![PathBuf::from(path)]);
        // Wine shows the root as this drive.
        if cfg!(unix)
            && let Some(rest) = path.trim_start_matches(r"\\?\").strip_prefix(r"Z:\")
        {
            places.push(Path::new("/").join(rest.replace('\\', "/")));
        }
        for folder in self.folders {
            places.push(folder.join(name));
            // Windows reports a name as the program spelled it.
            places.push(folder.join(name.to_lowercase()));
        }
        places.dedup();
        places
    }

    /// Where debuggers look for the debug file that the binary at `path` calls `name`.
    pub(super) fn linked(&self, path: &Path, name: &[u8]) -> Vec<PathBuf> {
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let mut folders = Vec::new();
        if let Some(folder) = path.parent() {
            folders.extend([folder.to_owned(), folder.join(".debug")]);
            let mirror = folder.strip_prefix("/");
            folders.extend(mirror.map(|it| Path::new(DEBUG_ROOT).join(it)));
        }
        let name = String::from_utf8_lossy(name);
        let places = (folders.iter().chain(self.folders)).map(|it| it.join(file_name(&name)));
        places.filter(|place| *place != path).collect()
    }
}

/// What `read` makes of the first place that it takes. The error is that of the first file that is
/// there at all.
pub(super) fn first_usable<T>(
    places: impl IntoIterator<Item = PathBuf>,
    mut read: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<T> {
    let mut failure = None;
    for place in places {
        match read(&place) {
            Ok(found) => return Ok(found),
            Err(error) if failure.as_ref().is_none_or(is_missing) => failure = Some(error),
            Err(_) => {}
        }
    }
    Err(failure.unwrap_or_else(|| ErrorKind::NotFound.into()))
}

pub(super) fn is_missing(error: &io::Error) -> bool {
    // The second is what Windows makes of some paths of other systems.
    matches!(
        error.kind(),
        ErrorKind::NotFound | ErrorKind::InvalidFilename
    )
}

pub(super) fn open(path: &Path) -> io::Result<File> {
    // The path comes from a capture, and opening a pipe or a device could block.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    File::open(path)
}

pub(super) fn another_build() -> io::Error {
    io::Error::other("its build ID differs: it is another build")
}

/// As a `.gnu_debuglink` section has it.
pub(super) fn checksum(path: &Path) -> io::Result<u32> {
    let (mut file, mut hasher) = (open(path)?, crc32fast::Hasher::new());
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize()),
            len => hasher.update(&buffer[..len]),
        }
    }
}
