//! Stacks as people read them: named, with inlined calls, and without Larder's own frames.

use std::fmt;

use serde::Serialize;

use crate::{Address, Capture, Location, Module};

/// One call in a stack.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StackFrame {
    /// The function's name, if known.
    pub function: Option<String>,
    /// The source file, if known.
    pub file: Option<String>,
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
        self.module.as_deref()?.rsplit(['/', '\\']).next()
    }

    /// Whether the function, or for `<A as B>::f` the type, has a path that starts in these ways.
    fn is_named(&self, prefixes: &[&str]) -> bool {
        let name = self
            .function
            .as_deref()
            .unwrap_or_default()
            .trim_start_matches('<');
        prefixes.iter().any(|prefix| name.starts_with(prefix))
    }

    fn is_in_file(&self, parts: &[&str]) -> bool {
        let file = self.file.as_deref().unwrap_or_default();
        parts.iter().any(|part| file.contains(part))
    }

    /// A function of the C API, which a static link puts in the program's own module.
    fn is_c_api(&self) -> bool {
        let is_path = self
            .function
            .as_ref()
            .is_some_and(|name| name.contains(':'));
        self.is_named(&[if is_path { "larder_c::" } else { "larder_" }])
    }

    fn is_larders(&self) -> bool {
        self.module_name()
            .is_some_and(|name| name.starts_with("liblarder"))
            || self.is_named(&["larder::", "larder_malloc::", "__rust_", "__rustc::__rust_"])
            || self.is_c_api()
            || self.is_in_file(&[
                "crates/larder/src/",
                concat!("/larder-", env!("CARGO_PKG_VERSION"), "/src/"),
            ])
    }

    fn is_standard_library(&self) -> bool {
        self.is_named(&["core::", "alloc::", "std::"])
            || self.is_in_file(&["library/core/", "library/alloc/", "library/std/"])
    }
}

/// The function with its file and line, or as much as is known, down to module and offset.
impl fmt::Display for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.function, self.module_name()) {
            (Some(function), _) => f.write_str(function)?,
            (None, Some(module)) => write!(f, "{module}+{:#x}", self.offset)?,
            (None, None) => write!(f, "{:#x}", self.offset)?,
        }
        match (&self.file, self.line, self.module_name()) {
            (Some(file), Some(line), _) => write!(f, " at {file}:{line}"),
            (Some(file), None, _) => write!(f, " at {file}"),
            (None, _, Some(module)) if self.function.is_some() => write!(f, " in {module}"),
            (None, ..) => Ok(()),
        }
    }
}

pub(super) fn resolve(capture: &Capture, stack: impl Iterator<Item = Address>) -> Vec<StackFrame> {
    resolve_with(capture.modules(), stack, |address| {
        capture.locations(address)
    })
}

pub(crate) fn resolve_with<L: AsRef<[Location]>>(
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
        let module = address
            .module
            .and_then(|id| Some(&modules.get(id as usize)?.path));
        frames.extend(
            locations
                .iter()
                .enumerate()
                .map(|(index, location)| StackFrame {
                    function: location.function.clone(),
                    file: location.file.clone(),
                    line: location.line,
                    inlined: index + 1 < locations.len(),
                    module: module.cloned(),
                    offset: address.offset,
                }),
        );
    }
    // Larder calls through the standard library too. Further down, as in `Category::run`, its
    // frames are part of the program's story.
    let top = frames
        .iter()
        .take_while(|frame| frame.is_larders() || frame.is_standard_library());
    let own = frames[..top.count()]
        .iter()
        .rposition(StackFrame::is_larders);
    if let Some(last) = own.filter(|last| last + 1 < frames.len()) {
        frames.drain(..=last);
    }
    frames
}
