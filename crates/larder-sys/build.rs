//! Names the kinds of system that several modules choose by.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(larder_posix, larder_bare)");
    let target = |key| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    // Emscripten and some consoles are `unix` too, but have neither signals nor `fork`.
    if matches!(&*target("OS"), "linux" | "android") || target("VENDOR") == "apple" {
        println!("cargo::rustc-cfg=larder_posix");
    } else if target("OS") != "windows" && target("ARCH") != "wasm32" {
        println!("cargo::rustc-cfg=larder_bare");
        println!("cargo::rustc-cfg=larder_provider");
    }
}
