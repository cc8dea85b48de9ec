//! Categories: their names, how they nest, and what all threads share of each.

use std::ffi::CStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicUsize};
use std::{fmt, iter};

use super::gauge::Gauge;
use super::{budget, census, charge, internal};
use larder_sys::lock::Lock;

/// Like the other names, they end in a zero for C.
const BUILT_IN: [&CStr; 2] = [c"(none)", c"(overflow)"];
pub(super) const CATEGORIES: usize = BUILT_IN.len() + Category::LIMIT;
const SEPARATOR: char = '/';

/// Entries are added this many at a time, in the tracker's heap.
const CHUNK: usize = 64;
const BUCKETS: usize = 4096;

static FIRST_CHUNK: [Entry; CHUNK] = [const { Entry::new() }; CHUNK];
static LATER_CHUNKS: [OnceLock<&[Entry]>; CATEGORIES / CHUNK] = [const { OnceLock::new() }; _];
/// By the hash of a name, the newest category with that hash.
static BY_NAME: [Link; BUCKETS] = [const { Link::new() }; BUCKETS];
static REGISTERED: AtomicUsize = AtomicUsize::new(BUILT_IN.len());
pub(super) static REGISTERING: Lock<()> = Lock::new(());

/// A category's tag, or zero for none.
struct Link(AtomicU16);

impl Link {
    const fn new() -> Self {
        Self(AtomicU16::new(0))
    }

    #[inline(always)]
    fn get(&self) -> Option<Category> {
        Some(Category(self.0.load(Acquire))).filter(|it| it.0 != 0)
    }

    fn set(&self, category: Option<Category>) {
        self.0.store(category.map_or(0, Category::tag), Release);
    }
}

pub(super) struct Entry {
    /// It covers the nested categories, and charges.
    pub(super) gauge: Gauge,
    /// It lives in the tracker's heap, so it outlasts a library that gave it.
    name: OnceLock<&'static str>,
    parent: Link,
    newest_child: Link,
    older_sibling: Link,
    older_in_bucket: Link,
    claims_resized: AtomicBool,
    pub(super) budget: budget::State,
    pub(super) charges: charge::State,
    pub(super) at_mark: census::State,
}

impl Entry {
    const fn new() -> Self {
        Self {
            gauge: Gauge::new(),
            name: OnceLock::new(),
            parent: Link::new(),
            newest_child: Link::new(),
            older_sibling: Link::new(),
            older_in_bucket: Link::new(),
            claims_resized: AtomicBool::new(false),
            budget: budget::State::new(),
            charges: charge::State::new(),
            at_mark: census::State::new(),
        }
    }
}

/// It holds the tag of its blocks, which is its index plus one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Category(u16);

fn bucket(name: &str) -> &'static Link {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(name);
    &BY_NAME[hash as usize % BUCKETS]
}

impl Category {
    pub const NONE: Self = Self(1);
    pub const OVERFLOW: Self = Self(2);
    pub const LIMIT: usize = 65_000;
    pub const MAX_NAME_LEN: usize = 256;

    pub fn named(name: &str) -> Self {
        if name.len() > Self::MAX_NAME_LEN {
            return Self::OVERFLOW;
        }
        let known = Self::find(name).or_else(|| {
            let _registering = REGISTERING.lock();
            let borders = name.match_indices(SEPARATOR).map(|(at, _)| at);
            let mut ends = borders.filter(|&at| at > 0).chain([name.len()]);
            ends.try_fold(None, |parent, end| {
                let level = &name[..end];
                (Self::find(level).or_else(|| Self::register(level, parent))).map(Some)
            })?
        });
        known.unwrap_or(Self::OVERFLOW)
    }

    fn find(name: &str) -> Option<Self> {
        let older = |it: &Self| it.entry().older_in_bucket.get();
        let mut candidates =
            iter::successors(bucket(name).get(), older).chain([Self::NONE, Self::OVERFLOW]);
        candidates.find(|it| it.name() == name)
    }

