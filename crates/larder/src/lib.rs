//! Larder is the memory system for game engines. Start with [`Heap`].

mod global;
mod heap;
mod os;
mod route;

pub use global::Heap;
pub use heap::{CheckError, HeapError, HeapErrorKind, HeapStats, HugePages};
