//! Wide tags: those that do not fit in a block's byte.
//!
//! That byte then says [`WIDE`], and two more bytes hold the tag. They lie in the next denser band,
//! which the block's page does not use. The smallest blocks have no such band, so a segment gets a
//! mapping for theirs when it first needs one.
//!
//! A thread has a row only for the wide tags that it has used, and at most [`OPEN_ROWS`] of those are
//! *open*, so that they can count. Whoever looks for changes or closes gates visits only these.

use std::alloc::Layout;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU16};

use larder_sys::Os;

use super::central::Central;
use super::class::Class;
use super::huge;
use super::local::{Local, ThreadHeap};
use super::rows::{Route, Row};
use super::segment::{Kind, SEGMENT, SLICE, Segment, TAG_SHIFTS};
use super::table::Table;
use super::tags::{self, FIRST_WIDE, WIDE};

pub const OPEN_ROWS: usize = 1 << u8::BITS;
const CHUNK: usize = 256;

const SMALLEST_SHIFT: u8 = *TAG_SHIFTS.start() as u8;
const LARGE_SHIFT: u8 = *TAG_SHIFTS.end() as u8;
/// So many bytes of the smallest blocks have one byte of wide tags.
const BYTES_PER_TAG_BYTE: usize = (1 << SMALLEST_SHIFT) / size_of::<u16>();
const MAPPING_LEN: usize = SEGMENT / BYTES_PER_TAG_BYTE;

/// The place of a block's wide tag, unless its segment lacks the mapping.
///
/// # Safety
///
/// As for [`tags::in_band`].
#[inline]
unsafe fn place<'a>(block: NonNull<u8>, shift: u8) -> Option<&'a AtomicU16> {
    // SAFETY: passed on to the caller. The denser band has two bytes for each byte of this one.
    unsafe {
        if shift > SMALLEST_SHIFT {
            let byte = ptr::from_ref(tags::in_band(block, shift - 1)).addr();
            return Some(&*block.as_ptr().with_addr(byte & !1).cast());
        }
        let mapping = NonNull::new(Segment::containing(block).wide_tags().load(Acquire))?;
        Some((mapping.add((block.addr().get() % SEGMENT) >> shift)).as_ref())
    }
}

/// # Safety
///
/// As for [`tags::of`].
unsafe fn place_of<'a>(block: NonNull<u8>) -> Option<&'a AtomicU16> {
    // SAFETY: passed on to the caller.
    unsafe {
        match Kind::of(block) {
            Kind::Classed(class) => place(block, class.tag_shift()),
            Kind::Large => place(block, LARGE_SHIFT),
            Kind::Huge => Some(huge::wide_tag(block)),
        }
    }
}

/// The tag of a block whose byte says [`WIDE`].
///
/// # Safety
///
/// As for [`tags::of`].
pub(crate) unsafe fn read(block: NonNull<u8>) -> u16 {
    // SAFETY: passed on to the caller.
    unsafe { place_of(block) }.map_or(0, |place| place.load(Relaxed))
}

/// Whether a block bears this wide tag.
///
/// # Safety
///
/// As for [`tags::of`].
#[cold]
#[inline(never)]
pub(crate) unsafe fn bears(block: NonNull<u8>, tag: u16) -> bool {
    // SAFETY: passed on to the caller.
    tag >= FIRST_WIDE && unsafe { tags::read(block) } == tag
}

/// As with a byte, the right tag is not written again.
fn store(byte: &AtomicU8, place: &AtomicU16, tag: u16) {
    if cfg!(not(target_os = "linux")) || place.load(Relaxed) != tag {
        place.store(tag, Relaxed);
    }
    tags::set(byte, WIDE);
}

