//! The names in one module: its debug information and symbol tables.

use std::ops::Range;

pub(super) use super::demangle::demangle;
use super::dwarf::{Dwarf, Sections};
use super::folded;
use super::split::SplitFiles;
use crate::Location;
use crate::analysis::source::is_programs;

/// The path of a debug file that was needed and could not be used, and the reason.
pub(super) type Refusal = (String, String);

/// What knows the files, lines and inlined calls of a module's code.
pub(super) trait Lines: Send {
    /// The calls at an offset in the module, innermost first.
    fn at(&self, offset: u64) -> Option<Vec<Location>>;

    /// Does ahead what is slow about [`Self::at`].
    fn prepare(&self, _offset: u64) {}

    /// The first further file that a lookup had to do without.
    fn refusal(&self) -> Option<Refusal> {
        None
    }
}

#[derive(Default)]
pub(super) struct Image {
    pub(super) lines: Option<Box<dyn Lines>>,
    /// Once sorted, in order of offset.
    pub(super) functions: Vec<Function>,
    pub(super) refused: Option<Refusal>,
    /// Whether several names for one address may be several functions.
    may_be_folded: bool,
}

pub(super) struct Function {
    pub(super) code: Range<u64>,
    pub(super) mangled: Box<str>,
}

impl Image {
    pub(super) fn sorted(mut self, module: &str) -> Self {
        // Of several names for one function, `strdup` reads better than `__GI___strdup`.
        self.functions
            .sort_by_key(|function| (function.code.start, function.mangled.len()));
        // The system's libraries give many of their functions several names on purpose.
        self.may_be_folded = is_programs(module);
        self
    }

    /// Takes a file's DWARF, if it has any. Its addresses are `base` higher than the offsets.
    #[cfg(any(feature = "foreign-symbols", not(target_os = "linux")))]
    pub(super) fn add_dwarf<'a>(&mut self, object: &impl object::Object<'a>, base: u64) {
        if object.has_debug_symbols()
            && let Some(sections) = super::dwarf::sections(object)
        {
            self.set_dwarf(sections, base, SplitFiles::default());
        }
    }

    pub(super) fn set_dwarf(&mut self, sections: Sections, base: u64, split: SplitFiles) {
        if let Some(dwarf) = Dwarf::new(sections, base, split) {
            self.lines = Some(Box::new(dwarf));
        }
    }

    pub(super) fn refusal(&self) -> Option<Refusal> {
        (self.refused.clone()).or_else(|| self.lines.as_ref()?.refusal())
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
        let functions = self.functions_at(call);
        let symbols = functions.iter().map(|function| &*function.mangled);
        if self.may_be_folded
            && let Some(name) = folded::name(symbols)
        {
            return folded::locations(locations, name);
        }
        if let Some(function) = functions.first() {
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
    fn functions_at(&self, address: u64) -> &[Function] {
        let after = (self.functions).partition_point(|function| function.code.start <= address);
        let before = &self.functions[..after];
        let start = before.last().map_or(0, |function| function.code.start);
        match &before[before.partition_point(|function| function.code.start < start)..] {
            all @ [first, ..] if first.code.contains(&address) => all,
            _ => &[],
        }
    }
}
