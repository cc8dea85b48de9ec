//! Whose code a call is in, and in which language.

use serde::Serialize;

use super::wrappers::{Names, file_name};

/// Where package managers and projects keep the source of others.
const DEPENDENCY_FOLDERS: &[&str] = &[
    "/registry/src/",
    "/git/checkouts/",
    "/usr/include/",
    "/usr/local/include/",
    "/_deps/",
    "/.conan",
    "/vcpkg",
    "/vendor/",
    "/deps/",
    "/extern/",
    "/external/",
    "/third_party/",
    "/third-party/",
    "/thirdparty/",
    "/3rdparty/",
];
const SYSTEM_FOLDERS: &[&str] = &[
    "/lib/",
    "/lib64/",
    "/bin/",
    "/usr/bin/",
    "/usr/games/",
    "/usr/libexec/",
    "/usr/lib/",
    "/usr/lib64/",
    "/usr/local/lib/",
    "/system/library/",
    "c:/windows/",
];

/// The user's own comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Owner {
    User,
    /// Code of the program that has no lines. If other code has, this is likely to be a package's.
    Program,
    /// A library that came with the program, and has no lines.
    Unknown,
    Dependency,
}

fn normal(path: Option<&str>) -> String {
    path.unwrap_or_default()
        .replace('\\', "/")
        .to_ascii_lowercase()
}

/// Whether a binary lies where the system installs them.
pub(crate) fn is_systems(module: &str) -> bool {
    let path = normal(Some(module.trim_start_matches(r"\\?\")));
    SYSTEM_FOLDERS.iter().any(|it| path.starts_with(it))
}

/// Whether a binary is neither the system's, nor a standard library, nor Larder.
#[cfg(feature = "symbols")]
pub(crate) fn is_programs(module: &str) -> bool {
    !is_systems(module) && !Names::new(None, None, Some(module)).is_wrapper()
}

impl Owner {
    pub(crate) fn of(function: Option<&str>, file: Option<&str>, module: Option<&str>) -> Self {
        let (source, binary) = (format!("/{}", normal(file)), normal(module));
        let name = file_name(&binary);
        let is_library = name.contains(".so") || name.ends_with(".dll") || name.ends_with(".dylib");
        if Names::new(function, file, module).is_wrapper()
            || DEPENDENCY_FOLDERS.iter().any(|it| source.contains(it))
            || is_library && is_systems(&binary)
        {
            Self::Dependency
        } else if file.is_none() && (is_library || module.is_none()) {
            Self::Unknown
        } else {
            Self::User
        }
    }
}

/// A language that Larder has an API for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Language {
    /// Rust.
    Rust,
    /// C or C++, and whatever else calls C's API.
    C,
}

impl Language {
    /// Of code that has a file or a name which tells.
    pub(crate) fn of(function: Option<&str>, file: Option<&str>) -> Option<Self> {
        match (file, function) {
            (Some(file), _) if file.ends_with(".rs") => Some(Self::Rust),
            (Some(_), _) => Some(Self::C),
            // C++'s names list their parameters.
            (None, Some(name)) if name.contains("::") && !name.contains('(') => {
                let is_in = |path: &&str| name.trim_start_matches('<').starts_with(path);
                ["alloc::", "core::", "std::rt::"]
                    .iter()
                    .any(is_in)
                    .then_some(Self::Rust)
            }
            (None, Some(name)) => name.ends_with(')').then_some(Self::C),
            (None, None) => None,
        }
    }
}
