//! The lock-free protocols, compiled unchanged and run in every interleaving.
//!
//! The modules are laid out as in their own crates. What they use but is no part of a protocol is
//! replaced by a stand-in. The counted pointers' models are among `larder-core`'s tests.
#![cfg(target_pointer_width = "64")]
#![allow(unused, reason = "the models use only what threads can race on")]

extern crate larder_loom as core;
extern crate larder_loom as std;
extern crate self as larder;
extern crate self as larder_abi;
extern crate self as larder_heap;
extern crate self as larder_sys;

macro_rules! thread_local {
    ($($keys:tt)*) => { std::loom_thread_local!($($keys)*); };
}

#[doc(hidden)]
#[macro_export]
macro_rules! lasting_local {
    ($($(#[$attribute:meta])* static $name:ident: Cell<$type:ty> = $value:expr;)+) => {
        std::loom_thread_local! {$(
            static $name: std::cell::Cell<$type> = const { std::cell::Cell::new($value) };
        )+}
    };
}

#[path = "../../../larder-sys/src/callback.rs"]
mod callback;
#[path = "../../../larder/src/lock.rs"]
mod system_lock;

mod at_peak;
mod c_region;
mod caches;
mod frame;
mod heap;
mod locks;
mod module;
mod os;
mod recorder;
mod scratch;
mod track;
mod unwind;
mod watched;

use c_region::{arguments, status};
use caches::tally::Total;
use larder_core::region;
use module::{bind, guest, own, table};
use os::{Native, Os, barrier, fork, keeping_errno, local_offset, process, thread};

/// Both `larder` and `larder-sys` have a module of this name.
mod lock {
    pub use crate::os::lock::*;
    pub use crate::system_lock::*;
}
