//! Rayon's parallel iterators and jobs, counted under the category that hands them out.
//!
//! Import this [`prelude`] in place of rayon's, and call this module's [`join`], [`scope`](scope()) and
//! [`spawn`]. The work runs on rayon's own pool, and is split in the same way.
//!
//! ```
//! use larder::rayon::prelude::*;
//! use larder::track::Category;
//!
//! larder::scope!("Culling");
//! let name = |_| Category::current().name();
//! assert!((0..1000).into_par_iter().map(name).all(|it| it == "Culling"));
//! ```
//!
//! A worker that waits runs any other job of its pool meanwhile, and rayon has no hook around a
//! job. So each operation here leaves the thread's category before it calls rayon, and enters it
//! again around each piece of its own work.

mod adaptors;
mod iter;
mod jobs;
mod slice;
mod sources;
mod text;

pub use iter::Carried;
pub use jobs::{
    Scope, ScopeFifo, broadcast, in_place_scope, in_place_scope_fifo, install, join, join_context,
    scope, scope_fifo, spawn, spawn_broadcast, spawn_fifo, yield_local, yield_now,
};

/// What `rayon::prelude` has, with iterators that take their category along.
pub mod prelude {
    pub use rayon::iter::{FromParallelIterator, IndexedParallelIterator, ParallelIterator};

    // A named import of rayon's trait hides ours. The unnamed one stays, so that a call is then
    // ambiguous, and not silently rayon's.
    macro_rules! export {
        ($($module:ident::{$($name:ident),*})*) => {
            $($(pub use super::$module::{$name, $name as _};)*)*
        };
    }

    export! {
        slice::{ParallelSlice, ParallelSliceMut}
        sources::{IntoParallelIterator, IntoParallelRefIterator, IntoParallelRefMutIterator}
        sources::{ParallelBridge, ParallelDrainFull, ParallelDrainRange, ParallelExtend}
        text::{ParallelString}
    }
}
