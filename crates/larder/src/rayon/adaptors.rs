//! Rayon's adaptors as inherent methods, which a call prefers to those of the traits.
//!
//! A wrapper at the source is not enough. `enumerate`, `zip` and their kind never show it their
//! consumer, and `chain` and `flat_map` wait by themselves. So each result is wrapped again.

use std::convert::identity;

use rayon::iter::{
    self, IndexedParallelIterator as Indexed, IntoParallelIterator as IntoParallel,
    ParallelIterator,
};

use super::Carried;

macro_rules! adaptors {
    ($of:ident: $(
        fn $name:ident[$($generic:tt)*]($($argument:ident: $type:ty),*) -> $result:ident[$($parameter:ty),*]
        $(where [$($bound:tt)*])?;
    )*) => {
        impl<I: $of> Carried<I> {$(
            #[doc = concat!("Rayon's [`", stringify!($name), "`](", stringify!($of), "::", stringify!($name), ").")]
            #[track_caller]
            pub fn $name<$($generic)*>(self, $($argument: $type),*) -> Carried<iter::$result<Self, $($parameter),*>>
            $(where $($bound)*)?
            {
                Carried::new($of::$name(self, $($argument),*))
            }
        )*}
    };
}

// `try_fold` and `try_fold_with` have a bound that only rayon can name. The wrapper before them
// sees their consumer.
adaptors! { ParallelIterator:
    fn map[F: Fn(I::Item) -> R + Sync + Send, R: Send](op: F) -> Map[F];
    fn map_with[F: Fn(&mut T, I::Item) -> R + Sync + Send, T: Send + Clone, R: Send](init: T, op: F) -> MapWith[T, F];
    fn map_init[F, N, T, R: Send](init: N, op: F) -> MapInit[N, F]
        where [F: Fn(&mut T, I::Item) -> R + Sync + Send, N: Fn() -> T + Sync + Send];
    fn cloned['a, T: 'a + Clone + Send]() -> Cloned[] where [Self: ParallelIterator<Item = &'a T>];
    fn copied['a, T: 'a + Copy + Send]() -> Copied[] where [Self: ParallelIterator<Item = &'a T>];
    fn inspect[F: Fn(&I::Item) + Sync + Send](op: F) -> Inspect[F];
    fn update[F: Fn(&mut I::Item) + Sync + Send](op: F) -> Update[F];
    fn filter[F: Fn(&I::Item) -> bool + Sync + Send](op: F) -> Filter[F];
    fn filter_map[F: Fn(I::Item) -> Option<R> + Sync + Send, R: Send](op: F) -> FilterMap[F];
    fn flat_map_iter[F: Fn(I::Item) -> S + Sync + Send, S: IntoIterator<Item: Send>](op: F) -> FlatMapIter[F];
    fn flatten_iter[]() -> FlattenIter[] where [I::Item: IntoIterator<Item: Send>];
    fn fold[T: Send, N, F](init: N, op: F) -> Fold[N, F]
        where [F: Fn(T, I::Item) -> T + Sync + Send, N: Fn() -> T + Sync + Send];
    fn fold_with[F: Fn(T, I::Item) -> T + Sync + Send, T: Send + Clone](init: T, op: F) -> FoldWith[T, F];
    fn chain[C: IntoParallel<Item = I::Item>](other: C) -> Chain[C::Iter];
    fn while_some[T: Send]() -> WhileSome[] where [Self: ParallelIterator<Item = Option<T>>];
    fn panic_fuse[]() -> PanicFuse[];
    fn intersperse[](item: I::Item) -> Intersperse[] where [I::Item: Clone];
    fn take_any[](n: usize) -> TakeAny[];
    fn skip_any[](n: usize) -> SkipAny[];
    fn take_any_while[F: Fn(&I::Item) -> bool + Sync + Send](op: F) -> TakeAnyWhile[F];
    fn skip_any_while[F: Fn(&I::Item) -> bool + Sync + Send](op: F) -> SkipAnyWhile[F];
}

adaptors! { Indexed:
    fn by_exponential_blocks[]() -> ExponentialBlocks[];
    fn by_uniform_blocks[](size: usize) -> UniformBlocks[];
    fn zip[Z: IntoParallel<Iter: Indexed>](other: Z) -> Zip[Z::Iter];
    fn zip_eq[Z: IntoParallel<Iter: Indexed>](other: Z) -> ZipEq[Z::Iter];
    fn interleave[Z: IntoParallel<Item = I::Item, Iter: Indexed>](other: Z) -> Interleave[Z::Iter];
    fn interleave_shortest[Z: IntoParallel<Item = I::Item, Iter: Indexed>](other: Z) -> InterleaveShortest[Z::Iter];
    fn chunks[](size: usize) -> Chunks[];
    fn fold_chunks[T: Send, N, F](size: usize, init: N, op: F) -> FoldChunks[N, F]
        where [F: Fn(T, I::Item) -> T + Sync + Send, N: Fn() -> T + Sync + Send];
    fn fold_chunks_with[T: Send + Clone, F](size: usize, init: T, op: F) -> FoldChunksWith[T, F]
        where [F: Fn(T, I::Item) -> T + Sync + Send];
    fn enumerate[]() -> Enumerate[];
    fn step_by[](step: usize) -> StepBy[];
    fn skip[](n: usize) -> Skip[];
    fn take[](n: usize) -> Take[];
    fn positions[F: Fn(I::Item) -> bool + Sync + Send](op: F) -> Positions[F];
    fn rev[]() -> Rev[];
    fn with_min_len[](len: usize) -> MinLen[];
    fn with_max_len[](len: usize) -> MaxLen[];
}

/// The inner iterators are parallel too, and may be plain collections.
impl<I: ParallelIterator> Carried<I> {
    /// Rayon's [`flat_map`](ParallelIterator::flat_map).
    pub fn flat_map<F, P>(self, op: F) -> Carried<impl ParallelIterator<Item = P::Item>>
    where
        F: Fn(I::Item) -> P + Sync + Send,
        P: IntoParallel,
    {
        let inner = move |item| Carried::new(op(item).into_par_iter());
        Carried::new(ParallelIterator::flat_map(self, inner))
    }

    /// Rayon's [`flatten`](ParallelIterator::flatten).
    pub fn flatten(self) -> Carried<impl ParallelIterator<Item = <I::Item as IntoParallel>::Item>>
    where
        I::Item: IntoParallel,
    {
        self.flat_map(identity)
    }
}
