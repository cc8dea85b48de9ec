//! Writes every file beside its destination, and only then renames them all. So a full disk
//! leaves the earlier installation whole, and a running program keeps the library that it loaded.
//! A file that would not change is left alone, so that nothing is built again because of it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use crate::Result;

const READABLE: u32 = 0o644;
const EXECUTABLE: u32 = 0o755;

#[derive(Default)]
pub struct Staging {
    /// Each destination, after the file that is to replace it, if any.
    files: Vec<(Option<TempPath>, PathBuf)>,
}

impl Staging {
    pub fn copy_folder(&mut self, from: &Path, to: &Path) -> Result<()> {
        let names = fs::read_dir(from).and_then(|all| all.map(|it| Ok(it?.file_name())).collect());
        let mut names: Vec<_> = names.map_err(|error| cannot("read", from, &error))?;
        names.sort();
        for name in names {
            let (from, to) = (from.join(&name), to.join(&name));
            match from.is_dir() {
                true => self.copy_folder(&from, &to)?,
                false => self.copy(&from, &to)?,
            }
        }
        Ok(())
    }

    pub fn copy(&mut self, from: &Path, to: &Path) -> Result<()> {
        self.copy_as(from, to, READABLE)
    }

    pub fn copy_executable(&mut self, from: &Path, to: &Path) -> Result<()> {
        self.copy_as(from, to, EXECUTABLE)
    }

    fn copy_as(&mut self, from: &Path, to: &Path, mode: u32) -> Result<()> {
        let mut source = File::open(from).map_err(|error| cannot("read", from, &error))?;
        let is_current = File::open(from).is_ok_and(|new| holds(to, BufReader::new(new), mode));
        self.stage(to, is_current, |path| {
            io::copy(&mut source, &mut File::create_new(path)?)?;
            os::set_mode(path, mode)
        })
    }

    pub fn write(&mut self, text: &str, to: &Path) -> Result<()> {
        self.stage(to, holds(to, text.as_bytes(), READABLE), |path| {
            File::create_new(path)?.write_all(text.as_bytes())?;
            os::set_mode(path, READABLE)
        })
    }

    /// A symbolic link to a file in the same folder.
    pub fn link(&mut self, name: &str, to: &Path) -> Result<()> {
        let is_current = to.read_link().is_ok_and(|old| old == Path::new(name));
        self.stage(to, is_current, |path| os::symlink(name, path))
    }

    fn stage(
        &mut self,
        to: &Path,
        is_current: bool,
        mut make: impl FnMut(&Path) -> io::Result<()>,
    ) -> Result<()> {
        if is_current {
            self.files.push((None, to.to_owned()));
            return Ok(());
        }
        if to.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            return Err(cannot("write", to, &io::ErrorKind::IsADirectory.into()));
        }
        let folder = to.parent().unwrap_or(to);
        fs::create_dir_all(folder).map_err(|error| cannot("create", folder, &error))?;
        let made = Builder::new().prefix(".larder").make_in(folder, |path| {
            make(path).inspect_err(|error| {
                if error.kind() != io::ErrorKind::AlreadyExists {
                    _ = fs::remove_file(path);
                }
            })
        });
        let made = made.map_err(|error| cannot("write", to, &error))?;
        self.files
            .push((Some(made.into_temp_path()), to.to_owned()));
        Ok(())
    }

    /// Puts the files in place, and lists them.
    pub fn commit(self) -> Result<Vec<PathBuf>> {
        let rename =
            |(staged, to): (Option<TempPath>, PathBuf)| match staged.map(|it| it.persist(&to)) {
                Some(Err(failure)) => Err(cannot("replace", &to, &failure.error)),
                _ => Ok(to),
            };
        self.files.into_iter().map(rename).collect()
    }
}

/// Whether a path is a plain file with these contents and this mode.
fn holds(path: &Path, mut new: impl BufRead, mode: u32) -> bool {
    let mut compare = || -> io::Result<bool> {
        let found = path.symlink_metadata()?;
        if !found.is_file() || !os::has_mode(&found, mode) {
            return Ok(false);
        }
        let mut old = BufReader::new(File::open(path)?);
        loop {
            let (left, right) = (old.fill_buf()?, new.fill_buf()?);
            let len = left.len().min(right.len());
            if len == 0 || left[..len] != right[..len] {
                return Ok(left.is_empty() && right.is_empty());
            }
            old.consume(len);
            new.consume(len);
        }
    };
    compare().unwrap_or(false)
}

/// Fails unless the folder can be written to or created. Leaves nothing behind.
pub fn check_writable(folder: &Path) -> Result<()> {
    let nearest = folder.ancestors().find(|path| path.exists());
    match tempfile::tempfile_in(nearest.unwrap_or(Path::new("."))) {
        Ok(_) => Ok(()),
        Err(error) => Err(cannot("write to", folder, &error.kind().into())),
    }
}

fn cannot(verb: &str, path: &Path, error: &io::Error) -> String {
    format!("cannot {verb} `{}`: {error}", path.display())
}

#[cfg(unix)]
mod os {
    use std::os::unix::fs::PermissionsExt;
    use std::{fs, io, path::Path};

    pub use std::os::unix::fs::symlink;

    pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        fs::set_permissions(path, fs::Permissions::from_mode(mode))
    }

    pub fn has_mode(file: &fs::Metadata, mode: u32) -> bool {
        file.permissions().mode() & 0o7777 == mode
    }
}

#[cfg(windows)]
mod os {
    use std::{fs, io, path::Path};

    pub use std::os::windows::fs::symlink_file as symlink;

    /// Windows has no modes.
    pub fn set_mode(_: &Path, _: u32) -> io::Result<()> {
        Ok(())
    }

    pub fn has_mode(_: &fs::Metadata, _: u32) -> bool {
        true
    }
}
