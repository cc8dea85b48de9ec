//! Memory that lasts for one frame, and that many threads fill at once.
//!
//! ```
//! use larder::Arena;
//! use larder::frame::FrameArenas;
//!
//! let mut arenas = FrameArenas::new("Culling");
//! for _ in 0..3 {
//!     let frame = arenas.begin(); // Frees all that the last frame allocated.
//!     let halves = std::thread::scope(|threads| {
//!         [0..500, 500..1000]
//!             .map(|ids| threads.spawn(move || frame.alloc_iter(ids.filter(|id| id % 10 == 0))))
//!             .map(|thread| thread.join().unwrap())
//!     });
//!     let visible = frame.alloc_iter(halves.iter().flat_map(|half| half.iter().copied()));
//!     assert_eq!(visible.len(), 100);
//! }
//! ```

mod arenas;
mod handle;
mod history;
mod ring;
mod slots;
mod supply;
#[cfg(test)]
mod tests;

pub use arenas::FrameArenas;
pub use handle::{Frame, LocalFrame};
pub use history::FrameHistory;
pub use ring::{Contents, FrameRing, OwnedFrame};
