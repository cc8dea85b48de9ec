//! The slots of one slice of the heap.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

pub(super) const SLICE_SHIFT: u32 = 14;
/// Blocks are aligned to at least `1 << LEAST_SHIFT`.
pub(super) const LEAST_SHIFT: u32 = 3;

/// What a slot holds. The low 16 bits of the first word are the slot's own.
pub(crate) type Words = [u64; 4];

/// The state of a slot that has never held a block.
const VACANT: u8 = 0;
/// The state of a slot that only remembers a block. All higher states, up to 31, keep it in use.
pub(crate) const GONE: u8 = 1;

const STATE_BITS: u32 = 5;
const STATE_MASK: u64 = (1 << STATE_BITS) - 1;
const KEY_MASK: u64 = 0xffff & !STATE_MASK;

/// What is known of one block: its offset in the slice, a state, and [`Words`].
#[repr(align(32))]
pub(crate) struct Slot(pub(super) [AtomicU64; 4]);

#[inline(always)]
fn key(address: usize) -> u64 {
    ((address % (1 << SLICE_SHIFT)) as u64) >> LEAST_SHIFT << STATE_BITS
}

impl Slot {
    /// The block's state, if the slot is about the one at `address`.
    #[inline(always)]
    pub(crate) fn state_of(&self, address: usize) -> Option<u8> {
        let word = self.0[0].load(Acquire);
        let state = (word & STATE_MASK) as u8;
        (word & KEY_MASK == key(address) && state != VACANT).then_some(state)
    }

    /// The block's offset in the slice, if the slot is in use.
    #[inline(always)]
    pub(crate) fn offset_in_use(&self) -> Option<usize> {
        let word = self.0[0].load(Acquire);
        let offset = (word & KEY_MASK) >> STATE_BITS << LEAST_SHIFT;
        (word & STATE_MASK > GONE.into()).then_some(offset as usize)
    }

    /// The same, if the slot only remembers a block.
    #[cfg(feature = "capture")]
    #[inline(always)]
    pub(crate) fn offset_if_gone(&self) -> Option<usize> {
        let word = self.0[0].load(Acquire);
        let offset = (word & KEY_MASK) >> STATE_BITS << LEAST_SHIFT;
        (word & STATE_MASK == u64::from(GONE)).then_some(offset as usize)
    }

    #[inline(always)]
    pub(crate) fn read(&self) -> Words {
        [0, 1, 2, 3].map(|index| self.0[index].load(Relaxed))
    }

    /// The caller owns the block, and with it the slot.
    #[inline(always)]
    pub(crate) fn write(&self, address: usize, state: u8, words: Words) {
        (1..4).for_each(|index| self.0[index].store(words[index], Relaxed));
        self.0[0].store(words[0] | key(address) | u64::from(state), Release);
    }

    /// Changes the state of the block at `address`, and returns what the slot held. Of two threads
    /// that try this at once, one fails.
    #[inline(always)]
    pub(crate) fn change(&self, address: usize, from: u8, to: u8) -> Option<Words> {
        let word = self.0[0].load(Acquire);
        if word & (KEY_MASK | STATE_MASK) != key(address) | u64::from(from) {
            return None;
        }
        // Once it is gone, another block may take the slot.
        let [_, second, third, fourth] = self.read();
        let new = word & !STATE_MASK | u64::from(to);
        (self.0[0].compare_exchange(word, new, AcqRel, Relaxed)).ok()?;
        Some([word, second, third, fourth])
    }

    /// Takes the slot for the block at `address`, unless it is in use.
    pub(super) fn reserve(&self, address: usize) -> bool {
        let word = self.0[0].load(Relaxed);
        let reserved = key(address) | STATE_MASK;
        word & STATE_MASK <= GONE.into()
            && (self.0[0].compare_exchange(word, reserved, Acquire, Relaxed)).is_ok()
    }
}

/// A pointer to a slot for each `1 << shift` bytes of a slice, with the shift in its low bits.
#[derive(Clone, Copy)]
pub(super) struct Array(NonNull<u8>);

const ALIGN: usize = 64;

impl Array {
    /// The thread is inside the tracker.
    pub(super) fn new(shift: u32) -> Option<Self> {
        // SAFETY: an array has at least one slot.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(Self::layout(shift)?) })?;
        Some(Self(start.map_addr(|address| address | shift as usize)))
    }

    fn layout(shift: u32) -> Option<Layout> {
        Layout::from_size_align(size_of::<Slot>() << (SLICE_SHIFT - shift), ALIGN).ok()
    }

    /// # Safety
    ///
    /// Nothing refers to the array any more.
    pub(super) unsafe fn free(self) {
        if let Some(layout) = Self::layout(self.shift()) {
            // SAFETY: it came from `new`, with this layout.
            unsafe { alloc::dealloc(self.start().cast(), layout) };
        }
    }

    #[inline(always)]
    pub(super) fn from_word(word: *mut u8) -> Option<Self> {
        NonNull::new(word).map(Self)
    }

    pub(super) fn word(self) -> *mut u8 {
        self.0.as_ptr()
    }

    #[inline(always)]
    pub(super) fn shift(self) -> u32 {
        (self.0.addr().get() % ALIGN) as u32
    }

    #[inline(always)]
    pub(super) fn slot_count(self) -> usize {
        1 << (SLICE_SHIFT - self.shift())
    }

    #[inline(always)]
    fn start(self) -> *mut Slot {
        self.word()
            .map_addr(|address| address & !(ALIGN - 1))
            .cast()
    }

    #[inline(always)]
    pub(super) fn slot(self, address: usize) -> *const Slot {
        (self.start()).wrapping_add((address % (1 << SLICE_SHIFT)) >> self.shift())
    }

    /// # Safety
    ///
    /// The array is not freed during `'a`.
    #[inline(always)]
    pub(super) unsafe fn slots<'a>(self) -> &'a [Slot] {
        // SAFETY: it has this many, and zeros are a valid slot.
        unsafe { std::slice::from_raw_parts(self.start(), self.slot_count()) }
    }
}
