//! The one C table through which a copy of Larder serves the process.
//!
//! An executable, its libraries and its plugins may each hold a copy of Larder. One is the *host*,
//! and the others are its *guests*. Every copy makes its public calls through [`table`], which is
//! the host's: in the host itself too, so there is one path to write and to test.
//!
//! `table`, `tracker`, `arenas` and `wire` declare the interface, `bind` finds the host, `serve` and
//! `registry` are the host's side, and `guest` receives what the host announces.
//!
//! This crate is a part of `larder`, with no stable Rust interface of its own.
#![allow(missing_docs)]

pub mod arenas;
mod bind;
mod check;
mod checked;
mod foreign;
pub mod guest;
mod own;
mod registry;
pub mod route;
mod serve;
mod table;
#[cfg(feature = "tracking")]
pub mod tracker;
pub mod wire;

pub use bind::{host, is_transient, table};
pub use check::{AbiVersion, ModuleError, check};
pub use foreign::ReplacedMalloc;
#[cfg(feature = "tracking")]
pub use serve::tracker::end_inferred_frame;
pub use table::{BlockLink, HUGE_PAGES, Refusal, SystemFree, Table, UNKNOWN_SIZE};
#[cfg(feature = "tracking")]
pub use tracker::tracker;
