//! Knows by name the functions that only allocate for their callers.

use crate::Location;

const LARDER_MODULES: &[&str] = &["liblarder_malloc", "liblarder_c.", "liblarder.so"];
const LARDER_PATHS: &[&str] = &[
    "larder::",
    "larder_c::",
    "larder_malloc::",
    "__rust_",
    "__rustc::__rust_",
];
const LARDER_FILES: &[&str] = &[
    "crates/larder/src/",
    "crates/larder-c/src/",
    concat!("/larder-", env!("CARGO_PKG_VERSION"), "/src/"),
];

const RUST_PATHS: &[&str] = &["core::", "alloc::", "std::"];
const RUST_FILES: &[&str] = &["library/core/", "library/alloc/", "library/std/"];

const LIBRARY_MODULES: &[&str] = &["libstdc++.", "libc++.", "libc++abi.", "libc.so"];
const LIBRARY_PATHS: &[&str] = &[
    "hashbrown::",
    "allocator_api2::",
    "larder_core::",
    "__gnu_cxx::",
    "eastl::",
    "operator new",
];
const LIBRARY_FILES: &[&str] = &[
    "/include/c++/",
    "/include/larder/",
    "/hashbrown-",
    "/allocator-api2-",
    "crates/larder-core/src/",
];
const C_FUNCTIONS: &[&str] = &[
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "aligned_alloc",
    "posix_memalign",
    "strdup",
    "strndup",
];

/// What is known of one call. A part that is not is empty.
#[derive(Clone, Copy)]
pub(crate) struct Names<'a> {
    function: &'a str,
    file: &'a str,
    module: &'a str,
}

/// The last part of a path, on any system.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Drops the return type that a C++ template's name begins with.
fn without_return_type(function: &str) -> &str {
    let (mut depth, mut start) = (0usize, 0);
    for (at, character) in function.char_indices() {
        match character {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            '(' if depth == 0 => break,
            ' ' if depth == 0 && function[..at].ends_with("operator") => break,
            ' ' if depth == 0 => start = at + 1,
            _ => {}
        }
    }
    &function[start..]
}

impl<'a> Names<'a> {
    pub(crate) fn new(
        function: Option<&'a str>,
        file: Option<&'a str>,
        module: Option<&'a str>,
    ) -> Self {
        Self {
            function: without_return_type(function.unwrap_or_default()),
            file: file.unwrap_or_default(),
            module: file_name(module.unwrap_or_default()),
        }
    }

    pub(crate) fn of(location: &'a Location, module: Option<&'a str>) -> Self {
        Self::new(
            location.function.as_deref(),
            location.file.as_deref(),
            module,
        )
    }

    /// Whether the function, or for `<A as B>::f` the type, has a path that starts in these ways.
    fn is_named(self, prefixes: &[&str]) -> bool {
        let name = self.function.trim_start_matches('<');
        prefixes.iter().any(|prefix| name.starts_with(prefix))
    }

    fn is_in_file(self, parts: &[&str]) -> bool {
        match self.file.contains('\\') {
            true => (parts.iter()).any(|part| self.file.replace('\\', "/").contains(part)),
            false => parts.iter().any(|part| self.file.contains(part)),
        }
    }

    fn is_in_module(self, prefixes: &[&str]) -> bool {
        let name = self.module.trim_start_matches("memfd:");
        prefixes.iter().any(|prefix| name.starts_with(prefix))
    }

    pub(crate) fn is_larders(self) -> bool {
        // A static link puts the C API in the program's own module.
        let is_c_api = self.function.starts_with("larder_") && !self.function.contains([':', '(']);
        is_c_api
            || self.is_in_module(LARDER_MODULES)
            || self.is_named(LARDER_PATHS)
            || self.is_in_file(LARDER_FILES)
    }

    /// Rust's or C++'s, whose paths look alike.
    pub(crate) fn is_standard_library(self) -> bool {
        // Only `alloc` implements its own traits, here for `T`, `u8` and the like.
        let is_for_any_type =
            self.function.starts_with('<') && self.function.contains(" as alloc::");
        self.is_named(RUST_PATHS) || self.is_in_file(RUST_FILES) || is_for_any_type
    }

    pub(crate) fn is_wrapper(self) -> bool {
        self.is_larders()
            || self.is_standard_library()
            || self.is_in_module(LIBRARY_MODULES)
            || self.is_named(LIBRARY_PATHS)
            || self.is_in_file(LIBRARY_FILES)
            || C_FUNCTIONS.contains(&self.function)
            || self.function == "_start"
    }

    /// Too weak a sign alone, but it lets the shape of the stacks decide.
    pub(crate) fn sounds_like_an_allocator(self) -> bool {
        let name = self.function.split('(').next().unwrap_or_default();
        let name = name.to_ascii_lowercase();
        ["alloc", "mem", "new"].iter().any(|it| name.contains(it))
    }

    /// Whether it is where one of C++'s containers moves to a larger block.
    pub(crate) fn regrows_a_container(self) -> bool {
        ["_M_realloc_", "_M_mutate", "_back_slow_path", "__grow_by"]
            .iter()
            .any(|part| self.function.contains(part))
    }
}
