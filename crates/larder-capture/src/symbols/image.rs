//! The names in one module: its debug information and symbol tables.

use std::borrow::Cow;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use gimli::{EndianArcSlice, RunTimeEndian, SectionId};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::debug_file::{self, Elf};
use crate::{Location, Module};

type Dwarf = addr2line::Context<EndianArcSlice<RunTimeEndian>>;

pub(super) struct Image {
    dwarf: Option<Dwarf>,
    /// In order of address, one for each start.
    functions: Vec<Function>,
}

struct Function {
    code: Range<u64>,
    mangled: Box<str>,
}

impl Image {
    pub(super) fn load(module: &Module) -> io::Result<Self> {
        let (path, build_id) = (Path::new(&module.path), &module.build_id);
        let mut image = Self {
            dwarf: None,
            functions: Vec::new(),
        };
        match Elf::open(path, build_id) {
            Ok(elf) => {
                image.add(&elf)?;
                if image.dwarf.is_none()
                    && let Some(debug) = debug_file::by_build_id(build_id)
                        .or_else(|| debug_file::by_debug_link(&elf, path, build_id))
                {
                    image.add(&debug)?;
                }
            }
            Err(error) => image.add(&debug_file::by_build_id(build_id).ok_or(error)?)?,
        }
        // Of several names for one function, `strdup` reads better than `__GI___strdup`.
        image
            .functions
            .sort_by_key(|function| (function.code.start, function.mangled.len()));
        image.functions.dedup_by_key(|function| function.code.start);
        Ok(image)
    }

    fn add(&mut self, elf: &Elf) -> io::Result<()> {
        let object = elf.parse()?;
        for (table, symbols) in [
            (".strtab", object.symbols()),
            (".dynstr", object.dynamic_symbols()),
        ] {
            // One read of the whole table, and not one for each name.
            let names = object
                .section_by_name(table)
                .and_then(|section| section.data().ok());
            let code = symbols.filter(|symbol| symbol.kind() == SymbolKind::Text);
            self.functions.extend(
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
        if object.has_debug_symbols() {
            self.dwarf = load_dwarf(&object);
        }
        Ok(())
    }

    /// Parses the debug information around an address, which is most of the work of naming it.
    pub(super) fn prepare(&self, return_address: u64) {
        if let Some(dwarf) = &self.dwarf {
            let _ = (dwarf.find_frames(return_address.saturating_sub(1))).skip_all_loads();
        }
    }

    pub(super) fn locate(&self, return_address: u64) -> Vec<Location> {
        // The return address may lie in the next line, or past the function's end.
        let call = return_address.saturating_sub(1);
        let mut locations = self.debug_locations(call).unwrap_or_default();
        if let Some(function) = self.function_at(call) {
            if locations.is_empty() {
                locations.push(Location::default());
            }
            // Where the debug information has only a bare name, the symbol has the whole path.
            if let Some(outermost) = locations.last_mut() {
                let name = demangle(&function.mangled);
                let is_fuller = |known: &String| !known.contains("::") && name.contains("::");
                if outermost.function.as_ref().is_none_or(is_fuller) {
                    outermost.function = Some(name);
                }
            }
        }
        locations
    }

    fn debug_locations(&self, address: u64) -> Option<Vec<Location>> {
        let mut frames = self
            .dwarf
            .as_ref()?
            .find_frames(address)
            .skip_all_loads()
            .ok()?;
        let mut locations = Vec::new();
        while let Some(frame) = frames.next().ok()? {
            let name = frame
                .function
                .as_ref()
                .and_then(|function| function.raw_name().ok());
            locations.push(Location {
                function: name.as_deref().map(demangle),
                file: frame
                    .location
                    .as_ref()
                    .and_then(|at| at.file)
                    .map(str::to_owned),
                line: frame.location.and_then(|at| at.line),
            });
        }
        Some(locations)
    }

    /// In a stripped file the nearest symbol is mostly another function, so its size counts.
    fn function_at(&self, address: u64) -> Option<&Function> {
        let after = self
            .functions
            .partition_point(|function| function.code.start <= address);
        self.functions[..after]
            .last()
            .filter(|function| function.code.contains(&address))
    }
}

type Parsed<'a> = object::File<'a, &'a object::ReadCache<std::fs::File>>;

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

fn load_dwarf(object: &Parsed) -> Option<Dwarf> {
    let endian = if object.is_little_endian() {
        RunTimeEndian::Little
    } else {
        RunTimeEndian::Big
    };
    let sections = gimli::Dwarf::load(|id| {
        // These large sections describe variables and macros, not code.
        let unused = matches!(
            id,
            SectionId::DebugLoc
                | SectionId::DebugLocLists
                | SectionId::DebugMacro
                | SectionId::DebugMacinfo
        );
        let data = match object.section_by_name(id.name()) {
            Some(section) if !unused => section.uncompressed_data()?,
            _ => Cow::default(),
        };
        Ok::<_, object::Error>(EndianArcSlice::new(Arc::from(data), endian))
    });
    Dwarf::from_dwarf(sections.ok()?).ok()
}

fn demangle(name: &str) -> String {
    // The demanglers would also take a C function called `i` for the type `int`.
    if !name.starts_with("_Z") && !name.starts_with("_R") {
        return name.to_owned();
    }
    addr2line::demangle_auto(Cow::Borrowed(name), None).into_owned()
}
