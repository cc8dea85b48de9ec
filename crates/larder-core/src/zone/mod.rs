//! An asset heap in a fixed budget, which purges cached blocks and slides the rest together.
//!
//! ```
//! use larder_core::zone::{Keep, Request, Zone, ZoneError};
//!
//! let zone = Zone::with_capacity(1000)?;
//! let music = zone.try_alloc(Request::bytes(600).keep(Keep::Normal))?;
//! zone.pin_mut(music)?.fill(7);
//!
//! let pinned = zone.pin(music)?;
//! assert!(zone.try_alloc(Request::bytes(600)).is_err());
//! drop(pinned);
//!
//! zone.try_alloc(Request::bytes(600))?;
//! assert_eq!(zone.pin(music).unwrap_err(), ZoneError::Purged);
//! # Ok::<(), ZoneError>(())
//! ```

#[cfg(test)]
mod bounds;
mod cache;
mod compaction;
mod error;
mod event;
mod handle;
mod memory;
mod pin;
#[doc(hidden)]
pub mod records;
mod report;
mod request;
mod state;
mod steps;

pub use cache::{AssetCache, CacheStats, Loader};
pub use compaction::Compaction;
pub use error::{Refusal, ZoneError};
pub use event::Event;
pub use handle::{Zone, ZoneHandle};
pub use pin::{Pinned, PinnedMut};
pub use report::{FreedTag, ZoneUsage};
pub use request::{Keep, Request, Tag};
