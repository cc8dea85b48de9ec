//! Writes results: as text, as JSON, or to a file.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, ErrorKind, IntoInnerError, StdoutLock, Write};
use std::path::Path;

use larder_capture::Capture;
use serde::Serialize;

use crate::failure::Failure;
use crate::plain::{PlainJson, plain};
use crate::progress;

const LONGEST_INDENTED: usize = 8 << 20;

pub fn warn(warning: impl ToString) {
    eprintln!("larder: warning: {}", plain(warning));
}

/// Writes to standard output. A reader that leaves early, as `head` does, is no failure.
pub fn print(
    write: impl FnOnce(&mut BufWriter<StdoutLock<'static>>) -> io::Result<()>,
) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::new(format_args!(
            "cannot write to standard output: {error}"
        ))),
        _ => Ok(()),
    }
}

/// The warnings also go to standard error, since a script may never look at their field.
pub fn print_json(value: &impl Serialize, warnings: &[String]) -> Result<(), Failure> {
    warnings.iter().for_each(warn);
    print(|out| {
        // In a text too long for anyone to read, indentation would be half of the bytes.
        match serde_json::to_writer(&mut vec![0; LONGEST_INDENTED][..], value) {
            Ok(()) => serde_json::to_writer_pretty(PlainJson(&mut *out), value)?,
            Err(_) => serde_json::to_writer(PlainJson(&mut *out), value)?,
        }
        writeln!(out)
    })
}

/// Writes a file whole or not at all, and never over a capture.
pub fn write_file(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<(), Failure> {
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        write(&mut out)?;
        out.into_inner().map_err(IntoInnerError::into_error)?;
        Ok(())
    };
    let name = path.display();
    let written = match fs::metadata(path) {
        // A device or a pipe cannot be replaced.
        Ok(old) if !old.is_file() => {
            (OpenOptions::new().write(true).open(path)).and_then(|file| fill(&file))
        }
        _ => progress::during(format_args!("writing {name}"), || replace(path, fill)),
    };
    written.map_err(|error| Failure::new(format_args!("cannot write {name}: {error}")))
}

fn replace(path: &Path, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    // A link stays a link.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let old = fs::metadata(&path).ok();
    if old.is_some() {
        if Capture::open(&path).is_ok() {
            return Err(io::Error::other("it is a capture, and would be lost"));
        }
        // Renaming would pass over a file's write protection.
        OpenOptions::new().write(true).open(&path)?;
    }
    let draft = tempfile::Builder::new()
        .prefix(".larder-")
        .make_in(path.parent().unwrap_or(&path), |it| File::create_new(it))?;
    if let Some(old) = old {
        draft.as_file().set_permissions(old.permissions())?;
    }
    fill(draft.as_file())?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_halfway_leaves_the_old_file_and_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("page.html");
        write_file(&path, |out| out.write_all(b"old")).unwrap();
        let failure = write_file(&path, |out| {
            out.write_all(&[b'x'; 100_000])?;
            Err(io::Error::other("the disk is full"))
        });
        assert!(failure.unwrap_err().to_string().contains("disk is full"));
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
