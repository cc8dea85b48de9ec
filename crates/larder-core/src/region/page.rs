//! A pool page: an aligned chunk of the heap, cut into blocks of one size.
//!
//! ```text
//! | block | block | ... | bitmap of the free ones | trailer | the next chunk's header |
//! ↑ aligned to the page size, so a block is aligned to whatever divides its size
//! ```

use core::cell::Cell;
use core::ptr::NonNull;

use super::heap::HEADER;
use crate::checker;

const BITS: usize = usize::BITS as usize;
const RECIPROCAL_BITS: u32 = 20;

pub(super) const MIN_PAGE: usize = 512;
pub(super) const MAX_PAGE: usize = 4096;
/// Block sizes are multiples of this.
pub(super) const STEP: usize = 8;

/// A copy of a page's bitmap.
#[derive(Clone, Copy, Default)]
pub(super) struct Bits([usize; MAX_PAGE / STEP / BITS]);

impl Bits {
    pub(super) fn get(&self, index: usize) -> bool {
        self.0[index / BITS] >> (index % BITS) & 1 != 0
    }

    pub(super) fn set(&mut self, index: usize) {
        self.0[index / BITS] |= 1 << (index % BITS);
    }

    pub(super) fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }
}

pub(super) struct Trailer {
    /// Its neighbours among its class's pages that have a block in their bitmap.
    pub(super) next: Cell<Option<Page>>,
    pub(super) previous: Cell<Option<Page>>,
    /// How many bits are set.
    pub(super) free: Cell<usize>,
}

/// How the pages of one class are cut up.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) page_size: u16,
    pub(super) block_size: u16,
    pub(super) blocks: u16,
    /// Multiplying by this and shifting divides an offset in a page by the block size, exactly.
    reciprocal: u32,
}

impl Shape {
    pub(super) fn new(page_size: usize, block_size: usize) -> Self {
        let room = page_size - HEADER - size_of::<Trailer>();
        let bitmap = (room / block_size).div_ceil(BITS) * size_of::<usize>();
        Self {
            page_size: page_size as u16,
            block_size: block_size as u16,
            blocks: ((room - bitmap) / block_size) as u16,
            reciprocal: (1u32 << RECIPROCAL_BITS).div_ceil(block_size as u32),
        }
    }

    #[inline]
    fn words(self) -> usize {
        usize::from(self.blocks).div_ceil(BITS)
    }

    #[inline]
    fn trailer_offset(self) -> usize {
        usize::from(self.page_size) - HEADER - size_of::<Trailer>()
    }

    /// The index of the block that an address lies in, which may be past the last.
    #[inline]
    pub(super) fn index_of(self, address: usize) -> usize {
        let offset = address as u32 & (u32::from(self.page_size) - 1);
        ((offset * self.reciprocal) >> RECIPROCAL_BITS) as usize
    }
}

/// A page that outlives this value. Methods take the shape that it was made with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Page(NonNull<Trailer>);

impl Page {
    /// # Safety
    ///
    /// The page alone uses the chunk at `start`, which has the page's size and alignment.
    pub(super) unsafe fn create(start: NonNull<u8>, shape: Shape) -> Self {
        let blocks = usize::from(shape.blocks);
        // SAFETY: the shape leaves room for the trailer and the bitmap.
        unsafe {
            let page = Self::around(start, shape);
            let records = page.word(shape.words() - 1).cast::<u8>();
            checker::allow(
                records,
                shape.words() * size_of::<usize>() + size_of::<Trailer>(),
            );
            page.0.write(Trailer {
                next: Cell::new(None),
                previous: Cell::new(None),
                free: Cell::new(blocks),
            });
            for word in 0..shape.words() {
                let bits = usize::MAX >> BITS.saturating_sub(blocks - word * BITS);
                page.word(word).write(bits);
            }
            page
        }
    }

    /// # Safety
    ///
    /// The address lies in a page of this shape.
    #[inline]
    pub(super) unsafe fn around(address: NonNull<u8>, shape: Shape) -> Self {
        let offset = address.addr().get() & (usize::from(shape.page_size) - 1);
        // SAFETY: passed on to the caller.
        Self(unsafe { address.sub(offset).add(shape.trailer_offset()).cast() })
    }

    #[inline]
    pub(super) fn address(self) -> usize {
        self.0.addr().get()
    }

    #[inline]
    pub(super) fn block(self, index: usize, shape: Shape) -> NonNull<u8> {
        debug_assert!(index < shape.blocks.into());
        // SAFETY: both steps stay within the page.
        unsafe {
            let start = self.0.cast::<u8>().sub(shape.trailer_offset());
            start.add(index * usize::from(shape.block_size))
        }
    }

    /// The bitmap grows down from the trailer.
    #[inline]
    fn word(self, word: usize) -> *mut usize {
        self.0.as_ptr().cast::<usize>().wrapping_sub(word + 1)
    }

    pub(super) fn bits(self, shape: Shape) -> Bits {
        let mut bits = Bits::default();
        for (word, copy) in bits.0.iter_mut().enumerate().take(shape.words()) {
            // SAFETY: the bitmap has this many words.
            *copy = unsafe { self.word(word).read() };
        }
        bits
    }

    /// Takes the lowest block out of the bitmap.
    #[inline]
    pub(super) fn take(self, shape: Shape) -> Option<NonNull<u8>> {
        // SAFETY: the bitmap has this many words.
        let index = unsafe {
            let word = (0..shape.words()).find(|&word| self.word(word).read() != 0)?;
            let bits = self.word(word).read();
            self.word(word).write(bits & (bits - 1));
            word * BITS + bits.trailing_zeros() as usize
        };
        self.free.update(|free| free - 1);
        Some(self.block(index, shape))
    }

    /// # Safety
    ///
    /// The block is this page's, and is not in the bitmap.
    #[inline]
    pub(super) unsafe fn put(self, block: NonNull<u8>, shape: Shape) {
        let index = shape.index_of(block.addr().get());
        // SAFETY: passed on to the caller.
        unsafe { *self.word(index / BITS) |= 1 << (index % BITS) };
        self.free.update(|free| free + 1);
    }
}

impl core::ops::Deref for Page {
    type Target = Trailer;

    #[inline]
    fn deref(&self) -> &Trailer {
        // SAFETY: the page is allocated, and its trailer is only ever shared.
        unsafe { self.0.as_ref() }
    }
}
