//! Larder's allocators that need no operating system. The `larder` crate re-exports all of this.

#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod adapters;
pub mod arena;
mod borrowed;
mod check;
#[doc(hidden)]
pub mod checker;
#[cfg(feature = "alloc")]
pub mod collections;
mod handle;
mod id;
pub mod lock;
mod poison;
pub mod pool;
#[doc(hidden)]
pub mod prefetch;
pub mod ptr;
#[cfg(feature = "alloc")]
pub mod range;
pub mod region;
#[doc(hidden)]
pub mod size;
mod watch;
#[cfg(feature = "alloc")]
pub mod zone;

#[doc(hidden)]
pub use adapters::for_macros as __adapters;
pub use allocator_api2::alloc::{AllocError, Allocator};
pub use arena::Arena;
pub use borrowed::Borrowed;
pub use check::CheckError;
pub use handle::HandleError;
pub use watch::{BlockState, PoolStats, Watch};
