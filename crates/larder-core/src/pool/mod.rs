//! Pools of blocks that all have one size.
//!
//! ```
//! use larder_core::pool::TypedPool;
//!
//! let bullets = TypedPool::with_capacity(2)?;
//! let first = bullets.try_alloc([0.0f32; 3])?;
//! let second = bullets.try_alloc([1.0; 3])?;
//! assert!(bullets.try_alloc([2.0; 3]).is_err());
//! drop(first);
//! assert_eq!(*bullets.try_alloc([2.0; 3])?, [2.0; 3]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bitmap;
mod error;
#[cfg(feature = "alloc")]
mod handles;
pub(crate) mod raw;
pub(crate) mod steps;
mod typed;
mod untyped;

pub use error::{FreeError, PoolFull, SetupError};
#[cfg(feature = "alloc")]
pub use handles::{HandlePool, PoolHandle};
pub use typed::{Pooled, TypedPool};
pub use untyped::Pool;
