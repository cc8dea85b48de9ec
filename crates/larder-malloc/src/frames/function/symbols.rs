//! Finds a function by name in an ELF file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;

use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, ReadCache, ReadRef, StringTable};

use super::detour::FUNCTION_ALIGN;

/// A function, or one of the copies that the compiler has made of it.
pub struct Function {
    /// As the file counts it.
    pub address: usize,
    pub len: usize,
    /// With the padding that may follow.
    pub code: Vec<u8>,
}

/// The symbol without the suffix of a specialised copy. `None` for a fragment, which is no entry.
fn original(symbol: &str) -> Option<&str> {
    let copies = [
        ".constprop.",
        ".isra.",
        ".lto_priv.",
        ".llvm.",
        ".localalias",
    ];
    let suffix = copies.iter().filter_map(|it| symbol.find(it)).min();
    let is_fragment = symbol.contains(".cold") || symbol.contains(".part.");
    (!is_fragment).then(|| &symbol[..suffix.unwrap_or(symbol.len())])
}

fn demangled(symbol: &str) -> String {
    addr2line::demangle_auto(symbol.into(), None).replace("(anonymous namespace)::", "")
}

/// `name` is a symbol, or a full name with or without its parameters.
fn is_named(symbol: &str, name: &str) -> bool {
    // Demangling every symbol of a large program would take seconds.
    let path = name.split(['(', '<']).next().unwrap_or(name);
    let is_candidate = symbol.contains(path.rsplit(':').next().unwrap_or(path));
    let is_rest = |rest: &str| rest.is_empty() || rest.starts_with('(') && !rest.contains(")::");
    symbol == name || is_candidate && demangled(symbol).strip_prefix(name).is_some_and(is_rest)
}

/// Empty if the file has no such function, or cannot be read.
pub fn find(path: &Path, name: &str) -> io::Result<Vec<Function>> {
    let found = File::open(path).ok();
    let found = found.and_then(|file| read(&ReadCache::new(file), name));
    let mut symbols = Vec::new();
    let mut functions = Vec::new();
    for (symbol, function) in found.into_iter().flatten() {
        symbols.push(symbol);
        functions.push(function);
    }
    // Only copies of one function may share a name. Static ones of several files have equal symbols.
    let is_other = |(index, symbol): (usize, &String)| {
        original(symbol) != original(&symbols[0]) || symbols[..index].contains(symbol)
    };
    if symbols.iter().enumerate().any(is_other) {
        let names = Vec::from_iter(symbols.iter().take(8).map(|symbol| demangled(symbol)));
        let message = format!("several functions have that name: {}", names.join(", "));
        return Err(io::Error::other(message));
    }
    Ok(functions)
}

fn read<'a>(data: impl ReadRef<'a>, name: &str) -> Option<Vec<(String, Function)>> {
    let header = FileHeader64::<LE>::parse(data).ok()?;
    let sections = header.sections(LE, data).ok()?;
    let tables = [elf::SHT_SYMTAB, elf::SHT_DYNSYM].map(|kind| sections.symbols(LE, data, kind));
    let table = tables.into_iter().flatten().find(|it| !it.is_empty())?;
    let strings = sections.section(table.string_section()).ok()?;
    let strings = strings.data(LE, data).ok()?;
    let strings = StringTable::new(strings, 0, strings.len() as u64);
    let segments = header.program_headers(LE, data).ok()?;

    let function = |symbol: &elf::Sym64<LE>| {
        let text = str::from_utf8(symbol.name(LE, strings).ok()?).ok()?;
        let (address, len) = (symbol.st_value(LE), symbol.st_size(LE));
        original(text).filter(|it| is_named(it, name))?;
        let segment = segments.iter().find(|it| {
            let is_code = it.p_type(LE) == elf::PT_LOAD && it.p_flags(LE) & elf::PF_X != 0;
            is_code && address.wrapping_sub(it.p_vaddr(LE)) < it.p_filesz(LE)
        })?;
        let offset = address - segment.p_vaddr(LE);
        let end = address.checked_add(len)?;
        let padded = end.checked_next_multiple_of(FUNCTION_ALIGN as u64)? - address;
        let padded = padded.min(segment.p_filesz(LE) - offset);
        let code = data.read_bytes_at(segment.p_offset(LE).checked_add(offset)?, padded);
        let function = Function {
            address: address as usize,
            len: len.min(padded) as usize,
            code: code.ok()?.to_vec(),
        };
        Some((address, (text.to_owned(), function)))
    };
    let defined = (table.iter()).filter(|it| it.st_type() == elf::STT_FUNC && !it.is_undefined(LE));
    // Aliases share an address.
    Some(
        BTreeMap::from_iter(defined.filter_map(function))
            .into_values()
            .collect(),
    )
}
