//! The traits that start a parallel iterator. Each is implemented wherever rayon's is.

use rayon::iter::{self, IterBridge, ParallelIterator};

use super::Carried;

macro_rules! sources {
    ($(
        $name:ident[$($parameter:tt)*][$($argument:tt)*] for [$($size:tt)*]:
        fn $method:ident[$($generic:tt)*]($this:ident: $receiver:ty $(, $range:ident: $type:ty)?);
    )*) => {$(
        #[doc = concat!("Stands in for [rayon's](iter::", stringify!($name), ").")]
        pub trait $name<$($parameter)*> {
            /// The parallel iterator.
            type Iter: ParallelIterator<Item = Self::Item>;
            /// What it yields.
            type Item: Send;

            /// Starts a parallel iterator that takes its category along.
            fn $method<$($generic)*>($this: $receiver $(, $range: $type)?) -> Self::Iter;
        }

        impl<$($argument)* T: iter::$name<$($argument)*> + $($size)*> $name<$($argument)*> for T {
            type Iter = Carried<T::Iter>;
            type Item = T::Item;

            fn $method<$($generic)*>($this: $receiver $(, $range: $type)?) -> Self::Iter {
                Carried::new(iter::$name::$method($this $(, $range)?))
            }
        }
    )*};
}

sources! {
    IntoParallelIterator[][] for [Sized]: fn into_par_iter[](self: Self);
    IntoParallelRefIterator['a]['a,] for [?Sized]: fn par_iter[](self: &'a Self);
    IntoParallelRefMutIterator['a]['a,] for [?Sized]: fn par_iter_mut[](self: &'a mut Self);
    ParallelDrainFull[][] for [Sized]: fn par_drain[](self: Self);
    ParallelDrainRange[X = usize][X,] for [Sized]: fn par_drain[R: std::ops::RangeBounds<X>](self: Self, range: R);
}

/// Stands in for [rayon's](iter::ParallelBridge).
pub trait ParallelBridge: Sized {
    /// Feeds a sequential iterator to the workers. Its `next` counts under the category too.
    fn par_bridge(self) -> Carried<IterBridge<Self>>;
}

impl<T: iter::ParallelBridge> ParallelBridge for T {
    fn par_bridge(self) -> Carried<IterBridge<Self>> {
        Carried::new(iter::ParallelBridge::par_bridge(self))
    }
}

/// Stands in for [rayon's](iter::ParallelExtend).
pub trait ParallelExtend<T: Send> {
    /// Adds the items of a parallel iterator, or of a collection.
    fn par_extend<I: iter::IntoParallelIterator<Item = T>>(&mut self, items: I);
}

impl<T: Send, C: iter::ParallelExtend<T>> ParallelExtend<T> for C {
    fn par_extend<I: iter::IntoParallelIterator<Item = T>>(&mut self, items: I) {
        let items = Carried::new(iter::IntoParallelIterator::into_par_iter(items));
        iter::ParallelExtend::par_extend(self, items);
    }
}
