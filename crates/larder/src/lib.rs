//! Larder is the memory system for game engines.
//!
//! | For | Use |
//! |---|---|
//! | Everything, as the global allocator | [`Heap`] |
//! | Knowing who allocates, frame by frame | [`scope!`] and the `track` module |
//! | Tests of what code allocates | `assert_no_alloc` and `measure` |
//! | Temporaries | [`Scratch`] |
//! | What lasts one frame | [`frame`] |
//! | What lasts one level or one load | [`arena`] |
//! | The same from the systems of an ECS | [`Handles`], [`LevelArena`], [`OwnedScratch`], [`TaskScratch`] |
//! | Many objects of one size | [`pool`] |
//! | A whole `malloc` in one fixed block | [`region`] |
//! | GPU memory and large buffers | [`range`] |
//! | Cached assets in a fixed budget | [`zone`] |
//! | Collections and smart pointers in any of these | [`collections`], [`ptr`] |
//! | Categories on a job system's workers | The `rayon` and `tracing` modules, each a feature |
//! | Jobs that yield, and resume on another thread | [`FiberContext`] |
//! | One heap for a program and its plugins | [`plugin!`], [`module`] |
//! | The heap on a console | [`provider!`], [`platform`] |

mod allocator;
mod backing;
pub mod collections;
mod fiber;
mod forward;
pub mod frame;
mod global;
mod handle;
mod level;
pub mod lock;
#[cfg(feature = "tracking")]
mod measure;
pub mod module;
pub mod platform;
#[cfg(feature = "rayon")]
pub mod rayon;
mod scratch;
#[cfg(feature = "tracing")]
pub mod tracing;
#[cfg(feature = "tracking")]
pub mod track;

pub use fiber::FiberContext;
pub use global::Heap;
pub use handle::{ArenaHandle, Handles, SharedHandle};
#[doc(hidden)]
pub use larder_core::size;
pub use larder_core::{
    AllocError, Allocator, Arena, BlockState, Borrowed, CheckError, HandleError, PoolStats, Watch,
    arena, pool, ptr, range, region, zone,
};
pub use larder_heap::{HeapError, HeapErrorKind, HeapStats, HugePages};
#[doc(hidden)]
pub use larder_sys::stamp_role as __stamp_role;
pub use level::LevelArena;
#[cfg(feature = "tracking")]
pub use measure::{Measurement, assert_no_alloc, measure};
pub use scratch::{OwnedScratch, Scratch, TaskScratch};

/// Attributes this thread's allocations to a category, until the end of the enclosing block.
///
/// The name is a constant, and is registered on first use. Scopes nest.
///
/// ```
/// fn draw() {
///     larder::scope!("Render Scene");
///     let visible = vec![0u32; 100];
/// }
/// ```
#[cfg(feature = "tracking")]
#[macro_export]
macro_rules! scope {
    ($name:expr) => {
        let _scope = {
            static CATEGORY: $crate::track::LazyCategory = $crate::track::LazyCategory::new($name);
            CATEGORY.get().enter()
        };
    };
}

/// Attributes this thread's allocations to a category. Without the `tracking` feature, as here, it
/// leaves no code behind.
#[cfg(not(feature = "tracking"))]
#[macro_export]
macro_rules! scope {
    ($name:expr) => {
        const _: &str = $name;
    };
}
