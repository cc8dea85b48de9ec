//! The counted pointers, compiled unchanged over loom and run in every interleaving.

#![cfg(not(miri))]
#![allow(dead_code, reason = "the models use only what threads can race on")]

#[path = "../../../src/ptr/counted.rs"]
mod counted;
#[path = "../../../src/ptr/counts.rs"]
mod counts;
#[path = "../../../src/ptr/error.rs"]
mod error;
#[path = "../../../src/ptr/fill.rs"]
mod fill;
#[path = "../../../src/ptr/forward.rs"]
mod forward;
#[path = "../../../src/ptr/header.rs"]
mod header;
#[path = "../../../src/ptr/queue.rs"]
mod queue;
#[path = "../../../src/ptr/shared.rs"]
mod shared;
#[path = "../../../src/ptr/weak.rs"]
mod weak;

mod models;
mod overflow;

mod sync {
    pub(super) use loom::hint::spin_loop;
    pub(super) use loom::sync::atomic::{AtomicPtr, AtomicU32};
}
