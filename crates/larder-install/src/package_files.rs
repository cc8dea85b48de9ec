//! The files by which pkg-config and CMake find Larder. They hold no absolute path, and none of the
//! user's text: the installed tree can be moved, and nothing needs quoting.

use crate::layout::Layout;
use crate::platform::{Linked, Platform, System};

const TARGETS: &str = include_str!("../templates/LarderTargets.cmake");

const TEMPLATES: [(&str, &str); 5] = [
    ("cmake/Larder/LarderTargets.cmake", TARGETS),
    (
        "pkgconfig/larder.pc",
        include_str!("../templates/larder.pc"),
    ),
    (
        "pkgconfig/larder-static.pc",
        include_str!("../templates/larder-static.pc"),
    ),
    (
        "cmake/Larder/LarderConfig.cmake",
        include_str!("../templates/LarderConfig.cmake"),
    ),
    (
        "cmake/Larder/LarderConfigVersion.cmake",
        include_str!("../templates/LarderConfigVersion.cmake"),
    ),
];

/// Each file's path within the libraries' folder, and its text.
pub fn all(
    layout: &Layout,
    platform: &Platform,
    system_libraries: &[String],
) -> [(&'static str, String); 5] {
    TEMPLATES.map(|(path, template)| {
        let text = fill(template, platform, system_libraries);
        (path, text.replace("@UP_TO_PREFIX@", &layout.up_to_prefix))
    })
}

/// The one of those files that defines CMake's targets.
pub fn cmake_targets(platform: &Platform, system_libraries: &[String]) -> String {
    fill(TARGETS, platform, system_libraries)
}

fn fill(template: &str, platform: &Platform, system_libraries: &[String]) -> String {
    let (archive, shared) = (platform.archive().installed, platform.shared().installed);
    let needed = library_names(system_libraries);
    let flags = Vec::from_iter(needed.iter().map(|name| format!("-l{name}")));
    let list = match platform.system {
        System::Msvc => Vec::from_iter(needed.iter().map(|name| format!("{name}.lib"))),
        _ => flags.clone(),
    };
    let archive_flag = match platform.system {
        System::Linux | System::MinGw => format!("-l:{archive}"),
        // Its linker would choose the shared library, and has no flag for one file's name.
        System::MacOs => format!("${{libdir}}/{archive}"),
        System::Msvc => "-llarder-static".to_owned(),
    };
    let (location, naming) = match (platform.linked(), platform.system) {
        (Linked::Imports(imports), _) => (
            format!("${{_larder_prefix}}/bin/{shared}"),
            format!(
                "IMPORTED_IMPLIB \"${{_larder_libraries}}/{}\"",
                imports.installed
            ),
        ),
        (Linked::Symlink(_), system) => {
            let search = if system == System::MacOs {
                "@rpath/"
            } else {
                ""
            };
            (
                format!("${{_larder_libraries}}/{shared}"),
                format!("IMPORTED_SONAME \"{search}{shared}\""),
            )
        }
    };
    let values = [
        ("@VERSION@", env!("CARGO_PKG_VERSION")),
        ("@MAJOR@", env!("CARGO_PKG_VERSION_MAJOR")),
        ("@ARCHIVE@", &archive),
        ("@ARCHIVE_FLAG@", &archive_flag),
        ("@SHARED_LOCATION@", &location),
        ("@SHARED_NAMING@", &naming),
        ("@POINTER_BYTES@", &platform.pointer_bytes.to_string()),
        ("@SYSTEM_FLAGS@", &flags.join(" ")),
        ("@SYSTEM_LIST@", &list.join(";")),
    ];
    let replace = |text: String, (name, value): &(&str, &str)| text.replace(name, value);
    values.iter().fold(template.to_owned(), replace)
}

/// The libraries in rustc's list, less the C runtime: the compiler adds that itself, in the form
/// that suits `-static` or `/MT`.
fn library_names(flags: &[String]) -> Vec<&str> {
    let names = flags.iter().filter(|flag| !flag.starts_with('/'));
    (names.filter_map(|flag| flag.strip_prefix("-l").or(flag.strip_suffix(".lib"))))
        .filter(|name| !["c", "gcc_s", "gcc_eh", "System", "msvcrt"].contains(name))
        .collect()
}
