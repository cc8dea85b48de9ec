//! The files by which pkg-config and CMake find Larder. They hold no absolute path, and none of the
//! user's text: the installed tree can be moved, and nothing needs quoting.

use crate::layout::Layout;
use crate::platform::Platform;

const TEMPLATES: [(&str, &str); 4] = [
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
) -> [(&'static str, String); 4] {
    // The compiler adds these itself, in the form that suits -static or -static-libgcc.
    let needed = system_libraries.iter().map(String::as_str);
    let needed: Vec<&str> = needed.filter(|f| !["-lc", "-lgcc_s"].contains(f)).collect();
    let values = [
        ("@VERSION@", env!("CARGO_PKG_VERSION")),
        ("@MAJOR@", env!("CARGO_PKG_VERSION_MAJOR")),
        ("@UP_TO_PREFIX@", &layout.up_to_prefix),
        ("@ARCHIVE@", platform.archive),
        ("@SHARED@", &platform.shared),
        ("@POINTER_BYTES@", &platform.pointer_bytes.to_string()),
        ("@SYSTEM_FLAGS@", &needed.join(" ")),
        ("@SYSTEM_LIST@", &needed.join(";")),
    ];
    TEMPLATES.map(|(path, template)| {
        let fill = |text: String, (name, value): &(&str, &str)| text.replace(name, value);
        (path, values.iter().fold(template.to_owned(), fill))
    })
}
