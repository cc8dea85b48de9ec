//! Categories and their names.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicUsize};

use super::{internal, remote};
use larder_sys::lock::Lock;

const BUILT_IN: [&str; 2] = ["(none)", "(overflow)"];
pub(super) const CATEGORIES: usize = BUILT_IN.len() + Category::LIMIT;

/// The names live in the tracker's heap, so they outlast a library that gave them.
static NAMES: [OnceLock<&str>; Category::LIMIT] = [const { OnceLock::new() }; Category::LIMIT];
static REGISTERED: AtomicUsize = AtomicUsize::new(BUILT_IN.len());
pub(super) static REGISTERING: Lock<()> = Lock::new(());

/// A name that allocations are attributed to. A block stays with the category that allocated it,
/// whoever resizes or frees it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Category(u8);

impl Category {
    /// What is allocated outside any scope.
    pub const NONE: Self = Self(0);
    /// Stands for every name past [`Self::LIMIT`] or longer than [`Self::MAX_NAME_LEN`].
    pub const OVERFLOW: Self = Self(1);
    /// How many names can be registered.
    pub const LIMIT: usize = 250;
    /// The longest name, in bytes.
    pub const MAX_NAME_LEN: usize = 256;

    /// The category of this name, which is registered if it is new.
    pub fn named(name: &str) -> Self {
        if let Some(host) = remote::host() {
            return host.category_named(name);
        }
        let find = || Self::all().find(|category| category.name() == name);
        find().unwrap_or_else(|| {
            let _registering = REGISTERING.lock();
            find()
                .or_else(|| Self::register(name))
                .unwrap_or(Self::OVERFLOW)
        })
    }

    fn register(name: &str) -> Option<Self> {
        let index = REGISTERED.load(Relaxed);
        let slot = NAMES
            .get(index - BUILT_IN.len())
            .filter(|_| name.len() <= Self::MAX_NAME_LEN)?;
        slot.set(internal::keep(name)?).ok()?;
        REGISTERED.store(index + 1, Release);
        Some(Self(index as u8))
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        if let Some(host) = remote::host() {
            return host.category_name(self);
        }
        match self.index().checked_sub(BUILT_IN.len()) {
            None => BUILT_IN[self.index()],
            Some(index) => NAMES[index].get().copied().unwrap_or_default(),
        }
    }

    #[inline]
    pub(super) fn all() -> impl ExactSizeIterator<Item = Self> + Clone {
        let count =
            remote::host().map_or(REGISTERED.load(Acquire) as u8, |host| host.category_count());
        (0..count.min(CATEGORIES as u8)).map(Self)
    }

    #[inline(always)]
    pub(super) fn from_index(index: u8) -> Option<Self> {
        (usize::from(index) < CATEGORIES).then_some(Self(index))
    }

    #[inline(always)]
    pub(super) fn index(self) -> usize {
        let index = usize::from(self.0);
        // SAFETY: every constructor keeps the number below `CATEGORIES`.
        unsafe { std::hint::assert_unchecked(index < CATEGORIES) };
        index
    }
}

impl fmt::Debug for Category {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Category").field(&self.name()).finish()
    }
}

/// Every category, in the order of registration, after the two built-in ones.
pub fn categories() -> Vec<Category> {
    Category::all().collect()
}

/// What [`scope!`](crate::scope) keeps at each place where it stands. Not public interface.
pub struct LazyCategory {
    name: &'static str,
    index: AtomicU8,
}

impl LazyCategory {
    #[doc(hidden)]
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            index: AtomicU8::new(u8::MAX),
        }
    }

    #[inline]
    #[doc(hidden)]
    pub fn get(&self) -> Category {
        Category::from_index(self.index.load(Acquire)).unwrap_or_else(|| self.register())
    }

    #[cold]
    fn register(&self) -> Category {
        let category = Category::named(self.name);
        self.index.store(category.0, Release);
        category
    }
}
