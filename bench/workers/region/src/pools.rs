//! Pools of 64-byte objects.

use bench_kit::clock::time_rounds;
use bench_kit::memory::table;
use bench_kit::requests::Rng;
use bench_kit::worker::Figures;
use larder_core::pool::Pool;
use slab::Slab;
use std::alloc::Layout;
use std::hint::black_box;
use std::ptr::NonNull;

pub type Object = [u64; 8];

pub trait ObjectPool {
    type Key: Copy + 'static;

    fn with_room_for(count: usize) -> Self;

    /// Stores the whole object.
    fn put(&mut self, object: Object) -> Self::Key;

    /// # Safety
    ///
    /// The key is of a live object of this pool, and is not used again.
    unsafe fn discard(&mut self, key: Self::Key);
}

impl ObjectPool for Pool {
    type Key = NonNull<u8>;

    fn with_room_for(count: usize) -> Self {
        Self::with_capacity(Layout::new::<Object>(), count).expect("there is memory")
    }

    #[inline(always)]
    fn put(&mut self, object: Object) -> Self::Key {
        let block = self.try_alloc().expect("the pool has room");
        // SAFETY: the block is new, and has an object's layout.
        unsafe { block.cast().write(object) };
        block
    }

    #[inline(always)]
    unsafe fn discard(&mut self, key: Self::Key) {
        // SAFETY: passed on to the caller.
        unsafe { self.try_free(key) }.expect("the object is live");
    }
}

impl ObjectPool for Slab<Object> {
    type Key = usize;

    fn with_room_for(count: usize) -> Self {
        Self::with_capacity(count)
    }

    #[inline(always)]
    fn put(&mut self, object: Object) -> Self::Key {
        self.insert(object)
    }

    #[inline(always)]
    unsafe fn discard(&mut self, key: Self::Key) {
        self.remove(key);
    }
}

/// The pool is hidden from the optimiser, which would otherwise build its sizes into the loop.
fn filled<P: ObjectPool>(live: usize) -> (P, &'static mut [P::Key]) {
    let mut pool = black_box(P::with_room_for(live));
    let keys = table(live, |slot| pool.put([slot as u64; 8]));
    (pool, keys)
}

/// One random free and one allocation.
pub fn churn<P: ObjectPool>(live: usize, scale: usize) -> Figures {
    let rng = &mut Rng::with_seed(1);
    let slots = table(250_000, |_| rng.u32(..live as u32));
    let (mut pool, keys) = filled::<P>(live);
    let round = time_rounds(8 * scale, || {
        for &slot in &*slots {
            let key = &mut keys[slot as usize];
            // SAFETY: the key is live, and is overwritten next.
            unsafe { pool.discard(*key) };
            *key = pool.put([slot.into(); 8]);
        }
    });
    vec![("ns", round / slots.len() as f64)]
}

/// Frees a random half of 100,000 objects, then allocates as many.
pub fn batch<P: ObjectPool>(scale: usize) -> Figures {
    const LIVE: usize = 100_000;
    let rng = &mut Rng::with_seed(1);
    let halves = [(); 8].map(|()| {
        let slots = table(LIVE, |slot| slot as u32);
        rng.shuffle(slots);
        &slots[..LIVE / 2]
    });
    let (mut pool, keys) = filled::<P>(LIVE);
    let round = time_rounds(2 * scale, || {
        for half in halves {
            for &slot in half {
                // SAFETY: the key is live, and is overwritten below.
                unsafe { pool.discard(keys[slot as usize]) };
            }
            for &slot in half {
                keys[slot as usize] = pool.put([slot.into(); 8]);
            }
        }
    });
    vec![("ns", round / (halves.len() * LIVE / 2) as f64)]
}
