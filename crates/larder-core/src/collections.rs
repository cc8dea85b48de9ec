//! Collections that take an allocator. They are `allocator_api2`'s and `hashbrown`'s own.
//!
//! `A` may be any of Larder's allocators, a reference to one, or [`AnyAllocator`].

pub use allocator_api2::alloc::Global;
pub use allocator_api2::boxed::Box;
pub use allocator_api2::collections::TryReserveError;
pub use allocator_api2::vec::Vec;

use crate::Allocator;

/// An allocator that is chosen at run time, for code that should not be generic.
pub type AnyAllocator<'a> = &'a dyn Allocator;

/// A hash map in allocator `A`. Make one with `HashMap::new_in`.
pub type HashMap<K, V, A> = hashbrown::HashMap<K, V, hashbrown::DefaultHashBuilder, A>;

/// A hash set in allocator `A`. Make one with `HashSet::new_in`.
pub type HashSet<T, A> = hashbrown::HashSet<T, hashbrown::DefaultHashBuilder, A>;

/// `collect`, into a vector in any allocator.
///
/// ```
/// use larder_core::arena::BlockArena;
/// use larder_core::collections::CollectIn;
///
/// let arena = BlockArena::new();
/// let mut odd = (0..6).filter(|x| x % 2 == 1).collect_in(&arena);
/// odd.push(7);
/// assert_eq!(odd, [1, 3, 5, 7]);
/// ```
pub trait CollectIn: Iterator + Sized {
    /// Collects the items. The iterator may itself use the allocator. A refusal is handled as in
    /// `Vec::push`, which aborts the process.
    #[inline(always)]
    fn collect_in<A: Allocator>(self, allocator: A) -> Vec<Self::Item, A> {
        let mut items = Vec::with_capacity_in(first_capacity(&self), allocator);
        let mut filling = Filling {
            start: items.as_mut_ptr(),
            len: 0,
            capacity: items.capacity(),
            items: &mut items,
        };
        // Queries and chains run faster through `fold` than through `next`.
        self.for_each(|item| filling.push(item));
        drop(filling);
        items
    }

    /// Collects the items, or drops them if the allocator refuses.
    #[inline]
    fn try_collect_in<A: Allocator>(
        mut self,
        allocator: A,
    ) -> Result<Vec<Self::Item, A>, TryReserveError> {
        let mut items = Vec::new_in(allocator);
        items.try_reserve_exact(self.size_hint().0)?;
        self.try_for_each(|item| items.try_reserve(1).map(|()| items.push(item)))?;
        Ok(items)
    }
}

impl<I: Iterator> CollectIn for I {}

/// A filter tells only the most that it can give. Starting with that spares a short list its growth,
/// and wastes little.
#[inline(always)]
fn first_capacity<I: Iterator>(items: &I) -> usize {
    let (least, most) = items.size_hint();
    let affordable = 256 / size_of::<I::Item>().max(1);
    least.max(most.unwrap_or(0).min(affordable))
}

/// A vector's parts, where the compiler can keep them in registers. Dropping it sets the length.
struct Filling<'v, T, A: Allocator> {
    start: *mut T,
    /// So many values are initialised.
    len: usize,
    capacity: usize,
    items: &'v mut Vec<T, A>,
}

impl<T, A: Allocator> Filling<'_, T, A> {
    #[inline(always)]
    fn push(&mut self, item: T) {
        #[cold]
        #[inline(never)]
        fn grow<T, A: Allocator>(items: &mut Vec<T, A>) -> (*mut T, usize) {
            items.reserve(1);
            (items.as_mut_ptr(), items.capacity())
        }

        // SAFETY: `len` values are initialised, and there is room for one more when it is written.
        unsafe {
            if self.len == self.capacity {
                self.items.set_len(self.len);
                (self.start, self.capacity) = grow(self.items);
            }
            self.start.add(self.len).write(item);
        }
        self.len += 1;
    }
}

impl<T, A: Allocator> Drop for Filling<'_, T, A> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: so many values are initialised.
        unsafe { self.items.set_len(self.len) }
    }
}
