//! Parallel iterators over slices, and sorting.

use std::cmp::Ordering;
use std::mem;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rayon::slice::{self, ParallelSlice as Shared, ParallelSliceMut as Unique};

use super::Carried;
use super::jobs::context_after_start;
use crate::track::Context;

macro_rules! iterators {
    ($of:ident, $receiver:ty, $as_slice:ident: $(
        fn $name:ident[$($generic:tt)*]($($argument:ident: $type:ty)?) -> $result:ident[$($parameter:tt)?];
    )*) => {$(
        #[doc = concat!("Rayon's [`", stringify!($name), "`](", stringify!($of), "::", stringify!($name), ").")]
        #[track_caller]
        fn $name<$($generic)*>(self: $receiver, $($argument: $type)?) -> Carried<slice::$result<'_, T, $($parameter)?>> {
            Carried::new($of::$name(self.$as_slice(), $($argument)?))
        }
    )*};
}

/// Stands in for [rayon's](Shared).
pub trait ParallelSlice<T: Sync> {
    /// The slice that the other methods work on.
    fn as_parallel_slice(&self) -> &[T];

    iterators! { Shared, &Self, as_parallel_slice:
        fn par_split[F: Fn(&T) -> bool + Sync + Send](separator: F) -> Split[F];
        fn par_split_inclusive[F: Fn(&T) -> bool + Sync + Send](separator: F) -> SplitInclusive[F];
        fn par_windows[](size: usize) -> Windows[];
        fn par_array_windows[const N: usize]() -> ArrayWindows[N];
        fn par_chunks[](size: usize) -> Chunks[];
        fn par_chunks_exact[](size: usize) -> ChunksExact[];
        fn par_rchunks[](size: usize) -> RChunks[];
        fn par_rchunks_exact[](size: usize) -> RChunksExact[];
        fn par_chunk_by[F: Fn(&T, &T) -> bool + Sync + Send](together: F) -> ChunkBy[F];
    }
}

impl<T: Sync> ParallelSlice<T> for [T] {
    fn as_parallel_slice(&self) -> &[T] {
        self
    }
}

/// Stands in for [rayon's](Unique). Each sort gives the same order as rayon's.
pub trait ParallelSliceMut<T: Send> {
    /// The slice that the other methods work on.
    fn as_parallel_slice_mut(&mut self) -> &mut [T];

    iterators! { Unique, &mut Self, as_parallel_slice_mut:
        fn par_split_mut[F: Fn(&T) -> bool + Sync + Send](separator: F) -> SplitMut[F];
        fn par_split_inclusive_mut[F: Fn(&T) -> bool + Sync + Send](separator: F) -> SplitInclusiveMut[F];
        fn par_chunks_mut[](size: usize) -> ChunksMut[];
        fn par_chunks_exact_mut[](size: usize) -> ChunksExactMut[];
        fn par_rchunks_mut[](size: usize) -> RChunksMut[];
        fn par_rchunks_exact_mut[](size: usize) -> RChunksExactMut[];
        fn par_chunk_by_mut[F: Fn(&T, &T) -> bool + Sync + Send](together: F) -> ChunkByMut[F];
    }

    /// Rayon's [`par_sort`](Unique::par_sort).
    fn par_sort(&mut self)
    where
        T: Ord,
    {
        ParallelSliceMut::par_sort_by(self, T::cmp);
    }

    /// Rayon's [`par_sort_by`](Unique::par_sort_by).
    fn par_sort_by<F: Fn(&T, &T) -> Ordering + Sync>(&mut self, compare: F) {
        let items = self.as_parallel_slice_mut();
        match Sort::begin() {
            Some(sort) => {
                sort.run(|| Unique::par_sort_by(items, |a, b| sort.call(|| compare(a, b))))
            }
            None => Unique::par_sort_by(items, compare),
        }
    }

    /// Rayon's [`par_sort_by_key`](Unique::par_sort_by_key).
    fn par_sort_by_key<K: Ord, F: Fn(&T) -> K + Sync>(&mut self, key: F) {
        ParallelSliceMut::par_sort_by(self, |a, b| key(a).cmp(&key(b)));
    }

    /// Rayon's [`par_sort_by_cached_key`](Unique::par_sort_by_cached_key).
    fn par_sort_by_cached_key<F: Fn(&T) -> K + Sync, K: Ord + Send>(&mut self, key: F) {
        let items = self.as_parallel_slice_mut();
        match Sort::begin() {
            Some(sort) => {
                sort.run(|| Unique::par_sort_by_cached_key(items, |it| sort.call(|| key(it))))
            }
            None => Unique::par_sort_by_cached_key(items, key),
        }
    }

    /// Rayon's [`par_sort_unstable`](Unique::par_sort_unstable).
    fn par_sort_unstable(&mut self)
    where
        T: Ord,
    {
        ParallelSliceMut::par_sort_unstable_by(self, T::cmp);
    }

    /// Rayon's [`par_sort_unstable_by`](Unique::par_sort_unstable_by).
    fn par_sort_unstable_by<F: Fn(&T, &T) -> Ordering + Sync>(&mut self, compare: F) {
        let items = self.as_parallel_slice_mut();
        match Sort::begin() {
            Some(sort) => Context::NONE.run(|| {
                Unique::par_sort_unstable_by(items, |a, b| sort.context.run(|| compare(a, b)))
            }),
            None => Unique::par_sort_unstable_by(items, compare),
        }
    }

    /// Rayon's [`par_sort_unstable_by_key`](Unique::par_sort_unstable_by_key).
    fn par_sort_unstable_by_key<K: Ord, F: Fn(&T) -> K + Sync>(&mut self, key: F) {
        ParallelSliceMut::par_sort_unstable_by(self, |a, b| key(a).cmp(&key(b)));
    }
}

impl<T: Send> ParallelSliceMut<T> for [T] {
    fn as_parallel_slice_mut(&mut self) -> &mut [T] {
        self
    }
}

/// A stable sort allocates a buffer, which belongs to the caller's context, and then waits, which
/// must be outside it. In between, the calling worker sorts the first chunk. So its first call of
/// the user's function is where it leaves the context.
struct Sort {
    context: Context,
    /// A thread that is no worker runs no jobs while it waits, and so can stay in the context.
    worker: Option<usize>,
    must_leave: AtomicBool,
}

impl Sort {
    /// `None` if there is nothing to carry, which spares each comparison the cost.
    fn begin() -> Option<Self> {
        let (context, worker) = (context_after_start(), rayon::current_thread_index());
        (context != Context::NONE).then(|| Self {
            context,
            worker,
            must_leave: AtomicBool::new(worker.is_some()),
        })
    }

    /// The end of this puts the calling thread back in the context.
    fn run(&self, sort: impl FnOnce()) {
        self.context.run(sort);
    }

    #[inline]
    fn call<R>(&self, function: impl FnOnce() -> R) -> R {
        if self.must_leave.load(Relaxed) && rayon::current_thread_index() == self.worker {
            self.must_leave.store(false, Relaxed);
            mem::forget(Context::NONE.enter());
        }
        self.context.run(function)
    }
}
