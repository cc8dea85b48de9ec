//! Reads the binaries of macOS, thin or fat, and their dSYM bundles.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use object::macho::{LC_FUNCTION_STARTS, LinkeditDataCommand, MachHeader32, MachHeader64};
use object::read::macho::{FatArch, MachHeader, MachOFatFile32, MachOFatFile64, MachOFile};
use object::{
    Endianness, FileKind, Object, ObjectSection, ObjectSegment, ObjectSymbol, ReadCache, ReadRef,
    SectionKind, SymbolKind,
};

use super::Labels;
use crate::symbols::files::{self, Search};
use crate::symbols::image::Image;

const UUID_BYTES: usize = 16;
/// A fat file has one for each architecture. Later ones are not looked at.
const MOST_SLICES: usize = 16;

pub(super) fn load(data: &ReadCache<&File>, path: &Path, search: &Search) -> io::Result<Image> {
    let mut image = Image::default();
    add(data, search.build_id(), &mut image)?;
    // Without a UUID, any dSYM would pass.
    if !search.build_id().is_empty() {
        let _ = add_dsym(path, search, &mut image);
    }
    Ok(image)
}

pub(super) fn load_dsym_alone(search: &Search) -> Option<Image> {
    let (path, mut image) = (Path::new(&search.module.path), Image::default());
    let is_found =
        search.build_id().len() == UUID_BYTES && add_dsym(path, search, &mut image).is_ok();
    is_found.then_some(image)
}

/// A dSYM is named after the binary, or after the application or framework that holds it.
fn add_dsym(path: &Path, search: &Search, image: &mut Image) -> io::Result<()> {
    let owners = [path, Path::new(&search.module.path)].map(Path::ancestors);
    let owners = owners.into_iter().flatten().filter_map(Path::to_str);
    let bundles = owners.flat_map(|owner| search.places(&format!("{owner}.dSYM")));
    // Cargo renames a bundle, but not the file in it.
    let contents = |bundle: PathBuf| fs::read_dir(bundle.join("Contents/Resources/DWARF"));
    let entries = bundles.flat_map(contents).flatten().flatten();
    files::first_usable(entries.map(|entry| entry.path()), |place| {
        let file = files::open(place)?;
        add(&ReadCache::new(&file), search.build_id(), image)
    })
}

fn unreadable() -> io::Error {
    io::Error::other("not a readable Mach-O file")
}

/// The offset and size of each architecture's part.
fn slices(data: &ReadCache<&File>) -> Option<Vec<(u64, u64)>> {
    fn ranges(arches: &[impl FatArch]) -> Vec<(u64, u64)> {
        let first = arches.iter().take(MOST_SLICES);
        first.map(FatArch::file_range).collect()
    }
    Some(match FileKind::parse(data).ok()? {
        FileKind::MachOFat32 => ranges(MachOFatFile32::parse(data).ok()?.arches()),
        FileKind::MachOFat64 => ranges(MachOFatFile64::parse(data).ok()?.arches()),
        _ => vec![(0, data.len().ok()?)],
    })
}

/// Takes the slice that has this UUID.
fn add(data: &ReadCache<&File>, uuid: &[u8], image: &mut Image) -> io::Result<()> {
    let mut error = unreadable();
    for (offset, size) in slices(data).ok_or_else(unreadable)? {
        if offset.checked_add(size).is_none() {
            continue;
        }
        let Ok(slice) = object::File::parse(data.range(offset, size)) else {
            continue;
        };
        let found = slice.mach_uuid().ok().flatten();
        if found.as_ref().map_or(&[][..], |it| it) != uuid {
            error = files::another_build();
            continue;
        }
        // In one read, and not one for each name.
        let bytes = data
            .read_bytes_at(offset, size)
            .map_err(|()| unreadable())?;
        let added = match slice.is_64() {
            true => add_slice::<MachHeader64<Endianness>>(bytes, image),
            false => add_slice::<MachHeader32<Endianness>>(bytes, image),
        };
        return added.ok_or_else(unreadable);
    }
    Err(error)
}

fn add_slice<H: MachHeader>(bytes: &[u8], image: &mut Image) -> Option<()> {
    let file = MachOFile::<H>::parse(bytes).ok()?;
    let text = file.segments().find(|it| it.name() == Ok(Some("__TEXT")))?;
    let (base, mut labels) = (text.address(), Labels::default());
    image.add_dwarf(&file, base);
    let code = file.symbols().filter(|it| it.kind() == SymbolKind::Text);
    for symbol in code.filter(ObjectSymbol::is_definition) {
        if let (Some(offset), Ok(name)) = (symbol.address().checked_sub(base), symbol.name_bytes())
            // The header's own symbol claims to be in the first section.
            && offset > 0
        {
            labels.add(offset, name.strip_prefix(b"_").unwrap_or(name));
        }
    }
    let code = file.sections().filter(|it| it.kind() == SectionKind::Text);
    let ends = code.filter_map(|it| it.address().checked_add(it.size())?.checked_sub(base));
    labels.borders.extend(ends);
    add_function_starts(&file, &mut labels.borders);
    labels.add_to(image);
    Some(())
}

/// The linker lists every function, named or not, by its distance from the one before.
fn add_function_starts<H: MachHeader>(file: &MachOFile<H>, starts: &mut Vec<u64>) -> Option<()> {
    let mut commands = file.macho_load_commands().ok()?.map_while(Result::ok);
    let command = commands.find(|it| it.cmd() == LC_FUNCTION_STARTS)?;
    let place: &LinkeditDataCommand<H::Endian> = command.data().ok()?;
    let [offset, size] = [place.dataoff, place.datasize].map(|it| it.get(file.endian()).into());
    let table = file.data().read_bytes_at(offset, size).ok()?;
    let (mut table, mut start) = (gimli::EndianSlice::new(table, gimli::LittleEndian), 0u64);
    while let Ok(distance @ 1..) = gimli::leb128::read::unsigned(&mut table) {
        start = start.checked_add(distance)?;
        starts.push(start);
    }
    Some(())
}
