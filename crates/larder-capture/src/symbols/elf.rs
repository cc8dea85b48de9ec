//! Reads the binaries of Linux, and their separate debug files.

use std::fs::File;
use std::io;
use std::path::Path;

use object::{Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};

use super::files::{self, DEBUG_ROOT, Search};
use super::image::{Function, Image};

/// An ELF file of which only the parts in use are read.
struct Elf(ReadCache<File>);

impl Elf {
    /// Refuses another build. An empty ID matches only a file without one.
    fn new(file: File, build_id: &[u8]) -> io::Result<Self> {
        let elf = Self(ReadCache::new(file));
        if elf.parse()?.build_id().ok().flatten().unwrap_or_default() != build_id {
            return Err(files::another_build());
        }
        Ok(elf)
    }

    fn open(path: &Path, build_id: &[u8]) -> Option<Self> {
        Self::new(files::open(path).ok()?, build_id).ok()
    }

    fn parse(&self) -> io::Result<Parsed<'_>> {
        let parsed = object::File::parse(&self.0).ok();
        (parsed.filter(|it| it.format() == object::BinaryFormat::Elf))
            .ok_or_else(|| io::Error::other("not a readable ELF file"))
    }

    fn add_to(&self, image: &mut Image) -> io::Result<()> {
        let object = self.parse()?;
        for (table, symbols) in [
            (".strtab", object.symbols()),
            (".dynstr", object.dynamic_symbols()),
        ] {
            // One read of the whole table, and not one for each name.
            let names = object
                .section_by_name(table)
                .and_then(|section| section.data().ok());
            let code = symbols.filter(|symbol| symbol.kind() == SymbolKind::Text);
            image.functions.extend(
                code.filter(|symbol| symbol.is_definition() && symbol.size() > 0)
                    .filter_map(|symbol| {
                        let name = names?.get(name_offset(&object, table, &symbol)?..)?;
                        let name = name.split(|&byte| byte == 0 || byte == b'@').next()?;
                        Some(Function {
                            code: symbol.address()..symbol.address().checked_add(symbol.size())?,
                            mangled: String::from_utf8_lossy(name).into(),
                        })
                    }),
            );
        }
        image.add_dwarf(&object, 0);
        Ok(())
    }

    /// The file that its `.gnu_debuglink` section names.
    fn linked(&self, path: &Path, search: &Search) -> Option<Self> {
        let (name, checksum) = self.parse().ok()?.gnu_debuglink().ok()??;
        let build_id = search.build_id();
        search.linked(path, name).iter().find_map(|candidate| {
            let debug = Self::open(candidate, build_id)?;
            (!build_id.is_empty() || files::checksum(candidate).ok()? == checksum).then_some(debug)
        })
    }
}

pub(super) fn load(file: File, path: &Path, search: &Search) -> io::Result<Image> {
    let (elf, mut image) = (Elf::new(file, search.build_id())?, Image::default());
    elf.add_to(&mut image)?;
    if image.lines.is_none()
        && let Some(debug) = by_build_id(search.build_id()).or_else(|| elf.linked(path, search))
    {
        debug.add_to(&mut image)?;
    }
    Ok(image)
}

pub(super) fn load_debug_file(search: &Search) -> Option<Image> {
    let mut image = Image::default();
    by_build_id(search.build_id())?.add_to(&mut image).ok()?;
    Some(image)
}

fn by_build_id(build_id: &[u8]) -> Option<Elf> {
    let (first, rest) = build_id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    let path = format!("{DEBUG_ROOT}/.build-id/{first:02x}/{rest}.debug");
    Elf::open(Path::new(&path), build_id)
}

type Parsed<'a> = object::File<'a, &'a ReadCache<File>>;

/// Where a symbol's name starts in the string table `table`.
fn name_offset<'a>(
    object: &Parsed<'a>,
    table: &str,
    symbol: &impl ObjectSymbol<'a>,
) -> Option<usize> {
    macro_rules! offset_in {
        ($elf:expr) => {{
            let symbols = match table {
                ".dynstr" => $elf.elf_dynamic_symbol_table(),
                _ => $elf.elf_symbol_table(),
            };
            Some(
                symbols
                    .symbol(symbol.index())
                    .ok()?
                    .st_name
                    .get($elf.endian()) as usize,
            )
        }};
    }
    match object {
        object::File::Elf32(elf) => offset_in!(elf),
        object::File::Elf64(elf) => offset_in!(elf),
        _ => None,
    }
}
