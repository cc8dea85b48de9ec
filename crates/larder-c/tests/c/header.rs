//! `larder.h` and `larder/vulkan.h` are what the sources generate. `UPDATE_HEADER=1` rewrites them.

use std::path::Path;
use std::{env, fs};

use cbindgen::Config;

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

const VULKAN_PREAMBLE: &str = "\
// Vulkan device memory for buffers and images. Generated from the crate larder-c: do not edit.
//
// The rules at the top of larder.h hold here too. Larder does not link Vulkan. If you use volk, or
// define macros such as VK_NO_PROTOTYPES, do so before you include this.";

fn config() -> Config {
    Config::from_file(Path::new(CRATE).join("cbindgen.toml")).unwrap()
}

fn assert_is_current(name: &str, source: &str, config: Config) {
    let mut generated = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(Path::new(CRATE).join(source))
        .generate()
        .unwrap()
        .write(&mut generated);
    let header = Path::new(CRATE).join("include").join(name);
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(&header, &generated).unwrap();
    }
    assert!(
        fs::read(header).unwrap() == generated,
        "{name} is out of date: run this test with UPDATE_HEADER=1"
    );
}

#[test]
fn the_header_is_current() {
    assert_is_current("larder.h", "src/lib.rs", config());
}

#[test]
fn the_vulkan_header_is_current() {
    let mut config = config();
    config.header = Some(VULKAN_PREAMBLE.into());
    config.include_guard = Some("LARDER_VULKAN_H".into());
    config.sys_includes = vec!["vulkan/vulkan.h".into()];
    config.after_includes = Some("\n#include \"../larder.h\"".into());
    config.trailer = None;
    assert_is_current("larder/vulkan.h", "src/vulkan/mod.rs", config);
}
