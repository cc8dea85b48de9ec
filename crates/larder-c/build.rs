//! Keeps the shared library loaded once it is: its heap, thread hooks and arenas outlive the
//! plugin that brought it in. The soname is the installer's, since it names the installed file.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}
