//! Categories and their budgets.

use std::fmt;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use larder_abi::wire::{self, MaybeSize, Text};
use larder_abi::{guest, tracker};
use larder_sys::callback::Callback;

use super::Usage;

/// A name that allocations are attributed to. A block stays with the category that allocated it,
/// whoever frees it, and unless another [claims it](Self::claim_resized_blocks), whoever resizes it.
///
/// Categories nest by name: `Render/Textures` lies in `Render`, whose figures and budget include it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Category(pub(super) larder_track::Category);

impl Category {
    /// What is allocated outside any scope.
    pub const NONE: Self = Self(larder_track::Category::NONE);
    /// Stands for every name past [`Self::LIMIT`] or longer than [`Self::MAX_NAME_LEN`].
    pub const OVERFLOW: Self = Self(larder_track::Category::OVERFLOW);
    /// How many names can be registered. Each level of a nested name is one.
    pub const LIMIT: usize = larder_track::Category::LIMIT;
    /// The longest name, in bytes.
    pub const MAX_NAME_LEN: usize = larder_track::Category::MAX_NAME_LEN;

    /// The category of this name, which is registered if it is new, after those that it lies in.
    pub fn named(name: &str) -> Self {
        Self::at((tracker().category_named)(Text::new(name)))
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        (tracker().category_name)(self.number()).get()
    }

    /// The category that it lies in: the one whose name ends before its last `/`.
    pub fn parent(self) -> Option<Self> {
        larder_track::Category::from_index((tracker().category_parent)(self.number())).map(Self)
    }

    /// Its figures, with those of all categories nested in it. The live bytes and their peak include
    /// [charges](super::Charge).
    pub fn stats(self) -> Usage {
        self.usage(true)
    }

    /// Its figures without the nested categories. Only the peak still includes them.
    pub fn own_stats(self) -> Usage {
        self.usage(false)
    }

    fn usage(self, with_nested: bool) -> Usage {
        wire::answer(|sink| (tracker().category_stats)(self.number(), with_nested, sink))
            .unwrap_or_default()
    }

    /// Sets or lifts a budget of live bytes, which covers the nested categories too.
    ///
    /// A crossing is noticed by the time that it amounts to a sixty-fourth of the budget, or
    /// [`PEAK_PRECISION`](super::PEAK_PRECISION) if that is less, for each thread and nested
    /// category; and exactly at each frame mark.
    pub fn set_budget(self, bytes: Option<usize>) {
        (tracker().set_budget)(self.number(), MaybeSize::new(bytes));
    }

    /// Its budget, if it has one.
    pub fn budget(self) -> Option<usize> {
        (tracker().budget)(self.number()).get()
    }

    /// From now on, a block that is resized under this category, or one nested in it, moves there.
    /// That suits a category that stands for some code, and not for some data.
    pub fn claim_resized_blocks(self) {
        (tracker().claim_resized_blocks)(self.number());
    }

    /// Its place in [`categories`], by which the C API names it.
    #[inline]
    pub fn number(self) -> u32 {
        self.0.index() as u32
    }

    /// The registered category of this [number](Self::number).
    #[inline]
    pub fn from_number(number: u32) -> Option<Self> {
        (number < (tracker().category_count)()).then(|| Self::at(number))
    }

    #[inline]
    pub(super) fn at(index: u32) -> Self {
        Self(larder_abi::tracker::category(index))
    }
}

impl fmt::Debug for Category {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Category").field(&self.name()).finish()
    }
}

/// Every category, in the order of registration, after the two built-in ones.
pub fn categories() -> Vec<Category> {
    (0..(tracker().category_count)())
        .map(Category::at)
        .collect()
}

/// What [`scope!`](crate::scope) keeps at each place where it stands. Not public interface.
pub struct LazyCategory {
    name: &'static str,
    index: AtomicU32,
}

impl LazyCategory {
    #[doc(hidden)]
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            index: AtomicU32::new(u32::MAX),
        }
    }

    #[inline]
    #[doc(hidden)]
    pub fn get(&self) -> Category {
        let known = larder_track::Category::from_index(self.index.load(Acquire));
        known.map_or_else(|| self.register(), Category)
    }

    #[cold]
    fn register(&self) -> Category {
        let category = Category::named(self.name);
        self.index.store(category.number(), Release);
        category
    }
}

/// A category's live bytes have risen above its budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OverBudget {
    /// The category.
    pub category: Category,
    /// Its budget.
    pub budget: u64,
    /// Its live bytes.
    pub live_bytes: u64,
}

impl fmt::Display for OverBudget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.category.name();
        larder_track::OverBudget::describe(name, self.live_bytes, self.budget).fmt(f)
    }
}

/// Sets the function that is called when a category rises above its budget: once, until it has been
/// within it again. Without one, a line goes to standard error. The allocation itself succeeds.
///
/// It runs inside an allocation or [`frame`](super::frame), on that thread, so it should only try
/// locks and not wait for them. It may allocate and free, and is not called again for that. A
/// panic is contained.
pub fn set_budget_handler(handler: Option<fn(&OverBudget)>) {
    static HANDLER: Callback<OverBudget, ()> = Callback::new();

    fn relay(event: &larder_track::OverBudget) {
        let event = OverBudget {
            category: Category(event.category),
            budget: event.budget,
            live_bytes: event.live_bytes,
        };
        HANDLER.get().inspect(|handler| handler(&event));
    }

    HANDLER.set(handler);
    guest::OVER_BUDGET.set(handler.and(Some(relay)));
}
