//! Tells the crate when it is built for a sanitizer, which stable Rust has no `cfg` for.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let sanitizers = std::env::var("CARGO_CFG_SANITIZE").unwrap_or_default();
    for (sanitizer, cfg) in [("address", "larder_asan"), ("thread", "larder_tsan")] {
        println!("cargo::rustc-check-cfg=cfg({cfg})");
        if sanitizers.split(',').any(|name| name == sanitizer) {
            println!("cargo::rustc-cfg={cfg}");
        }
    }
}
