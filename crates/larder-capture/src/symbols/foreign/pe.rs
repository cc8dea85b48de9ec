//! Reads the binaries of Windows: with DWARF from MinGW, with a PDB, or with symbols alone.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use object::read::pe::{ImageNtHeaders, ImageOptionalHeader, PeFile};
use object::{
    Architecture, FileKind, LittleEndian, Object, ObjectSection, ObjectSymbol, ReadCache, ReadRef,
    SymbolKind, pe,
};

use super::{Labels, pdb};
use crate::analysis::wrappers::file_name;
use crate::symbols::files::{self, Search};
use crate::symbols::image::Image;

/// A PDB's signature and age.
const PDB_ID_BYTES: usize = 20;

pub(super) fn load(data: &ReadCache<&File>, path: &Path, search: &Search) -> io::Result<Image> {
    match FileKind::parse(data) {
        Ok(FileKind::Pe32) => load_as::<pe::ImageNtHeaders32>(data, path, search),
        _ => load_as::<pe::ImageNtHeaders64>(data, path, search),
    }
}

/// In one read, and not one for each name.
fn parse<'a, H: ImageNtHeaders>(data: &'a ReadCache<&File>) -> io::Result<PeFile<'a, H>> {
    let whole = data.len().and_then(|len| data.read_bytes_at(0, len));
    let parsed = whole.ok().and_then(|bytes| PeFile::parse(bytes).ok());
    parsed.ok_or_else(|| io::Error::other("not a readable PE file"))
}

fn load_as<H: ImageNtHeaders>(
    data: &ReadCache<&File>,
    path: &Path,
    search: &Search,
) -> io::Result<Image> {
    let file = parse::<H>(data)?;
    if build_id(&file) != search.build_id() {
        return Err(files::another_build());
    }
    let (mut image, mut labels) = (Image::default(), Labels::default());
    add(&file, &mut image, &mut labels);
    add_exports(&file, &mut labels);
    if image.lines.is_none()
        && let Some(debug) = linked(&file, path, search)
        && let Ok(debug) = parse::<H>(&ReadCache::new(&debug))
    {
        add(&debug, &mut image, &mut labels);
    }
    let record = file.pdb_info().ok().flatten();
    if image.lines.is_none()
        && let Some(name) = record.map(|it| it.path()).filter(|it| !it.is_empty())
    {
        let written = String::from_utf8_lossy(name);
        let mut places = search.places(&written);
        places.extend(search.linked(path, name));
        // The binary and its PDB may have been renamed together.
        places.push(path.with_extension("pdb"));
        places.extend(in_stores(search, file_name(&written)));
        add_pdb(places, search, &mut image, &mut labels);
        if image.lines.is_none() && image.refused.is_none() && labels.names.is_empty() {
            return Err(io::Error::other(format!("{written} was not found")));
        }
    }
    labels.add_to(&mut image);
    Ok(image)
}

pub(super) fn load_pdb_alone(search: &Search) -> Option<Image> {
    let (stem, _) = search.module.path.rsplit_once('.')?;
    let path = (search.build_id().len() == PDB_ID_BYTES).then(|| format!("{stem}.pdb"))?;
    let mut places = search.places(&path);
    places.extend(in_stores(search, file_name(&path)));
    let (mut image, mut labels) = (Image::default(), Labels::default());
    add_pdb(places, search, &mut image, &mut labels);
    labels.add_to(&mut image);
    image.lines.is_some().then_some(image)
}

fn add_pdb(places: Vec<PathBuf>, search: &Search, image: &mut Image, labels: &mut Labels) {
    for place in places {
        match pdb::load(&place, search.build_id(), labels) {
            Ok(pdb) => {
                image.lines = Some(Box::new(pdb));
                image.refused = None;
                return;
            }
            Err(error) if files::is_missing(&error) => {}
            Err(error) => {
                let refusal = (place.display().to_string(), error.to_string());
                image.refused.get_or_insert(refusal);
            }
        }
    }
}

