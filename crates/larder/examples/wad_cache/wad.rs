//! A WAD file: a header, a directory, and the named runs of bytes that are called lumps.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use crate::error::{Context, Result, malformed};
use crate::fields::{Fields, Name, at_most};

const HEADER_BYTES: usize = 12;
const ENTRY_BYTES: usize = 16;
const MAX_LUMPS: usize = 1 << 18;
const MAX_LUMP_BYTES: usize = 16 << 20;

/// An entry of the directory. Its bytes are known to lie in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lump {
    pub name: Name,
    pub size: usize,
    offset: usize,
}

pub struct Wad {
    file: File,
    lumps: Vec<Lump>,
    /// Floors and ceilings have names of their own, which other lumps may share.
    flats: HashMap<String, Lump>,
    others: HashMap<String, Lump>,
}

impl Wad {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let lumps = read_directory(&file)?;
        let (mut flats, mut others) = (HashMap::new(), HashMap::new());
        let mut is_flat = false;
        for &lump in &lumps {
            // Of two lumps with one name, the later counts.
            match lump.name.as_str() {
                "F_START" | "FF_START" => is_flat = true,
                "F_END" | "FF_END" => is_flat = false,
                name if is_flat => _ = flats.insert(name.to_owned(), lump),
                name => _ = others.insert(name.to_owned(), lump),
            }
        }
        Ok(Self {
            file,
            lumps,
            flats,
            others,
        })
    }

    pub fn lumps(&self) -> &[Lump] {
        &self.lumps
    }

    pub fn lump(&self, name: &str) -> Result<Lump> {
        match self.others.get(name) {
            Some(&lump) => Ok(lump),
            None => malformed!("there is no lump named {name:?}"),
        }
    }

    pub fn flat(&self, name: &str) -> Result<Lump> {
        match self.flats.get(name) {
            Some(&lump) => Ok(lump),
            None => malformed!("there is no flat named {name:?}"),
        }
    }

    /// `bytes` has the lump's size.
    pub fn read_into(&self, lump: Lump, bytes: &mut [u8]) -> Result<()> {
        read_at(&self.file, lump.offset, bytes)
    }

    pub fn read(&self, lump: Lump) -> Result<Vec<u8>> {
        let mut bytes = vec![0; lump.size];
        self.read_into(lump, &mut bytes)?;
        Ok(bytes)
    }
}

fn read_at(mut file: &File, offset: usize, bytes: &mut [u8]) -> Result<()> {
    file.seek(SeekFrom::Start(offset as u64))?;
    Ok(file.read_exact(bytes)?)
}

fn read_directory(file: &File) -> Result<Vec<Lump>> {
    let file_size = file.metadata()?.len();
    let mut header = Vec::new();
    file.take(HEADER_BYTES as u64).read_to_end(&mut header)?;
    if !matches!(header.get(..4), Some(b"IWAD" | b"PWAD")) {
        malformed!("this is no WAD file: it does not start with IWAD or PWAD");
    }
    require_in_file(0, HEADER_BYTES, file_size).within("the header")?;
    let mut header = Fields::at(&header, 4);
    let (count, offset) = (at_most(MAX_LUMPS, header.u32()?, "lumps")?, header.u32()?);

    require_in_file(offset, count * ENTRY_BYTES, file_size).within("the directory")?;
    let mut directory = vec![0; count * ENTRY_BYTES];
    read_at(file, offset, &mut directory)?;
    (directory.chunks(ENTRY_BYTES).enumerate())
        .map(|(index, entry)| parse_entry(entry, file_size).within(format_args!("lump {index}")))
        .collect()
}

fn parse_entry(entry: &[u8], file_size: u64) -> Result<Lump> {
    let mut entry = Fields::at(entry, 0);
    let (offset, size, name) = (entry.u32()?, entry.u32()?, entry.name()?);
    // A marker has no bytes, and its offset means nothing.
    if size > 0 {
        require_in_file(offset, size, file_size).within(name)?;
    }
    at_most(MAX_LUMP_BYTES, size, "bytes").within(name)?;
    Ok(Lump { name, size, offset })
}

fn require_in_file(offset: usize, size: usize, file_size: u64) -> Result<()> {
    let end = offset as u64 + size as u64;
    if end > file_size {
        malformed!("it ends at byte {end} of {file_size}, so the file is cut short or damaged");
    }
    Ok(())
}
