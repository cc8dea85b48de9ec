//! Knows by name the functions that only allocate for their callers.

use super::selection::matches;
use super::stack;
use crate::{Capture, Location, names};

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
    "larder_bevy::",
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
const LARDER_FILES: &[&str] = sources!(
    "", "-abi", "-bevy", "-c", "-heap", "-sys", "-track", "-unwind"
);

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
    "/include/EASTL/",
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
    if function.starts_with(names::FOLDED) {
        return function;
    }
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

    pub(super) fn is_in_library_for_c(self) -> bool {
        self.is_in_module(LARDER_MODULES) || self.is_in_module(&["libstdc++", "libc++", "msvcp"])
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
            // Only its caller knows which function it was.
            || self.is_named(&[names::FOLDED])
    }

    /// Whether it gives plain memory, as `malloc` does and a container does not.
    pub(super) fn is_allocator(self) -> bool {
        let paths = [
            "operator new",
            "alloc::alloc::",
            "std::allocator",
            "__gnu_cxx::new_allocator",
        ];
        self.is_larders()
            || C_FUNCTIONS.contains(&self.function)
            || self.is_named(&paths)
            || self.is_in_file(&["library/alloc/src/alloc.rs"])
    }

    /// Whether it is where one of C++'s containers moves to a larger block.
    pub(crate) fn regrows_a_container(self) -> bool {
        let gnu_and_llvm = ["_M_realloc_", "_M_mutate", "_back_slow_path", "__grow_by"];
        let microsoft = ["_Emplace_reallocate", "_Reallocate_grow_by"];
        let has = |parts: &[&str]| parts.iter().any(|part| self.function.contains(part));
        // EASTL's string has no function for growing alone.
        let eastl = ["DoInsert", "DoGrow", "append", "push_back"];
        let is_eastl_array = self.is_named(&["eastl::vector<", "eastl::basic_string<"])
            || self.is_in_file(&["EASTL/vector.h", "EASTL/string.h"]);
        has(&gnu_and_llvm) || has(&microsoft) || is_eastl_array && has(&eastl)
    }
}

/// Whether a pattern names a function or what encloses it, a file or its folder, or a module.
fn is_named_by(
    pattern: &str,
    path: Option<&str>,
    file: Option<&str>,
    module: Option<&str>,
) -> bool {
    let (text, border) = match pattern.contains(['/', '\\', '.']) {
        true if module.is_some_and(|it| matches(pattern, file_name(it))) => return true,
        true => (file, "/"),
        false => (path, "::"),
    };
    let pattern = pattern.replace('\\', "/");
    let pattern = pattern.trim_start_matches("./").trim_matches(['/', ':']);
    text.is_some_and(|text| {
        let text = format!("{border}{}{border}", text.replace('\\', "/"));
        matches(&format!("*{border}{pattern}{border}*"), &text)
    })
}

/// Whether the last pattern that names a call makes it a wrapper.
pub(super) fn users_word(
    patterns: &[String],
    path: Option<&str>,
    file: Option<&str>,
    module: Option<&str>,
) -> Option<bool> {
    let names_it = |it: &&String| is_named_by(it.trim_start_matches('!'), path, file, module);
    patterns
        .iter()
        .rfind(names_it)
        .map(|it| !it.starts_with('!'))
}

impl Capture {
    /// Names further wrappers for each [`Analysis`](crate::Analysis) of this, in place of any named
    /// before. Returns the patterns that name nothing in it.
    ///
    /// A pattern names a function, type or namespace, such as `Text::append` or `Text`. With a `/` or
    /// a `.` it names a source file, a folder or a module. `*` stands for any text, and a leading `!`
    /// says that the code is no wrapper. Of several patterns for one call, the last decides.
    pub fn set_wrappers(&mut self, patterns: &[impl AsRef<str>]) -> Vec<String> {
        self.wrappers = patterns.iter().map(|it| it.as_ref().to_owned()).collect();
        let mut unused = self.wrappers.clone();
        for &address in (self.sites().addresses().iter()).chain(self.areas().addresses()) {
            if unused.is_empty() {
                break;
            }
            for call in stack::expand(self.modules(), [address].into_iter(), |it| {
                self.locations(it)
            }) {
                let path = call.function.as_deref().map(names::function_path);
                let (file, module) = (call.file.as_deref(), call.module.as_deref());
                unused.retain(|it| {
                    !is_named_by(it.trim_start_matches('!'), path.as_deref(), file, module)
                });
            }
        }
        unused
    }
}
