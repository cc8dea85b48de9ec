//! Memory in a `static`, which one region claims on its first use.

use core::cell::UnsafeCell;
use core::fmt;
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use super::Region;
use super::setup::Pools;

/// Memory for one [`SharedRegion`](super::SharedRegion) in a `static`. It takes no room in the program's file.
pub struct StaticBlock<const BYTES: usize>(pub(super) Claimable<[MaybeUninit<u8>; BYTES]>);

#[repr(C)]
pub(super) struct Claimable<T: ?Sized> {
    is_claimed: AtomicBool,
    memory: UnsafeCell<T>,
}

// SAFETY: only the one caller who claims the memory reaches it.
unsafe impl<T: ?Sized + Send> Sync for Claimable<T> {}

impl<const BYTES: usize> StaticBlock<BYTES> {
    /// A block that no region has yet.
    #[expect(clippy::new_without_default, reason = "it is for statics")]
    pub const fn new() -> Self {
        Self(Claimable {
            is_claimed: AtomicBool::new(false),
            memory: UnsafeCell::new([MaybeUninit::uninit(); BYTES]),
        })
    }
}

impl<const BYTES: usize> Drop for StaticBlock<BYTES> {
    fn drop(&mut self) {
        // SAFETY: no region has the memory any more.
        unsafe { crate::checker::allow(self.0.memory.get().cast(), BYTES) }
    }
}

impl<const BYTES: usize> fmt::Debug for StaticBlock<BYTES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StaticBlock<{BYTES}>")
    }
}

/// It cannot unwind, as an allocator must not.
#[cold]
#[expect(improper_ctypes_definitions)]
pub(super) extern "C" fn start<'m>(
    block: &'m Claimable<[MaybeUninit<u8>]>,
    pools: Pools<'_>,
) -> Region<'m> {
    assert!(
        !block.is_claimed.swap(true, Relaxed),
        "two regions were given the same static block"
    );
    // SAFETY: this is the one claim.
    let memory = unsafe { &mut *block.memory.get() };
    (Region::create(memory, pools).map(Region::with_poisoning))
        .expect("the layout was checked when the region was declared")
}