impl<O: Os> Central<O> {
    /// Gives a block a wide tag, and says whether there was memory for that.
    ///
    /// # Safety
    ///
    /// Tags are enabled, and the block is the caller's.
    pub unsafe fn set_wide_tag(&self, block: NonNull<u8>, tag: u16) -> bool {
        // SAFETY: passed on to the caller. Only a block in a segment can lack a place.
        unsafe {
            let mapped = || {
                self.map_wide_tags(Segment::containing(block));
                place_of(block)
            };
            let place = place_of(block).or_else(mapped);
            (place.inspect(|place| store(tags::of(block), place, tag))).is_some()
        }
    }

    #[cold]
    fn map_wide_tags(&self, segment: Segment) {
        let Some(start) = self.os.reserve(MAPPING_LEN, self.os.page_size(), 0) else {
            return;
        };
        let (word, new) = (segment.wide_tags(), start.as_ptr().cast());
        // SAFETY: the range is one new reservation, which nobody knows of unless it has been listed.
        unsafe {
            self.os.avoid_huge_pages(start, MAPPING_LEN);
            if !self.os.commit(start, MAPPING_LEN)
                || (word.compare_exchange(ptr::null_mut(), new, AcqRel, Relaxed)).is_err()
            {
                self.os.release(start, MAPPING_LEN);
            }
        }
    }

    /// Drops the OS pages of the segment's mapping that stand only for slices in `held`.
    pub(crate) fn discard_wide_tags(&self, segment: Segment, held: &Range<usize>) {
        let (page, per_slice) = (self.os.page_size(), SLICE / BYTES_PER_TAG_BYTE);
        let bytes =
            (held.start * per_slice).next_multiple_of(page)..held.end * per_slice / page * page;
        if let Some(mapping) = NonNull::new(segment.wide_tags().load(Acquire))
            && !bytes.is_empty()
        {
            // SAFETY: these are whole OS pages of tags, of which no block has any.
            unsafe { (self.os).discard(mapping.cast::<u8>().add(bytes.start), bytes.len()) };
        }
    }

    /// # Safety
    ///
    /// The segment holds no block, and is about to be unmapped.
    pub(crate) unsafe fn unmap_wide_tags(&self, segment: Segment) {
        if let Some(mapping) = NonNull::new(segment.wide_tags().load(Acquire)) {
            // SAFETY: it is one whole reservation, which no block needs.
            unsafe { self.os.release(mapping.cast(), MAPPING_LEN) };
        }
    }
}

/// One thread's rows for wide tags. All zeros is none.
pub(crate) struct WideRows {
    chunks: [AtomicPtr<[AtomicPtr<Row>; CHUNK]>; (1 << u16::BITS) / CHUNK],
    /// The tags of the open rows, or zeros. The next to open takes the place of the oldest.
    open: [AtomicU16; OPEN_ROWS],
    oldest: AtomicU8,
}

#[inline]
fn follow<T>(link: &AtomicPtr<T>) -> Option<&'static T> {
    // SAFETY: what these links lead to lives for good.
    unsafe { link.load(Acquire).as_ref() }
}

/// # Safety
///
/// All zeros is a `T`, and `allocate` gives a block that lives for good.
unsafe fn follow_or_add<T>(
    link: &AtomicPtr<T>,
    allocate: &impl Fn(Layout) -> Option<NonNull<u8>>,
) -> Option<&'static T> {
    follow(link).or_else(|| {
        let new = allocate(Layout::new::<T>())?.cast::<T>();
        // SAFETY: the block is new.
        unsafe { new.write_bytes(0, 1) };
        // A signal handler may have added one meanwhile.
        _ = link.compare_exchange(ptr::null_mut(), new.as_ptr(), Release, Relaxed);
        follow(link)
    })
}