    fn register(name: &str, parent: Option<Self>) -> Option<Self> {
        let index = REGISTERED.load(Relaxed);
        let new = Self::from_index(index as u32)?;
        if let Some(chunk) = (index / CHUNK).checked_sub(1).map(|it| &LATER_CHUNKS[it])
            && chunk.get().is_none()
        {
            chunk.set(internal::keep_array(CHUNK, Entry::new)?).ok()?;
        }
        let (entry, bucket) = (new.entry(), bucket(name));
        entry.name.set(internal::keep(name)?).ok()?;
        entry.parent.set(parent);
        entry.older_in_bucket.set(bucket.get());
        let siblings = parent.map(|parent| &parent.entry().newest_child);
        entry.older_sibling.set(siblings.and_then(Link::get));
        REGISTERED.store(index + 1, Release);
        siblings.inspect(|siblings| siblings.set(Some(new)));
        bucket.set(Some(new));
        Some(new)
    }

    /// A number that no name has been given yet may have the overflow's entry.
    #[inline(always)]
    pub(super) fn entry(self) -> &'static Entry {
        let index = self.index();
        match (index / CHUNK).checked_sub(1) {
            None => &FIRST_CHUNK[index],
            Some(chunk) => match LATER_CHUNKS[chunk].get() {
                Some(chunk) => &chunk[index % CHUNK],
                None => &FIRST_CHUNK[Self::OVERFLOW.index()],
            },
        }
    }

    /// Its name, which a zero follows.
    pub fn name(self) -> &'static str {
        let name = match BUILT_IN.get(self.index()) {
            Some(name) => name.to_str().ok(),
            None => self.entry().name.get().copied(),
        };
        name.unwrap_or(&"\0"[..0])
    }

    #[inline(always)]
    pub fn parent(self) -> Option<Self> {
        self.entry().parent.get()
    }

    /// It and those that it lies in, the innermost first.
    #[inline(always)]
    pub(super) fn and_parents(self) -> impl Iterator<Item = Self> {
        iter::successors(Some(self), |it| it.parent())
    }

    pub fn claim_resized_blocks(self) {
        self.entry().claims_resized.store(true, Relaxed);
    }

    /// The category of a block that is allocated under this one, or resized if it had an `owner`.
    #[inline(always)]
    pub(super) fn or_owner(self, owner: Option<Self>) -> Self {
        let claims = |it: Self| it.entry().claims_resized.load(Relaxed);
        (owner.filter(|_| !self.and_parents().any(claims))).unwrap_or(self)
    }

    pub(super) fn has_children(self) -> bool {
        self.entry().newest_child.get().is_some()
    }

    /// It and all that are nested in it.
    pub(super) fn and_nested(self) -> impl Iterator<Item = Self> {
        iter::successors(Some(self), move |last| {
            let mut path = last.and_parents().take_while(|&it| it != self);
            (last.entry().newest_child.get())
                .or_else(|| path.find_map(|it| it.entry().older_sibling.get()))
        })
    }

    /// Each comes after those that it lies in.
    #[inline]
    pub fn all() -> impl ExactSizeIterator<Item = Self> + DoubleEndedIterator + Clone {
        let count = REGISTERED.load(Acquire).min(CATEGORIES) as u16;
        (1..count + 1).map(Self)
    }

    #[inline(always)]
    pub fn from_index(index: u32) -> Option<Self> {
        (index < CATEGORIES as u32).then(|| Self(index as u16 + 1))
    }

    /// What its blocks are tagged with. Zero is for blocks that are not tracked.
    #[inline(always)]
    pub(crate) fn tag(self) -> u16 {
        self.0
    }

    #[inline(always)]
    pub(crate) fn from_tag(tag: u16) -> Option<Self> {
        (1..=CATEGORIES as u16).contains(&tag).then_some(Self(tag))
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        let index = usize::from(self.0).wrapping_sub(1);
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
