//! Call stacks, captured from inside the allocator. `docs/stacks.md` gives the method and limits.
//!
//! Each system provides the same items:
//!
//! - `capture(out)` fills `out` with return addresses, innermost first, starting in its caller.
//!   It may allocate, so call it inside `internal::run`, with no lock held.
//! - `Start::with(depth, work)` marks where a walk of that depth would start. From there,
//!   `capture_from(start, out)` does the same, and may leave a `Footprint` to recognise the stack by.
//! - `before_fork()`, and `after_fork()` or `after_fork_in_child()`, bracket a `fork`.
//! - `find_paths()` notes now where the modules' files are, if that would later take a system call.
//! - `locate(pc)` gives the `Address` of any return address. Its module must stay loaded meanwhile.
//! - `leads_to_threads_start(frame, read)` walks another thread's stack, to tell it from a fiber's.
//! - `TABLE_BYTES` is the size of the static tables.
//!
//! This crate is a part of `larder`, with no stable interface of its own.
#![allow(missing_docs, clippy::new_without_default)]

use std::path::PathBuf;

use larder_sys::fork::{self, Handlers, Stage};
use system::{after_fork, after_fork_in_child, before_fork};

mod registry;
#[cfg_attr(
    all(
        target_os = "linux",
        target_endian = "little",
        any(
            target_arch = "x86",
            all(
                target_pointer_width = "64",
                any(target_arch = "x86_64", target_arch = "aarch64")
            )
        )
    ),
    path = "elf/mod.rs"
)]
#[cfg_attr(
    not(all(
        target_os = "linux",
        target_endian = "little",
        any(
            target_arch = "x86",
            all(
                target_pointer_width = "64",
                any(target_arch = "x86_64", target_arch = "aarch64")
            )
        )
    )),
    path = "native.rs"
)]
mod system;

pub use registry::modules_from;
pub use system::leads_to_threads_start;
pub use system::{
    Footprint, Start, TABLE_BYTES, capture, capture_from, find_paths, is_in_loader, locate,
};

/// Keeps `fork` from happening in the middle of a walk that holds the loader's lock.
pub fn watch_forks() {
    let handlers = &Handlers {
        before: before_fork,
        in_parent: after_fork,
        in_child: after_fork_in_child,
    };
    fork::watch(Stage::Unwinder, handlers);
}

/// No walk is asked for more frames than this.
pub const MAX_FRAMES: usize = 96;

/// A return address as a module and an offset, so that it outlasts the module's mapping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Address(u64);

impl Address {
    const OFFSET_BITS: u32 = 48;
    const OFFSET_MASK: u64 = (1 << Self::OFFSET_BITS) - 1;

    pub const fn new(module: Option<usize>, offset: u64) -> Self {
        let number = match module {
            Some(index) => index as u64 + 1,
            None => 0,
        };
        Self(number << Self::OFFSET_BITS | offset & Self::OFFSET_MASK)
    }

    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    pub fn all_bits(addresses: &[Self]) -> &[u64] {
        // SAFETY: an address is a transparent `u64`.
        unsafe { std::slice::from_raw_parts(addresses.as_ptr().cast(), addresses.len()) }
    }

    pub const fn bits(self) -> u64 {
        self.0
    }

    /// The module's index, or `None` for code outside any, such as a JIT compiler's.
    pub const fn module(self) -> Option<usize> {
        ((self.0 >> Self::OFFSET_BITS) as usize).checked_sub(1)
    }

    /// The address as the module's file numbers it. With no module, the address in memory.
    pub const fn offset(self) -> u64 {
        self.0 & Self::OFFSET_MASK
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Captured {
    pub len: usize,
    /// The walk stopped early, for want of usable unwind data.
    pub broken: bool,
}

/// An executable or a shared library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    pub path: PathBuf,
    /// Empty if the file has none.
    pub build_id: Vec<u8>,
}