impl ThreadHeap {
    pub(crate) fn wide_row(&self, tag: u16) -> Option<&'static Row> {
        let chunk = follow(&follow(&self.wide_rows)?.chunks[usize::from(tag) / CHUNK])?;
        follow(&chunk[usize::from(tag) % CHUNK])
    }

    /// Any thread may ask this.
    pub(crate) fn open_rows(&self) -> impl Iterator<Item = (u16, &'static Row)> {
        let places = follow(&self.wide_rows).into_iter().flat_map(|it| &it.open);
        let tags = places
            .map(|it| it.load(Acquire))
            .take_while(|&tag| tag != 0);
        tags.filter_map(|tag| Some((tag, self.wide_row(tag)?)))
    }
}

impl Local {
    /// Whether the thread may count under this tag.
    #[inline(always)]
    pub fn is_open(self, tag: u16) -> bool {
        tag < FIRST_WIDE || self.row(tag).is_open.get()
    }

    /// Makes sure that the thread has a row for a tag, and says whether there was memory for it.
    ///
    /// # Safety
    ///
    /// `allocate` gives a block of the layout, which lives for good.
    pub unsafe fn add_row(
        self,
        tag: u16,
        allocate: impl Fn(Layout) -> Option<NonNull<u8>>,
    ) -> bool {
        // SAFETY: all three start as zeros.
        let add = || unsafe {
            let rows = follow_or_add(&self.heap().wide_rows, &allocate)?;
            let chunk = follow_or_add(&rows.chunks[usize::from(tag) / CHUNK], &allocate)?;
            follow_or_add(&chunk[usize::from(tag) % CHUNK], &allocate)
        };
        tag < FIRST_WIDE || add().is_some()
    }

    /// Opens a row that has been added. If another must make way, `closed` hears of its tag while it
    /// is still listed, but can no longer count.
    pub fn open_row(self, tag: u16, closed: impl FnOnce(u16)) {
        let heap = self.heap();
        let (Some(rows), Some(row)) = (follow(&heap.wide_rows), heap.wide_row(tag)) else {
            return;
        };
        let place = &rows.open[usize::from(rows.oldest.fetch_add(1, Relaxed))];
        if let Some(oldest) = heap.wide_row(place.load(Relaxed)) {
            oldest.is_open.set(false);
            oldest.close();
            closed(place.load(Relaxed));
        }
        place.store(tag, Release);
        row.is_open.set(true);
    }

    /// What [`Self::pop_shared`] is to the other tags.
    #[inline(never)]
    pub(crate) fn pop_wide(self, class: Class) -> Option<NonNull<u8>> {
        let (cache, tag) = (self.cache(), self.tag());
        let Route { counter, table } = self.heap().wide_row(tag)?.route.get()?;
        let bin = cache.base.bin(class);
        let first = bin.first().filter(|_| !has_bin(table, class))?;
        let admitted = counter.allocated.announce(class.step())?;
        // SAFETY: a thread that reclaims the bins first closes that gate, and waits for this count.
        // The heap counts only once tags are enabled.
        unsafe {
            let is_counting = cache.is_counting.load(Relaxed);
            let Some(Some(place)) = is_counting.then(|| place(first.cast(), bin.tag_shift)) else {
                counter.allocated.settle();
                return None;
            };
            let block = bin.remove(first);
            admitted.count();
            store(tags::in_band(block, bin.tag_shift), place, tag);
            Some(block)
        }
    }

    /// Frees a block that has a wide tag.
    ///
    /// # Safety
    ///
    /// The heap is counting, and `block` is a live block of `class`. It is given up on success.
    #[inline(never)]
    pub(crate) unsafe fn push_wide(self, class: Class, block: NonNull<u8>) -> bool {
        // SAFETY: passed on to the caller.
        unsafe {
            let place = (tags::of_classed(block, class).load(Relaxed) == WIDE)
                .then(|| place(block, class.tag_shift()));
            let row = (place.flatten()).and_then(|it| self.heap().wide_row(it.load(Relaxed)));
            (row.and_then(|row| row.route.get())).is_some_and(|it| self.push_by(it, class, block))
        }
    }
}

fn has_bin(table: &Table, class: Class) -> bool {
    table.tag != 0 && table.limit(class) > 0
}
