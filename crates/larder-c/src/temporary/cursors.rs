//! The structs that `larder/inline.h` reads and writes. They are part of the ABI.

use std::alloc::Layout;
use std::cell::Cell;
use std::sync::atomic::AtomicUsize;

/// The ABI in which they last changed. Any copy from that one on can serve the inline code.
pub(super) const LAYOUT_VERSION: u32 = 0x0001_0000;

/// Private to `larder/inline.h`: the addresses between `limit` and `top`, both left out, are free.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct larder_cursor {
    pub top: usize,
    pub limit: usize,
}

/// The top of an arena that is in no block. The inline code counts on no top being lower, and the
/// heap has no block there.
pub(super) const NOWHERE: usize = 1 << 16;

impl Default for larder_cursor {
    fn default() -> Self {
        let (top, limit) = (NOWHERE, NOWHERE);
        Self { top, limit }
    }
}

/// Private to `larder/inline.h`: where a thread's arenas stand. Fields that are written together lie
/// apart, or compilers would join them into slower vector stores.
#[repr(C)]
pub struct larder_cursors {
    pub scratch: larder_cursor,
    /// The mark that can be released without the library. Never 0.
    pub innermost: u64,
    pub frame: larder_cursor,
    /// The newest mark, or 0 if only the library may open marks.
    pub last_id: u64,
}

/// A position in a thread's scratch arena. Do not change its fields.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct larder_scratch_mark_t {
    /// 0 if the mark could not be opened.
    pub id: u64,
    pub outer: u64,
    pub top: usize,
}

/// Stands for a mark where there is none.
pub(super) const NO_MARK: u64 = 1;
/// With this bit, `innermost` equals no mark's `id`, so that the release comes to the library.
pub(super) const NOT_INLINE: u64 = 1 << 63;
/// With this limit, every allocation comes to the library.
pub(super) const CLOSED: usize = usize::MAX;

/// Where a request would lie between two addresses, at the top. The size is not zero.
pub(super) fn place(layout: Layout, limit: usize, top: usize) -> Option<usize> {
    let address = top.checked_sub(layout.size())? & !(layout.align() - 1);
    (address >= limit).then_some(address)
}

/// A [`larder_cursor`] whose thread may close it while another resets it.
#[repr(C)]
pub(super) struct FrameCursor {
    pub(super) top: Cell<usize>,
    pub(super) limit: AtomicUsize,
}

impl Default for FrameCursor {
    fn default() -> Self {
        let (top, limit) = (NOWHERE.into(), NOWHERE.into());
        Self { top, limit }
    }
}

/// [`larder_cursors`] as the library sees it: C changes it between calls, and within callbacks.
#[repr(C)]
#[derive(Default)]
pub(super) struct Cursors {
    pub(super) scratch: Cell<larder_cursor>,
    pub(super) innermost: Cell<u64>,
    pub(super) frame: FrameCursor,
    pub(super) last_id: Cell<u64>,
}

impl Cursors {
    /// Exchanges all that belongs to scratch.
    pub(super) fn swap_scratch(&self, other: &Self) {
        self.scratch.swap(&other.scratch);
        self.innermost.swap(&other.innermost);
        self.last_id.swap(&other.last_id);
    }
}

const _: () = assert!(size_of::<Cursors>() == size_of::<larder_cursors>());
