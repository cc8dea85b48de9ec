//! Reads the binaries of Linux, and their separate debug files.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};

use super::dwarf;
use super::files::{self, DEBUG_ROOT, Search};
use super::image::{Function, Image};
use super::split::SplitFiles;
use crate::analysis::wrappers::file_name;

/// An ELF file of which only the parts in use are read.
struct Elf {
    data: ReadCache<File>,
    /// Behind any links, since it names other files by paths from there.
    path: PathBuf,
}

impl Elf {
    /// Refuses another build. An empty ID matches only a file without one.
    fn new(file: File, path: &Path, build_id: &[u8]) -> io::Result<Self> {
        let elf = Self {
            data: ReadCache::new(file),
            path: fs::canonicalize(path).unwrap_or_else(|_| path.to_owned()),
        };
        if elf.parse()?.build_id().ok().flatten().unwrap_or_default() != build_id {
            return Err(files::another_build());
        }
        Ok(elf)
    }

    fn open(path: &Path, build_id: &[u8]) -> io::Result<Self> {
        Self::new(files::open(path)?, path, build_id)
    }

    fn parse(&self) -> io::Result<Parsed<'_>> {
        let parsed = object::File::parse(&self.data).ok();
        (parsed.filter(|it| it.format() == object::BinaryFormat::Elf))
            .ok_or_else(|| io::Error::other("not a readable ELF file"))
    }

    fn add_to(&self, image: &mut Image, search: &Search) -> io::Result<()> {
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
        if object.has_debug_symbols()
            && let Some(mut sections) = dwarf::sections(&object)
        {
            if let Some((name, build_id)) = supplement_link(&object) {
                match self.supplement(&name, build_id, search) {
                    Ok(supplement) => sections.set_sup(supplement),
                    Err(error) => image.refused = Some((name, error.to_string())),
                }
            }
            let mut binaries = vec![self.path.clone()];
            binaries.extend(search.places(&search.module.path));
            binaries.dedup();
            image.set_dwarf(sections, 0, SplitFiles::beside(&binaries));
        }
        Ok(())
    }

    /// The file into which `dwz` has moved what several binaries share.
    fn supplement(&self, name: &str, id: &[u8], search: &Search) -> io::Result<dwarf::Sections> {
        let read = |path: &Path| {
            let data = ReadCache::new(files::open(path)?);
            let object = object::File::parse(&data).map_err(io::Error::other)?;
            let own_id = object.build_id().ok().flatten();
            if own_id.or_else(|| Some(debug_sup(&object)?.1)) != Some(id) {
                return Err(files::another_build());
            }
            dwarf::sections(&object).ok_or_else(|| io::Error::other("its DWARF is damaged"))
        };
        let folder = self.path.parent().unwrap_or(&self.path);
        let mut places = vec![folder.join(name), folder.join(file_name(name))];
        places.extend(search.places(name));
        places.extend(places_by_build_id(id, search));
        let found = files::first_usable(places, read);
        found.or_else(|error| read(&search.fetch(id).ok_or(error)?))
    }

    /// The file that its `.gnu_debuglink` section names.
    fn linked(&self, search: &Search) -> Option<Self> {
        let (name, checksum) = self.parse().ok()?.gnu_debuglink().ok()??;
        let build_id = search.build_id();
        search
            .linked(&self.path, name)
            .iter()
            .find_map(|candidate| {
                let debug = Self::open(candidate, build_id).ok()?;
                (!build_id.is_empty() || files::checksum(candidate).ok()? == checksum)
                    .then_some(debug)
            })
    }
}

pub(super) fn load(file: File, path: &Path, search: &Search) -> io::Result<Image> {
    let (elf, mut image) = (Elf::new(file, path, search.build_id())?, Image::default());
    elf.add_to(&mut image, search)?;
    if image.lines.is_none()
        && let Some(debug) =
            (by_build_id(search).or_else(|| elf.linked(search))).or_else(|| fetched(search))
    {
        debug.add_to(&mut image, search)?;
    }
    Ok(image)
}

pub(super) fn load_debug_file(search: &Search) -> Option<Image> {
    let (debug, mut image) = (
        by_build_id(search).or_else(|| fetched(search))?,
        Image::default(),
    );
    debug.add_to(&mut image, search).ok()?;
    Some(image)
}

fn by_build_id(search: &Search) -> Option<Elf> {
    let places = places_by_build_id(search.build_id(), search);
    files::first_usable(places, |place| Elf::open(place, search.build_id())).ok()
}

fn fetched(search: &Search) -> Option<Elf> {
    Elf::open(&search.fetch(search.build_id())?, search.build_id()).ok()
}

fn places_by_build_id(build_id: &[u8], search: &Search) -> Vec<PathBuf> {
    let Some((first, rest)) = build_id.split_first() else {
        return Vec::new();
    };
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    let name = format!(".build-id/{first:02x}/{rest}.debug");
    let roots = search.folders.iter().map(PathBuf::as_path);
    Vec::from_iter((roots.chain([Path::new(DEBUG_ROOT)])).map(|root| root.join(&name)))
}

/// The path and ID of a file's supplement, in GNU's form or in that of DWARF 5.
fn supplement_link<'a>(object: &Parsed<'a>) -> Option<(String, &'a [u8])> {
    let gnu = object.gnu_debugaltlink().ok().flatten();
    let (name, id) = gnu.or_else(|| debug_sup(object))?;
    (!name.is_empty()).then(|| (String::from_utf8_lossy(name).into(), id))
}

/// The path and checksum in `.debug_sup`. The supplement's own has the same checksum and no path.
fn debug_sup<'a>(object: &Parsed<'a>) -> Option<(&'a [u8], &'a [u8])> {
    let data = object.section_by_name(".debug_sup")?.data().ok()?;
    // A version and a flag come first, and the checksum's length before it.
    let mut parts = data.get(3..)?.splitn(2, |&byte| byte == 0);
    Some((parts.next()?, parts.next()?.get(1..)?))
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
