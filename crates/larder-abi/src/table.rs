//! The interface between a host and its guests.
//!
//! All of it is ABI: nothing changes, and a new entry goes at the end and raises the minor version.

use std::ffi::c_void;
use std::ptr::NonNull;

use crate::AbiVersion;
use crate::wire::{self, MaybeSize, Plain, Sink, Text};
use larder_heap::{HeapError, HeapErrorKind, HeapStats, HugePages};

pub type Block = Option<NonNull<u8>>;

/// The function for a block of the system's, where the caller's C library may not be the host's.
pub type SystemFree = Option<unsafe extern "C" fn(*mut c_void)>;

/// What a `delete` that was told no size passes.
pub const UNKNOWN_SIZE: usize = usize::MAX;

/// The heap's entries have the contracts of `larder::Heap`'s methods. Where there is a place
/// for a refusal, it is filled in on failure.
#[repr(C)]
pub struct Table {
    pub(crate) version: AbiVersion,
    /// The tracker's own table, if the host has a tracker.
    pub(crate) tracker: Option<NonNull<c_void>>,

    pub allocate: unsafe extern "C" fn(usize, usize, bool, Option<&mut Refusal>) -> Block,
    pub reallocate: unsafe extern "C" fn(NonNull<u8>, usize, usize, &mut Refusal) -> Block,
    pub free: unsafe extern "C" fn(NonNull<u8>),
    pub usable_size: unsafe extern "C" fn(NonNull<u8>) -> usize,
    pub contains: extern "C" fn(*const u8) -> bool,
    pub warm_thread: extern "C" fn(&mut Refusal) -> bool,
    pub is_thread_warm: extern "C" fn() -> bool,
    pub trim: extern "C" fn() -> usize,
    pub reserve: extern "C" fn(usize, &mut Refusal) -> bool,
    pub set_limit: extern "C" fn(MaybeSize),
    pub set_huge_pages: extern "C" fn(u32),
    pub stats: extern "C" fn(Sink<'_, Plain<HeapStats>>),
    /// The broken invariant, or nothing.
    pub check: extern "C" fn() -> Text<'static>,

    pub(crate) attach: extern "C" fn(usize, Receive) -> Guest,
    pub(crate) detach: extern "C" fn(Guest),
    /// Makes a guest, or nobody, the one that is told of an event that has one handler.
    pub(crate) listen: extern "C" fn(Event, Guest),
    /// Has every guest told when this thread ends. False if it is ending already.
    pub(crate) watch_thread: extern "C" fn() -> bool,
    /// Has a block, which starts with a `BlockLink`, freed if the guest is unloaded while it is registered.
    pub(crate) register_block: unsafe extern "C" fn(Guest, NonNull<BlockLink>),
    pub(crate) unregister_block: unsafe extern "C" fn(Guest, NonNull<BlockLink>),
    pub(crate) unique_number: extern "C" fn() -> u64,
    pub(crate) share: extern "C" fn(u32, NonNull<()>) -> NonNull<()>,

    // Since 1.1.
    /// With the budget in nanoseconds.
    pub use_idle_time: extern "C" fn(u64) -> bool,
    pub allow_background_thread: extern "C" fn(bool),
    /// `free`, with the size that the caller believes the block to have.
    pub(crate) free_sized: unsafe extern "C" fn(NonNull<u8>, usize),
    /// The same for C++'s `delete`, which takes a block of the system's at every level.
    pub(crate) delete: unsafe extern "C" fn(NonNull<u8>, usize, SystemFree),
    /// Counts a block of a sanitizer's, of this size, until the sanitizer frees it.
    pub adopt: extern "C" fn(NonNull<u8>, usize, &mut Refusal) -> bool,
    /// From now on counts every block of a sanitizer's, if there is one.
    pub adopt_every_block: extern "C" fn(),
}

// SAFETY: it is never written, and neither is the table that it points to.
unsafe impl Sync for Table {}

/// A guest's number, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Guest(pub(crate) u32);

impl Guest {
    pub(crate) const NOBODY: Self = Self(0);
    /// The host, which has events too but need not attach.
    pub(crate) const HOST: Self = Self(u32::MAX);
}

/// What a host tells its guests. A guest ignores those that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Event(pub(crate) u32);

#[cfg_attr(not(feature = "tracking"), allow(dead_code))]
impl Event {
    /// With a [`Refusal`]; answers whether to retry.
    pub(crate) const LOW_MEMORY: Self = Self(0);
    /// With the tracker's description; these two answer whether they had a handler.
    pub(crate) const OVER_BUDGET: Self = Self(1);
    pub(crate) const FAULT: Self = Self(2);
    pub(crate) const FRAME_ENDS: Self = Self(3);
    pub(crate) const THREAD_ENDS: Self = Self(4);
    /// The thread, which had asked to hear of it, is about to change its category.
    pub(crate) const SCOPE_CHANGES: Self = Self(5);
}

pub(crate) type Receive = unsafe extern "C" fn(Event, *const c_void) -> bool;

/// Links a block into the host's list of what one guest holds.
#[repr(C, align(16))]
pub struct BlockLink {
    pub(crate) next: *mut BlockLink,
    pub(crate) previous: *mut BlockLink,
}

pub const HUGE_PAGES: [HugePages; 2] = [HugePages::Auto, HugePages::Never];

const ERROR_KINDS: [HeapErrorKind; 5] = [
    HeapErrorKind::OutOfMemory,
    HeapErrorKind::TooLarge,
    HeapErrorKind::BadAlignment,
    HeapErrorKind::LimitReached,
    HeapErrorKind::InvalidBlock,
];

/// A [`HeapError`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Refusal {
    kind: u32,
    size: usize,
    align: usize,
    available: MaybeSize,
}

impl Refusal {
    /// Makes a call that fills in a refusal if it fails.
    #[inline(always)]
    pub fn catch<T>(call: impl FnOnce(&mut Self) -> Option<T>) -> Result<T, HeapError> {
        let mut refusal = Self {
            kind: 0,
            size: 0,
            align: 0,
            available: MaybeSize::new(None),
        };
        call(&mut refusal).ok_or_else(|| refusal.into())
    }
}

impl From<HeapError> for Refusal {
    fn from(error: HeapError) -> Self {
        Self {
            kind: wire::number(&ERROR_KINDS, error.kind()),
            size: error.size(),
            align: error.align(),
            available: MaybeSize::new(error.available()),
        }
    }
}

impl From<Refusal> for HeapError {
    fn from(refusal: Refusal) -> Self {
        let kind = wire::numbered(&ERROR_KINDS, refusal.kind).unwrap_or(HeapErrorKind::OutOfMemory);
        Self::new(kind, refusal.size, refusal.align, refusal.available.get())
    }
}
