//! Stacks as people read them: named, with inlined calls, and without Larder's own frames.

use std::fmt;

use serde::Serialize;

use super::source::Owner;
use super::wrappers::{Names, file_name};
use crate::{Address, Capture, Location, Module, names};

/// With its inlined calls, a stack is cut to this. A made-up file could give it ten thousand.
const SHOWN_FRAMES: usize = 512;

/// One call in a stack.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StackFrame {
    /// The function's name, if known.
    pub function: Option<String>,
    /// The source file, if known.
    pub file: Option<String>,
    /// The end of that path, from the folder that names its crate or library.
    pub short_file: Option<String>,
    /// The line in that file, if known.
    pub line: Option<u32>,
    /// It was inlined into the next frame.
    pub inlined: bool,
    /// The module's path; none for code outside any module.
    pub module: Option<String>,
    /// The return address, as the module's file counts it.
    pub offset: u64,
}

impl StackFrame {
    fn module_name(&self) -> Option<&str> {
        self.module.as_deref().map(file_name)
    }

    pub(super) fn names(&self) -> Names<'_> {
        Names::new(
            self.function.as_deref(),
            self.file.as_deref(),
            self.module.as_deref(),
        )
    }

    /// Whether it is in the program's own code, as far as its file and module tell. That of the
    /// system, of a package, or of a folder such as `third_party` is not.
    pub fn is_users(&self) -> bool {
        let (function, file) = (self.function.as_deref(), self.file.as_deref());
        Owner::of(function, file, self.module.as_deref()) == Owner::User
    }

    /// The function, or without one the module and offset.
    pub fn name(&self) -> String {
        match (&self.function, self.module_name()) {
            (Some(function), _) => function.clone(),
            (None, Some(module)) => format!("{module}+{:#x}", self.offset),
            (None, None) => format!("{:#x}", self.offset),
        }
    }
}

/// The function with its file and line, or as much as is known, down to module and offset.
impl fmt::Display for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name())?;
        match (&self.file, self.line, self.module_name()) {
            (Some(file), Some(line), _) => write!(f, " at {file}:{line}"),
            (Some(file), None, _) => write!(f, " at {file}"),
            (None, _, Some(module)) if self.function.is_some() => write!(f, " in {module}"),
            (None, ..) => Ok(()),
        }
    }
}

pub(crate) fn resolve(capture: &Capture, stack: impl Iterator<Item = Address>) -> Vec<StackFrame> {
    resolve_with(capture.modules(), stack, |address| {
        capture.locations(address)
    })
}

pub(crate) fn resolve_with<L: AsRef<[Location]>>(
    modules: &[Module],
    stack: impl Iterator<Item = Address>,
    locate: impl FnMut(Address) -> L,
) -> Vec<StackFrame> {
    let mut frames = expand(modules, stack, locate);
    frames.drain(..own_count(&frames));
    frames
}

pub(crate) fn module_path(modules: &[Module], address: Address) -> Option<&str> {
    Some(&modules.get(address.module? as usize)?.path)
}

fn short_file(location: &Location, module: Option<&str>) -> Option<String> {
    let short = names::file(location.file.as_deref()?);
    if !names::lacks_project(short) {
        return Some(short.to_owned());
    }
    // The build has hidden its folders, so only the function or the module can tell.
    let function = location.function.as_deref();
    let path = function
        .filter(|_| short.ends_with(".rs"))
        .map(names::function_path);
    let of_crate = path.as_deref().and_then(|it| Some(it.split_once("::")?.0));
    Some(match of_crate.or(module.map(file_name)) {
        Some(project) => format!("{project}/{short}"),
        None => short.to_owned(),
    })
}

/// A frame for each call, inlined or not, and one for an address with no names.
pub(crate) fn expand<L: AsRef<[Location]>>(
    modules: &[Module],
    stack: impl Iterator<Item = Address>,
    mut locate: impl FnMut(Address) -> L,
) -> Vec<StackFrame> {
    let unknown = [Location::default()];
    let mut frames = Vec::new();
    for address in stack {
        let located = locate(address);
        let locations = match located.as_ref() {
            [] => &unknown,
            known => known,
        };
        let module = module_path(modules, address);
        frames.extend(
            locations
                .iter()
                .enumerate()
                .take(SHOWN_FRAMES - frames.len())
                .map(|(index, location)| StackFrame {
                    function: location.function.clone(),
                    file: location.file.clone(),
                    short_file: short_file(location, module),
                    line: location.line,
                    inlined: index + 1 < locations.len(),
                    module: module.map(str::to_owned),
                    offset: address.offset,
                }),
        );
    }
    frames
}

/// How many frames on top are Larder's own, unless that is all of them.
pub(crate) fn own_count(frames: &[StackFrame]) -> usize {
    // Larder calls through the standard library too. Further down, as in `Category::run`, its
    // frames are part of the program's story.
    let names = || frames.iter().map(StackFrame::names);
    let top = names().take_while(|it| it.is_larders() || it.is_standard_library());
    let own = names().take(top.count()).rposition(Names::is_larders);
    own.map(|last| last + 1)
        .filter(|&count| count < frames.len())
        .unwrap_or(0)
}
