//! Has the loader run this library's constructors before all others.
//!
//! `fork` runs the handlers that were registered first last. The heap's must be those, since
//! another library's handler may wait for a thread that is allocating.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,initfirst");
        // It stands in front of some of the C library's functions, for good.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}