/// Where the PDB would be if the folders were symbol stores, which keep every build.
fn in_stores(search: &Search, name: &str) -> Vec<PathBuf> {
    let Ok(mut id) = <[u8; PDB_ID_BYTES]>::try_from(search.build_id()) else {
        return Vec::new();
    };
    // These fields are little-endian numbers.
    for field in [0..4, 4..6, 6..8] {
        id[field].reverse();
    }
    let signature: String = id[..16].iter().map(|byte| format!("{byte:02X}")).collect();
    let age = u32::from_le_bytes([id[16], id[17], id[18], id[19]]);
    let place = |store: &PathBuf| (store.join(name).join(format!("{signature}{age:X}"))).join(name);
    search.folders.iter().map(place).collect()
}

fn build_id<H: ImageNtHeaders>(file: &PeFile<H>) -> Vec<u8> {
    if let Ok(Some(record)) = file.pdb_info() {
        return [&record.guid()[..], &record.age().to_le_bytes()].concat();
    }
    let headers = file.nt_headers();
    let time = headers.file_header().time_date_stamp.get(LittleEndian);
    let size = headers.optional_header().size_of_image();
    [time.to_le_bytes(), size.to_le_bytes()].concat()
}

/// Takes the DWARF and the COFF symbols, which MinGW leaves in a file.
fn add<H: ImageNtHeaders>(file: &PeFile<H>, image: &mut Image, labels: &mut Labels) {
    let base = file.relative_address_base();
    image.add_dwarf(file, base);
    let prefix: &[u8] = match file.architecture() {
        Architecture::I386 => b"_",
        _ => b"",
    };
    let code = file.symbols().filter(|it| it.kind() == SymbolKind::Text);
    for symbol in code.filter(ObjectSymbol::is_definition) {
        // `ObjectSymbol::address` would add the base, and overflow in a damaged file.
        let section = symbol
            .section_index()
            .map(|it| file.section_table().section(it));
        if let (Some(Ok(section)), Ok(name)) = (section, symbol.name_bytes()) {
            let start = section.virtual_address.get(LittleEndian);
            let offset = u64::from(start) + u64::from(symbol.coff_symbol().value.get(LittleEndian));
            labels.add(offset, name.strip_prefix(prefix).unwrap_or(name));
        }
    }
    for section in file.section_table().iter() {
        let start = section.virtual_address.get(LittleEndian);
        let size = section.virtual_size.get(LittleEndian);
        labels.borders.push(u64::from(start) + u64::from(size));
    }
}

/// Exports are few among the functions, so they need the unwind table, which lists every function
/// that calls another. 32-bit x86 has none.
fn add_exports<H: ImageNtHeaders>(file: &PeFile<H>, labels: &mut Labels) -> Option<()> {
    let entry_bytes = match file.architecture() {
        Architecture::X86_64 => 12,
        Architecture::Aarch64 => 8,
        _ => return None,
    };
    let directory = file.data_directory(pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION)?;
    let table = directory.data(file.data(), &file.section_table()).ok()?;
    let starts = table.chunks(entry_bytes).filter_map(<[u8]>::first_chunk);
    (labels.borders).extend(starts.map(|&start| u64::from(u32::from_le_bytes(start))));

    let exports = file.export_table().ok()??;
    for (pointer, index) in exports.name_iter() {
        let offset = exports.address_by_index(index.into()).ok()?;
        if !exports.is_forward(offset) {
            labels.add(offset.into(), exports.name_from_pointer(pointer).ok()?);
        }
    }
    Some(())
}

/// The file that `objcopy --add-gnu-debuglink` named. Only its checksum ties it to the binary.
fn linked<H: ImageNtHeaders>(file: &PeFile<H>, path: &Path, search: &Search) -> Option<File> {
    let link = file.section_by_name(".gnu_debuglink")?.data().ok()?;
    let name = link.split(|&byte| byte == 0).next()?;
    let checksum = link.get((name.len() + 1).next_multiple_of(4)..)?;
    let checksum = u32::from_le_bytes(*checksum.first_chunk()?);
    let is_it = |place: &&PathBuf| files::checksum(place).is_ok_and(|it| it == checksum);
    files::open(search.linked(path, name).iter().find(is_it)?).ok()
}
