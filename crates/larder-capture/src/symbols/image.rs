//! The names in one module: its debug information and symbol tables.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use gimli::{EndianArcSlice, RunTimeEndian, SectionId};
use object::{Object, ObjectSection};

use crate::Location;

/// What knows the files, lines and inlined calls of a module's code.
pub(super) trait Lines: Send {
    /// The calls at an offset in the module, innermost first.
    fn at(&self, offset: u64) -> Option<Vec<Location>>;

    /// Does ahead what is slow about [`Self::at`].
    fn prepare(&self, _offset: u64) {}
}

#[derive(Default)]
pub(super) struct Image {
    pub(super) lines: Option<Box<dyn Lines>>,
    /// Once sorted, in order of offset and one for each start.
    pub(super) functions: Vec<Function>,
    /// The path of a debug file that was found and could not be used, and the reason.
    pub(super) refused: Option<(String, String)>,
}

pub(super) struct Function {
    pub(super) code: Range<u64>,
    pub(super) mangled: Box<str>,
}

impl Image {
    pub(super) fn sorted(mut self) -> Self {
        // Of several names for one function, `strdup` reads better than `__GI___strdup`.
        self.functions
            .sort_by_key(|function| (function.code.start, function.mangled.len()));
        self.functions.dedup_by_key(|function| function.code.start);
        self
    }

    /// Takes a file's DWARF, if it has any. Its addresses are `base` higher than the offsets.
    pub(super) fn add_dwarf<'a>(&mut self, object: &impl Object<'a>, base: u64) {
        if object.has_debug_symbols()
            && let Some(context) = load_dwarf(object)
        {
            self.lines = Some(Box::new(Dwarf { context, base }));
        }
    }

    /// Parses the debug information around an address, which is most of the work of naming it.
    pub(super) fn prepare(&self, return_address: u64) {
        if let Some(lines) = &self.lines {
            lines.prepare(return_address.saturating_sub(1));
        }
    }

    pub(super) fn locate(&self, return_address: u64) -> Vec<Location> {
        // The return address may lie in the next line, or past the function's end.
        let call = return_address.saturating_sub(1);
        let known = self.lines.as_ref().and_then(|lines| lines.at(call));
        let mut locations = known.unwrap_or_default();
        if let Some(function) = self.function_at(call) {
            if locations.is_empty() {
                locations.push(Location::default());
            }
            // Where the debug information has only a bare name, the symbol has the whole path.
            if let Some(Location {
                function: known, ..
            }) = locations.last_mut()
                && known.as_ref().is_none_or(|it| !it.contains("::"))
            {
                let name = demangle(&function.mangled);
                if known.is_none() || name.contains("::") {
                    *known = Some(name);
                }
            }
        }
        locations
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

type Context = addr2line::Context<EndianArcSlice<RunTimeEndian>>;

struct Dwarf {
    context: Context,
    base: u64,
}

impl Lines for Dwarf {
    fn at(&self, offset: u64) -> Option<Vec<Location>> {
        let frames = self.context.find_frames(self.address(offset)?);
        let mut frames = frames.skip_all_loads().ok()?;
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

    fn prepare(&self, offset: u64) {
        if let Some(address) = self.address(offset) {
            let _ = self.context.find_frames(address).skip_all_loads();
        }
    }
}

impl Dwarf {
    /// None for the last address, which `addr2line` adds one to.
    fn address(&self, offset: u64) -> Option<u64> {
        Some(offset.saturating_add(self.base)).filter(|&address| address < u64::MAX)
    }
}

fn load_dwarf<'a>(object: &impl Object<'a>) -> Option<Context> {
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
    Context::from_dwarf(sections.ok()?).ok()
}

fn demangle(name: &str) -> String {
    #[cfg(any(feature = "foreign-symbols", not(target_os = "linux")))]
    if let Some(name) = super::foreign::demangle(name) {
        return name;
    }
    // The demanglers would also take a C function called `i` for the type `int`.
    if !name.starts_with("_Z") && !name.starts_with("_R") {
        return name.to_owned();
    }
    addr2line::demangle_auto(Cow::Borrowed(name), None).into_owned()
}
