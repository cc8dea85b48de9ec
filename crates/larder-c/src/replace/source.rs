//! Where a replaced `malloc` gets its memory: the heap, or a region that is made on first use.
//!
//! With a region, the heap keeps the tracker's own blocks and those from the region's making.
//! Under a sanitizer every call goes straight to that, since it allocates while it is starting.

use std::alloc::Layout;
use std::ffi::{CStr, c_void};
use std::io::Write;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use larder::lock::{SystemLock, ThreadAware};
use larder_abi::{ReplacedMalloc, route};
use larder_core::checker;
use larder_sys::malloc::{Block, DEFAULT_ALIGN, Source};

use super::larder_region_supplier;
use crate::arguments::{invalid, text};
use crate::region::{larder_region, larder_region_options};
use crate::status::*;
use crate::{HEAP, object};

pub(super) struct Replacement {
    object: *mut larder_region,
    pub(super) region: &'static larder_region,
    /// The tracker learns it later: the first allocation may be made under one of its locks.
    pub(super) name: Option<String>,
}

// SAFETY: a region is for any thread.
unsafe impl Send for Replacement {}
// SAFETY: likewise.
unsafe impl Sync for Replacement {}

pub(super) static REPLACEMENT: OnceLock<Replacement> = OnceLock::new();

/// `malloc` and `free` have no way to report a mistake.
fn or_abort<T>(outcome: Outcome<T>, doing: &str) -> T {
    outcome.unwrap_or_else(|_| {
        // SAFETY: the message always ends in a zero.
        let cause = unsafe { CStr::from_ptr(larder_last_message()) }.to_string_lossy();
        let _ = writeln!(std::io::stderr(), "larder: {doing}: {cause}");
        std::process::abort()
    })
}

impl Replacement {
    #[cold]
    fn start(supplier: larder_region_supplier) -> Option<&'static Self> {
        static STARTING_THREAD: AtomicUsize = AtomicUsize::new(0);
        let thread = SystemLock::current_thread();
        (STARTING_THREAD.load(Relaxed) != thread).then(|| {
            REPLACEMENT.get_or_init(|| {
                STARTING_THREAD.store(thread, Relaxed);
                Self::take_own_blocks_back();
                or_abort(Self::new(supplier), "cannot replace malloc by a region")
            })
        })
    }

    /// A block of `malloc`'s may reach `larder_free`, or the `delete` of a library's own operators.
    fn take_own_blocks_back() {
        // SAFETY: the last two are given only live blocks of the region.
        unsafe {
            ReplacedMalloc::announce(
                |block| Self::holding(block.cast()).is_some(),
                |block| Self::holding(block.cast()).map_or(0, |it| size_in(it, block.cast())),
                |block| _ = Self::holding(block.cast()).inspect(|it| free_in(it, block.cast())),
            );
        }
    }

    fn new(supplier: larder_region_supplier) -> Outcome<Self> {
        let supplier = supplier.ok_or_else(|| invalid("`supplier` is null"))?;
        // SAFETY: C's contract. Zeros are valid options, and the region is never destroyed.
        unsafe {
            let (mut size, mut options) = (0, std::mem::zeroed::<larder_region_options>());
            (options.struct_size, options.name) = (size_of_val(&options), c"malloc".as_ptr());
            let block = supplier(&mut size, &mut options);
            let mut region = larder_region::new(block, size, &options)?;
            region.is_permanent = true;
            let name = (!options.name.is_null()).then(|| text(options.name, "options->name"));
            let name = name.transpose()?.map(String::from);
            let object = object::create(region)?;
            Ok(Self {
                object,
                region: object::open(object)?.as_ref(),
                name,
            })
        }
    }

    /// The region, if the block is its own.
    fn holding(block: Block) -> Option<&'static larder_region> {
        let (region, address) = (REPLACEMENT.get()?.region, block.addr().get());
        (region.extents.overlap(address..address.saturating_add(1))).then_some(region)
    }
}

/// The region that stands in for `malloc`, or null if there is none. It cannot be destroyed.
#[unsafe(no_mangle)]
pub extern "C" fn larder_replace_region() -> *mut larder_region {
    REPLACEMENT.get().map_or_else(
        || {
            fail(LARDER_UNSUPPORTED, "no region stands in for malloc");
            ptr::null_mut()
        },
        |replacement| replacement.object,
    )
}

/// The heap, or with a supplier the region.
#[derive(Clone, Copy)]
pub(super) struct Supply(pub(super) larder_region_supplier);

impl Supply {
    /// The region, unless this request is the heap's.
    #[inline(always)]
    pub(super) fn region(self) -> Option<&'static larder_region> {
        self.0?;
        self.region_for_program()
    }

    #[inline(never)]
    fn region_for_program(self) -> Option<&'static larder_region> {
        checker::sanitizer_malloc()
            .is_none()
            .then(|| self.own_region())?
    }

    /// The same, also under a sanitizer, where it stays empty.
    #[inline(always)]
    pub(super) fn own_region(self) -> Option<&'static larder_region> {
        if self.0.is_none() || !(larder_abi::tracker().is_programs_call)() {
            return None;
        }
        Some(
            REPLACEMENT
                .get()
                .or_else(|| Replacement::start(self.0))?
                .region,
        )
    }

    #[inline(always)]
    fn holder(self, block: Block) -> Option<&'static larder_region> {
        self.0.and_then(|_| Replacement::holding(block))
    }

    /// # Safety
    ///
    /// As for C's `free`.
    #[inline(always)]
    pub(super) unsafe fn free_sized(self, block: *mut c_void, size: usize) {
        // SAFETY: passed on to the caller.
        unsafe {
            if self.0.is_some() {
                larder_sys::malloc::free(self, block);
            } else if !route::free_cached(block.cast()) {
                free_sized_missed(block, size);
            }
        }
    }

    /// How many bytes went back to the system. A region keeps its block.
    pub(super) fn trim(self) -> usize {
        match self.region() {
            Some(region) => {
                region.shared.collect();
                0
            }
            None => HEAP.trim(),
        }
    }
}

