//! Categories and their names.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::internal;
use larder_sys::lock::Lock;

const BUILT_IN: [&str; 2] = ["(none)", "(overflow)"];
pub(super) const CATEGORIES: usize = BUILT_IN.len() + Category::LIMIT;

/// The names live in the tracker's heap, so they outlast a library that gave them.
static NAMES: [OnceLock<&str>; Category::LIMIT] = [const { OnceLock::new() }; Category::LIMIT];
static REGISTERED: AtomicUsize = AtomicUsize::new(BUILT_IN.len());
pub(super) static REGISTERING: Lock<()> = Lock::new(());

/// An index into the names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Category(u8);

impl Category {
    pub const NONE: Self = Self(0);
    pub const OVERFLOW: Self = Self(1);
    pub const LIMIT: usize = 250;
    pub const MAX_NAME_LEN: usize = 256;

    pub fn named(name: &str) -> Self {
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
        match self.index().checked_sub(BUILT_IN.len()) {
            None => BUILT_IN[self.index()],
            Some(index) => NAMES[index].get().copied().unwrap_or_default(),
        }
    }

    #[inline]
    pub fn all() -> impl ExactSizeIterator<Item = Self> + Clone {
        let count = REGISTERED.load(Acquire) as u8;
        (0..count.min(CATEGORIES as u8)).map(Self)
    }

    #[inline(always)]
    pub fn from_index(index: u8) -> Option<Self> {
        (usize::from(index) < CATEGORIES).then_some(Self(index))
    }

    /// What its blocks are tagged with. Zero is for blocks that are not tracked.
    #[inline(always)]
    pub(crate) fn tag(self) -> u8 {
        self.0 + 1
    }

    #[inline(always)]
    pub(crate) fn from_tag(tag: u8) -> Option<Self> {
        Self::from_index(tag.wrapping_sub(1))
    }

    #[inline(always)]
    pub fn index(self) -> usize {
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
