//! `liblarder_malloc.so`: Larder's heap as a replacement for `malloc` and C++'s allocation
//! operators, with the tracker and its frame hooks, for `LD_PRELOAD`
//! on Linux with glibc. The crate has no Rust interface.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod backend;
mod c;
mod cxx;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod dlopen;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod frames;
mod glibc;
mod process;
mod region;
mod sanitizer;
mod threads;
mod tracking;

/// The name `malloc` may lead to a sanitizer, or to the program's own allocator.
#[global_allocator]
static OWN_BLOCKS: backend::OwnBlocks = backend::OwnBlocks;

larder_sys::stamp_role!(Preloaded);

// Linked statically, the unwinder saves every C program from loading `libgcc_s.so`. It serves Rust
// panics only: a C++ exception passes through our frames on the program's own unwinder, so the
// frames of `operator new` must hold nothing to drop.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}
