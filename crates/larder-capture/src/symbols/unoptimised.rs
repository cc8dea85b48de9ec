//! Recognises an unoptimised build, whose containers put a dozen calls between a line and `malloc`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadCache};

use crate::analysis::source::is_programs;

#[cfg(target_pointer_width = "64")]
type Header = object::elf::FileHeader64<Endianness>;
#[cfg(not(target_pointer_width = "64"))]
type Header = object::elf::FileHeader32<Endianness>;

/// It bounds how long a very large program is held up as it starts.
const MOST_BYTES: u64 = 64 << 20;
/// Two parts of the symbol of a function that any optimiser inlines, in C++'s and Rust's library.
const TRIVIAL: [[&str; 2]; 2] = [
    ["16allocator_traitsI", "E8allocate"],
    ["6Global", "alloc_impl"],
];

/// Whether an ELF file has unoptimised C++ or Rust that allocates. Those of the system never do.
#[doc(hidden)]
pub fn is_unoptimised(path: &Path) -> bool {
    has_trivial_function(path).is_some()
}

fn has_trivial_function(path: &Path) -> Option<()> {
    let path = fs::canonicalize(path).ok()?;
    let is_read = path.is_file() && is_programs(&path.to_string_lossy());
    let mut file = is_read.then(|| File::open(path))?.ok()?;
    let (start, len) = names_in(&ReadCache::new(&file))?;
    file.seek(SeekFrom::Start(start)).ok()?;
    let (mut names, mut name) = (BufReader::new(file.take(len.min(MOST_BYTES))), Vec::new());
    while names.read_until(0, &mut name).ok()? > 0 {
        let text = str::from_utf8(&name).unwrap_or_default();
        if (TRIVIAL.iter()).any(|parts| parts.iter().all(|part| text.contains(part))) {
            return Some(());
        }
        name.clear();
    }
    None
}

/// Where the names of the symbols lie. Parsing the file as a whole would read all the symbols too.
fn names_in(data: &ReadCache<&File>) -> Option<(u64, u64)> {
    let header = Header::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, data).ok()?;
    let (_, names) = sections.section_by_name(endian, b".strtab")?;
    names.file_range(endian)
}
