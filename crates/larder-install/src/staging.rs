//! Writes every file beside its destination, and only then renames them all. So a full disk
//! leaves the earlier installation whole, and a running program keeps the library that it loaded.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use crate::Result;

const READABLE: u32 = 0o644;
const EXECUTABLE: u32 = 0o755;

#[derive(Default)]
pub struct Staging {
    files: Vec<(TempPath, PathBuf)>,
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
        self.stage(to, |path| {
            io::copy(&mut source, &mut File::create_new(path)?)?;
            os::set_mode(path, mode)
        })
    }

    pub fn write(&mut self, text: &str, to: &Path) -> Result<()> {
        self.stage(to, |path| {
            File::create_new(path)?.write_all(text.as_bytes())?;
            os::set_mode(path, READABLE)
        })
    }

    /// A symbolic link to a file in the same folder.
    pub fn link(&mut self, name: &str, to: &Path) -> Result<()> {
        self.stage(to, |path| os::symlink(name, path))
    }

    fn stage(&mut self, to: &Path, mut make: impl FnMut(&Path) -> io::Result<()>) -> Result<()> {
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
        self.files.push((made.into_temp_path(), to.to_owned()));
        Ok(())
    }

    /// Puts the files in place, and lists them.
    pub fn commit(self) -> Result<Vec<PathBuf>> {
        let rename = |(staged, to): (TempPath, PathBuf)| match staged.persist(&to) {
            Ok(()) => Ok(to),
            Err(failure) => Err(cannot("replace", &to, &failure.error)),
        };
        self.files.into_iter().map(rename).collect()
    }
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
}

#[cfg(windows)]
mod os {
    use std::{io, path::Path};

    pub use std::os::windows::fs::symlink_file as symlink;

    /// Windows has no modes.
    pub fn set_mode(_: &Path, _: u32) -> io::Result<()> {
        Ok(())
    }
}
