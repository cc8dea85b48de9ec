//! Knows by name the functions that only allocate for their callers.

use crate::Location;

/// Modules are matched in any case, as Windows does.
const LARDER_MODULES: &[&str] = &[
    "liblarder_malloc",
    "liblarder_c.",
    "liblarder.",
    "larder_c.dll",
    "larder.dll",
];
const LARDER_PATHS: &[&str] = &[
    "larder::",
    "larder_abi::",
    "larder_c::",
    "larder_heap::",
    "larder_sys::",
    "larder_track::",
    "larder_unwind::",
    "larder_malloc::",
    "__rust_",
    "__rustc::__rust_",
];
/// Each crate's source, in a checkout and in a package.
macro_rules! sources {
    ($($name:literal),*) => {
        &[$(
            concat!("crates/larder", $name, "/src/"),
            concat!("/larder", $name, "-", env!("CARGO_PKG_VERSION"), "/src/"),
        )*]
    };
}
const LARDER_FILES: &[&str] = sources!("", "-abi", "-c", "-heap", "-sys", "-track", "-unwind");

const RUST_PATHS: &[&str] = &["core::", "alloc::", "std::"];
const RUST_FILES: &[&str] = &["library/core/", "library/alloc/", "library/std/"];

const LIBRARY_MODULES: &[&str] = &[
    "libstdc++.",
    "libc++.",
    "libc++abi.",
    "libc.so",
    // Windows
    "libstdc++-",
    "msvcp",
    "msvcr",
    "ucrtbase",
    "vcruntime",
    "kernel32.",
    "kernelbase.",
    "ntdll.",
    // macOS
    "libsystem_",
];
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
    // Microsoft's headers, and its C library where that is linked statically.
    "/VC/Tools/MSVC/",
    "/vctools/crt/",
    "minkernel/crts/",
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
    "_aligned_malloc",
    "_aligned_realloc",
    "_strdup",
    "_wcsdup",
];
/// What calls `main`, from inside the program's own module.
const ENTRY_POINTS: &[&str] = &[
    "_start",
    "mainCRTStartup",
    "WinMainCRTStartup",
    "__tmainCRTStartup",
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
            // Microsoft quotes phrases, as in `scalar deleting destructor'.
            '(' | '`' if depth == 0 => break,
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
        // In a PDB, an enumeration's path lies inside this.
        let name = self.function.trim_start_matches("enum2$<");
        let name = name.trim_start_matches('<');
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
        let start = |prefix: &str| name.get(..prefix.len()).unwrap_or_default();
        (prefixes.iter()).any(|prefix| start(prefix).eq_ignore_ascii_case(prefix))
    }

    pub(crate) fn is_larders(self) -> bool {
        // A static link puts the C API in the program's own module.
        let is_c_api = self.function.starts_with("larder_") && !self.function.contains([':', '(']);
        // A PDB puts what `#[global_allocator]` writes in the program's own crate.
        let is_shim = self.function.contains("::_::__rust_");
        is_c_api
            || is_shim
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
            || ENTRY_POINTS.contains(&self.function)
    }

    /// Too weak a sign alone, but it lets the shape of the stacks decide.
    pub(crate) fn sounds_like_an_allocator(self) -> bool {
        let name = self.function.split('(').next().unwrap_or_default();
        let name = name.to_ascii_lowercase();
        ["alloc", "mem", "new"].iter().any(|it| name.contains(it))
    }

    /// Whether it is where one of C++'s containers moves to a larger block.
    pub(crate) fn regrows_a_container(self) -> bool {
        let gnu_and_llvm = ["_M_realloc_", "_M_mutate", "_back_slow_path", "__grow_by"];
        let microsoft = ["_Emplace_reallocate", "_Reallocate_grow_by"];
        (gnu_and_llvm.iter().chain(&microsoft)).any(|part| self.function.contains(part))
    }
}
