//! A whole `malloc` inside one fixed block.
//!
//! ```
//! use core::alloc::Layout;
//! use core::mem::MaybeUninit;
//! use larder_core::region::{PoolSpec, Region};
//!
//! let mut memory = vec![MaybeUninit::uninit(); 1 << 20];
//! let pools = [PoolSpec::new(16, 100), PoolSpec::new(32, 200), PoolSpec::new(96, 400)];
//! let mut region = Region::with_pools(&mut memory, &pools)?;
//!
//! let small = region.try_alloc(Layout::new::<[u32; 5]>())?;
//! let large = region.try_alloc(Layout::new::<[u32; 5000]>())?;
//! // SAFETY: it is live, and not used again.
//! unsafe { region.free(large) };
//!
//! let outstanding = region.shutdown().unwrap_err();
//! assert!(outstanding.blocks().map(|block| (block.start(), block.pool())).eq([(small, Some(32))]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod area;
#[cfg(test)]
mod bounds;
mod checked;
mod class;
mod error;
mod free;
mod handle;
mod heap;
mod outline;
mod page;
mod quick;
mod resize;
mod setup;
mod shared;
mod state;
mod static_block;
mod walk;

pub use error::{Outstanding, RegionError, RegionErrorKind};
pub use handle::Region;
pub use setup::PoolSpec;
pub use shared::SharedRegion;
pub use static_block::StaticBlock;
pub use walk::Block;

pub use crate::pool::{FreeError, SetupError};
