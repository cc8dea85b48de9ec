//! Opens a module's file, and finds its separate debug file where debuggers look for one.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use object::{Object, ReadCache};

const DEBUG_ROOT: &str = "/usr/lib/debug";

/// An ELF file of which only the parts in use are read.
pub(super) struct Elf(ReadCache<File>);

impl Elf {
    /// Opens `path` if it is the given build. An empty ID matches only a file without one.
    pub(super) fn open(path: &Path, build_id: &[u8]) -> io::Result<Self> {
        // The path comes from a capture, and opening a pipe or a device could block.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let elf = Self(ReadCache::new(File::open(path)?));
        if elf.parse()?.build_id().ok().flatten().unwrap_or_default() != build_id {
            return Err(io::Error::other(
                "its build ID differs: it is another build",
            ));
        }
        Ok(elf)
    }

    pub(super) fn parse(&self) -> io::Result<object::File<'_, &ReadCache<File>>> {
        object::File::parse(&self.0).map_err(|_| io::Error::other("not a readable ELF file"))
    }
}

pub(super) fn by_build_id(build_id: &[u8]) -> Option<Elf> {
    let (first, rest) = build_id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    let path = format!("{DEBUG_ROOT}/.build-id/{first:02x}/{rest}.debug");
    Elf::open(Path::new(&path), build_id).ok()
}

/// The file that the `.gnu_debuglink` section of `elf`, found at `path`, names.
pub(super) fn by_debug_link(elf: &Elf, path: &Path, build_id: &[u8]) -> Option<Elf> {
    let object = elf.parse().ok()?;
    let (name, checksum) = object.gnu_debuglink().ok()??;
    let name = Path::new(str::from_utf8(name).ok()?).file_name()?;
    let path = fs::canonicalize(path).ok()?;
    let folder = path.parent()?;
    let mirror = Path::new(DEBUG_ROOT).join(folder.strip_prefix("/").ok()?);
    let candidates = [
        folder.join(name),
        folder.join(".debug").join(name),
        mirror.join(name),
    ];
    candidates
        .iter()
        .filter(|candidate| **candidate != path)
        .find_map(|candidate: &PathBuf| {
            let debug = Elf::open(candidate, build_id).ok()?;
            (!build_id.is_empty() || file_checksum(candidate).ok()? == checksum).then_some(debug)
        })
}

fn file_checksum(path: &Path) -> io::Result<u32> {
    let (mut file, mut hasher) = (File::open(path)?, crc32fast::Hasher::new());
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize()),
            len => hasher.update(&buffer[..len]),
        }
    }
}