#[inline(never)]
fn alloc_in(region: &larder_region, layout: Layout) -> Option<Block> {
    region.shared.try_alloc(layout).ok().map(NonNull::cast)
}

/// # Safety
///
/// `block` is a live one of the region.
unsafe fn size_in(region: &larder_region, block: Block) -> usize {
    // SAFETY: passed on to the caller.
    region
        .shared
        .inspect(|it| unsafe { it.usable_size(block.cast()) })
}

/// # Safety
///
/// The caller gives up `block`, which is a live one of the region.
#[inline(never)]
unsafe fn free_in(region: &larder_region, block: Block) {
    // SAFETY: passed on to the caller.
    or_abort(unsafe { region.free(block.cast(), false) }, "free");
}

#[cold]
#[inline(never)]
fn alloc_missed(layout: Layout) -> Option<Block> {
    let Some(sanitizer) = checker::sanitizer_malloc() else {
        return HEAP.try_alloc(layout).ok().map(NonNull::cast);
    };
    let mut block = ptr::null_mut();
    // SAFETY: the alignment is a power of two, and at least a pointer's.
    unsafe {
        match layout.align() {
            // Only this works while the sanitizer is starting.
            DEFAULT_ALIGN => block = (sanitizer.malloc)(layout.size()),
            align => _ = (sanitizer.posix_memalign)(&mut block, align, layout.size()),
        }
    }
    NonNull::new(block)
}

/// # Safety
///
/// As for C's `free`.
#[cold]
#[inline(never)]
unsafe extern "C" fn free_missed(block: Block) {
    // SAFETY: passed on to the caller.
    unsafe {
        match checker::sanitizer_malloc() {
            Some(sanitizer) => (sanitizer.free)(block.as_ptr()),
            None => route::free_missed(block.as_ptr().cast()),
        }
    }
}

/// # Safety
///
/// As for C's `free`.
#[cold]
#[inline(never)]
unsafe extern "C" fn free_sized_missed(block: *mut c_void, size: usize) {
    // SAFETY: passed on to the caller.
    unsafe {
        match checker::sanitizer_malloc() {
            Some(sanitizer) => (sanitizer.free)(block),
            None => route::delete(block.cast(), size, None),
        }
    }
}

impl Source for Supply {
    #[inline(always)]
    fn alloc(self, size: usize, align: usize) -> Option<Block> {
        let layout = Layout::from_size_align(size, align.max(DEFAULT_ALIGN)).ok()?;
        match self.region() {
            Some(region) => alloc_in(region, layout),
            None => (route::cached(layout).map(NonNull::cast)).or_else(|| alloc_missed(layout)),
        }
    }

    #[inline(always)]
    fn alloc_zeroed(self, size: usize) -> Option<Block> {
        if let Some(sanitizer) = checker::sanitizer_malloc() {
            // SAFETY: it takes any size.
            return NonNull::new(unsafe { (sanitizer.calloc)(1, size) });
        }
        let layout = Layout::from_size_align(size, DEFAULT_ALIGN).ok()?;
        let Some(region) = self.region() else {
            return HEAP.try_alloc_zeroed(layout).ok().map(NonNull::cast);
        };
        // SAFETY: the block is new, and at least this long.
        alloc_in(region, layout).inspect(|block| unsafe { block.cast::<u8>().write_bytes(0, size) })
    }

    #[inline(always)]
    unsafe fn realloc(self, block: Block, size: usize) -> Option<Block> {
        if let Some(sanitizer) = checker::sanitizer_malloc() {
            // SAFETY: C's contract.
            return NonNull::new(unsafe { (sanitizer.realloc)(block.as_ptr(), size) });
        }
        let layout = Layout::from_size_align(size, DEFAULT_ALIGN).ok()?;
        // SAFETY: C's contract, and each block goes to its own allocator.
        let resized = unsafe {
            match self.holder(block) {
                Some(region) => {
                    or_abort(region.vet(block.cast()), "realloc");
                    region.shared.try_realloc(block.cast(), layout).ok()
                }
                None => HEAP.try_realloc(block.cast(), layout).ok(),
            }
        };
        resized.map(NonNull::cast)
    }

    #[inline(always)]
    unsafe fn free(self, block: Block) {
        // SAFETY: C's contract, and each block goes to its own allocator.
        unsafe {
            match self.holder(block) {
                Some(region) => free_in(region, block),
                None if route::free_cached(block.as_ptr().cast()) => {}
                None => free_missed(block),
            }
        }
    }

    unsafe fn usable_size(self, block: Block) -> usize {
        // SAFETY: C's contract, and each block goes to its own allocator.
        unsafe {
            match self.holder(block) {
                Some(region) => size_in(region, block),
                None => HEAP.usable_size(block.cast()),
            }
        }
    }
}
