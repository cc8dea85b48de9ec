//! The iterator that takes a context to rayon's workers, and its plumbing.

use std::ops::{Deref, DerefMut};

use rayon::iter::plumbing::{
    Consumer, Folder, Producer, ProducerCallback, Reducer, UnindexedConsumer,
};
use rayon::iter::{IndexedParallelIterator, ParallelIterator};

use crate::track::{Context, ContextScope};

/// A parallel iterator whose work counts under the category of the thread that runs it.
///
/// It has each of rayon's adaptors as a method of its own, whose result is again a `Carried`.
#[derive(Clone, Debug)]
#[must_use = "iterators are lazy and do nothing unless consumed"]
pub struct Carried<I> {
    base: I,
    /// As part of another iterator, it is run by a thread that has left its context.
    made_in: Context,
}

impl<I> Carried<I> {
    pub(super) fn new(base: I) -> Self {
        let made_in = Context::current();
        Self { base, made_in }
    }

    /// Gives `drive` the context for the work, and runs it outside any.
    fn hand_out<R>(self, drive: impl FnOnce(I, &Context) -> R) -> R {
        let current = Some(Context::current()).filter(|it| *it != Context::NONE);
        Context::NONE.run(|| drive(self.base, &current.unwrap_or(self.made_in)))
    }
}

/// For methods such as `ChunksExact::remainder`.
impl<I> Deref for Carried<I> {
    type Target = I;

    fn deref(&self) -> &I {
        &self.base
    }
}

impl<I> DerefMut for Carried<I> {
    fn deref_mut(&mut self) -> &mut I {
        &mut self.base
    }
}

impl<I: ParallelIterator> ParallelIterator for Carried<I> {
    type Item = I::Item;

    fn drive_unindexed<C: UnindexedConsumer<I::Item>>(self, consumer: C) -> C::Result {
        self.hand_out(|base, context| base.drive_unindexed(Within(consumer, context)))
    }

    fn opt_len(&self) -> Option<usize> {
        self.base.opt_len()
    }
}

impl<I: IndexedParallelIterator> IndexedParallelIterator for Carried<I> {
    fn len(&self) -> usize {
        self.base.len()
    }

    fn drive<C: Consumer<I::Item>>(self, consumer: C) -> C::Result {
        self.hand_out(|base, context| base.drive(Within(consumer, context)))
    }

    fn with_producer<C: ProducerCallback<I::Item>>(self, callback: C) -> C::Output {
        self.hand_out(|base, context| base.with_producer(Within(callback, context)))
    }
}

/// A part of rayon's plumbing, whose calls run in a context. Rayon waits only between such calls.
struct Within<'a, T>(T, &'a Context);

/// A folder or a sequential iterator, which keeps its thread in a context as long as it lives. That
/// takes in the code that feeds it, and costs nothing for each item.
struct Entered<T> {
    base: T,
    guard: Option<ContextScope>,
}

impl<'a, T, C: Consumer<T>> Consumer<T> for Within<'a, C> {
    type Folder = Entered<C::Folder>;
    type Reducer = Within<'a, C::Reducer>;
    type Result = C::Result;

    fn split_at(self, index: usize) -> (Self, Self, Self::Reducer) {
        let Self(base, context) = self;
        let (left, right, reducer) = context.run(|| base.split_at(index));
        let reducer = Within(reducer, context);
        (Self(left, context), Self(right, context), reducer)
    }

    fn into_folder(self) -> Self::Folder {
        let guard = Some(self.1.enter());
        let base = self.0.into_folder();
        Entered { base, guard }
    }

    fn full(&self) -> bool {
        self.0.full()
    }
}

impl<T, C: UnindexedConsumer<T>> UnindexedConsumer<T> for Within<'_, C> {
    fn split_off_left(&self) -> Self {
        Self(self.1.run(|| self.0.split_off_left()), self.1)
    }

    fn to_reducer(&self) -> Self::Reducer {
        Within(self.1.run(|| self.0.to_reducer()), self.1)
    }
}

impl<T, R: Reducer<T>> Reducer<T> for Within<'_, R> {
    fn reduce(self, left: T, right: T) -> T {
        self.1.run(|| self.0.reduce(left, right))
    }
}

impl<T, F: Folder<T>> Folder<T> for Entered<F> {
    type Result = F::Result;

    fn consume(self, item: T) -> Self {
        let guard = self.guard;
        let base = self.base.consume(item);
        Self { base, guard }
    }

    fn consume_iter<I: IntoIterator<Item = T>>(self, items: I) -> Self {
        let guard = self.guard;
        let base = self.base.consume_iter(items);
        Self { base, guard }
    }

    fn complete(self) -> F::Result {
        self.base.complete()
    }

    fn full(&self) -> bool {
        self.base.full()
    }
}

impl<T, C: ProducerCallback<T>> ProducerCallback<T> for Within<'_, C> {
    type Output = C::Output;

    fn callback<P: Producer<Item = T>>(self, producer: P) -> C::Output {
        self.0.callback(Within(producer, self.1))
    }
}

impl<T> Within<'_, T> {
    /// A producer leaves the context to its consumer, unless that is not ours. So of the iterators
    /// in a `zip`, which end out of order, at most one has a guard.
    fn enter_unless_in_one(&self) -> Option<ContextScope> {
        (Context::current() == Context::NONE).then(|| self.1.enter())
    }
}

impl<P: Producer> Producer for Within<'_, P> {
    type Item = P::Item;
    type IntoIter = Entered<P::IntoIter>;

    fn into_iter(self) -> Self::IntoIter {
        let guard = self.enter_unless_in_one();
        let base = self.0.into_iter();
        Entered { base, guard }
    }

    fn min_len(&self) -> usize {
        self.0.min_len()
    }

    fn max_len(&self) -> usize {
        self.0.max_len()
    }

    fn split_at(self, index: usize) -> (Self, Self) {
        let _guard = self.enter_unless_in_one();
        let (left, right) = self.0.split_at(index);
        (Self(left, self.1), Self(right, self.1))
    }

    fn fold_with<F: Folder<P::Item>>(self, folder: F) -> F {
        let _guard = self.enter_unless_in_one();
        self.0.fold_with(folder)
    }
}

impl<I: Iterator> Iterator for Entered<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.base.next()
    }

    fn nth(&mut self, n: usize) -> Option<I::Item> {
        self.base.nth(n)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.base.size_hint()
    }

    fn fold<B, F: FnMut(B, I::Item) -> B>(self, init: B, step: F) -> B {
        self.base.fold(init, step)
    }
}

impl<I: DoubleEndedIterator> DoubleEndedIterator for Entered<I> {
    fn next_back(&mut self) -> Option<I::Item> {
        self.base.next_back()
    }
}

impl<I: ExactSizeIterator> ExactSizeIterator for Entered<I> {
    fn len(&self) -> usize {
        self.base.len()
    }
}
