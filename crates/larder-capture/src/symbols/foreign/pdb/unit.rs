//! The functions, lines and inlined calls that a PDB has of one object file.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use pdb2::{
    FallibleIterator, IdIndex, LineProgram, Module, ModuleInfo, PdbInternalSectionOffset,
    StringRef, StringTable, SymbolData,
};

use super::inlinees::Inlinees;
use super::lines::{self, Entry};
use super::{Position, Reader, extent, holding, position};
use crate::symbols::foreign::{demangle, in_common_spelling};
use crate::{Location, limits};

/// Procedures in their four forms, their separated parts, and inline sites in their two.
const CODE_RECORDS: [u16; 7] = [0x110f, 0x1110, 0x1146, 0x1147, 0x1132, 0x114d, 0x115d];

#[derive(Default)]
pub(super) struct Unit {
    /// Both in order of position.
    procedures: Vec<Procedure>,
    lines: Vec<Line>,
}

struct Procedure {
    start: PdbInternalSectionOffset,
    code: Range<Position>,
    name: Box<str>,
    inlined: Vec<Inlined>,
}

/// A line of an inlined function.
struct Inlined {
    function: IdIndex,
    depth: usize,
    line: Line,
}

struct Line {
    code: Range<Position>,
    path: Option<StringRef>,
    number: u32,
}

impl Line {
    fn new(entry: Entry, program: &LineProgram) -> Self {
        Self {
            code: entry.code,
            path: program.get_file_info(entry.file).ok().map(|it| it.name),
            number: entry.number,
        }
    }
}

/// A unit as the file has it. Few of a large program's are ever parsed.
pub(super) struct Stored {
    stream: ModuleInfo<'static>,
    subsections: Vec<u8>,
}

impl Stored {
    /// None for an object file without debug information.
    pub(super) fn read(reader: &mut Reader, module: &Module) -> pdb2::Result<Option<Self>> {
        let sizes = module.info();
        let Some(bytes) = reader.raw_stream(sizes.stream)? else {
            return Ok(None);
        };
        let subsections = (bytes.get(sizes.symbols_size as usize..))
            .and_then(|rest| rest.get(..sizes.c13_lines_size as usize));
        let subsections = subsections.ok_or(pdb2::Error::UnexpectedEof)?.to_vec();
        Ok((reader.module_info(module)?).map(|stream| Self {
            stream,
            subsections,
        }))
    }

    pub(super) fn parse(self) -> Option<Unit> {
        let program = self.stream.line_program().ok()?;
        let entries = lines::parse(&self.subsections)?.into_iter();
        let mut lines = Vec::from_iter(entries.map(|entry| Line::new(entry, &program)));
        lines.retain(|line| !line.code.is_empty());
        lines.sort_by_key(|line| line.code.start);
        let mut procedures = procedures(&self.stream, &program).ok()?;
        procedures.retain(|procedure| !procedure.code.is_empty());
        procedures.sort_by_key(|procedure| procedure.code.start);
        Some(Unit { procedures, lines })
    }
}

impl Unit {
    /// Innermost first.
    pub(super) fn locations(
        &self,
        at: Position,
        inlinees: &Inlinees,
        paths: Option<&StringTable>,
    ) -> Vec<Location> {
        let location = |name: Option<&str>, line: Option<&Line>| Location {
            function: name.map(|it| demangle(it).unwrap_or_else(|| in_common_spelling(it))),
            file: line.and_then(|it| Some(paths?.get(it.path?).ok()?.to_string().into_owned())),
            line: line.map(|it| it.number).filter(|&number| number > 0),
        };
        let procedure = holding(&self.procedures, at, |it| &it.code);
        let line = holding(&self.lines, at, |it| &it.code);
        let inlined = procedure.into_iter().flat_map(|it| &it.inlined);
        let mut calls = Vec::from_iter(inlined.filter(|it| it.line.code.contains(&at)));
        calls.sort_by_key(|call| Reverse(call.depth));
        calls.dedup_by_key(|call| call.depth);
        let inner = (calls.iter().take(limits::STACK_DEPTH))
            .map(|call| location(inlinees.name(call.function).as_deref(), Some(&call.line)));
        let is_known = procedure.is_some() || line.is_some();
        let outer = is_known.then(|| location(procedure.map(|it| &*it.name), line));
        inner.chain(outer).collect()
    }
}

fn procedures(stream: &ModuleInfo, program: &LineProgram) -> pdb2::Result<Vec<Procedure>> {
    let inlinees = stream.inlinees()?.map(|it| Ok((it.index(), it)));
    let inlinees: HashMap<_, _> = inlinees.collect()?;
    let mut procedures = Vec::<Procedure>::new();
    // Where the inline sites around the present record end.
    let mut open_sites = Vec::new();
    let mut symbols = stream.symbols()?;
    while let Some(symbol) = symbols.next()? {
        if !CODE_RECORDS.contains(&symbol.raw_kind()) {
            continue;
        }
        let (start, len, name) = match (symbol.parse()?, procedures.last_mut()) {
            (SymbolData::Procedure(it), _) => (it.offset, it.len, it.name.to_string().into()),
            // Code that seldom runs is moved out of its function, and its record follows that one's.
            (SymbolData::SeparatedCode(it), Some(last))
                if position(it.parent_offset) == last.code.start =>
            {
                (it.offset, it.len, last.name.clone())
            }
            (SymbolData::InlineSite(site), Some(last)) => {
                while open_sites.pop_if(|end| *end <= symbol.index()).is_some() {}
                open_sites.push(site.end);
                if let Some(inlinee) = inlinees.get(&site.inlinee) {
                    let lines = inlinee.lines(last.start, &site).iterator();
                    for line in lines.map_while(Result::ok) {
                        let entry = Entry {
                            code: extent(line.offset, line.length.unwrap_or(0)),
                            file: line.file_index,
                            number: line.line_start,
                        };
                        last.inlined.push(Inlined {
                            function: site.inlinee,
                            depth: open_sites.len(),
                            line: Line::new(entry, program),
                        });
                    }
                }
                continue;
            }
            _ => continue,
        };
        procedures.push(Procedure {
            start,
            code: extent(start, len),
            name,
            inlined: Vec::new(),
        });
    }
    Ok(procedures)
}
