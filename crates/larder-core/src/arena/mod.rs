//! Arenas: allocators that move a pointer, and free everything at once.
//!
//! ```
//! use larder_core::arena::{Arena, BlockArena};
//!
//! let mut arena = BlockArena::new();
//! for level in 1..=3 {
//!     let name = arena.alloc_fmt(format_args!("level {level}"));
//!     let heights = arena.alloc_iter((0..100).map(|x| x * level));
//!     assert_eq!((name.len(), heights[10]), (7, 10 * level));
//!     arena.reset();
//! }
//! ```

mod block;
#[cfg(feature = "std")]
mod block_sizes;
mod chain;
mod cursor;
mod error;
mod gather;
mod interface;
mod linear;
mod mark;

pub use block::{BlockArena, Oversized, Scope};
#[doc(hidden)]
#[cfg(feature = "std")]
pub use block_sizes::BlockSizes;
#[doc(hidden)]
pub use chain::{BlockChain, Span};
pub use error::{ArenaError, ArenaErrorKind};
pub(crate) use gather::resize;
pub use interface::{Arena, ArenaBox};
#[doc(hidden)]
pub use interface::{forbid_destructor, granted};
pub use linear::{End, LinearArena};
pub use mark::{Mark, MarkError};
