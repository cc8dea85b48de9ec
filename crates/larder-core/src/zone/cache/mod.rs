//! Assets by key, on top of a zone.

mod keys;
mod loader;
mod loads;

use alloc::borrow::ToOwned;
use core::borrow::Borrow;
use core::cell::UnsafeCell;
use core::fmt;
use core::hash::Hash;

use super::state::State;
use super::{Pinned, Request, Zone, ZoneError, ZoneHandle};
use crate::lock::{NoLock, RawMutex, ThreadAware};
use keys::Keys;
pub use loader::Loader;
use loads::{Gate, Loads};

const MAX_NESTING: usize = 256;

/// What an [`AssetCache`] has done. [`Zone::usage`] counts the reloads among its loads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheStats {
    /// How often an asset was in memory.
    pub hits: u64,
    /// How often one was loaded.
    pub loads: u64,
    /// Their bytes.
    pub loaded_bytes: u64,
}

struct Index<K, L> {
    keys: Keys<K>,
    stats: CacheStats,
    loads: Loads<K, L>,
}

/// Finds assets by key in a zone, and has the caller load those that are not there.
///
/// Keys are hashed, compared, cloned and dropped with the zone's lock held, so that must not use the
/// zone or the cache.
///
/// ```
/// use larder_core::zone::{AssetCache, Request, Zone, ZoneError};
///
/// let cache = AssetCache::<String>::new(Zone::with_capacity(1 << 20)?);
/// for _ in 0..100 {
///     let wall = cache.get_or_load("wall", |loader| {
///         loader.allocate(Request::bytes(64 * 128))?.fill(0x7f);
///         Ok::<(), ZoneError>(())
///     })?;
///     assert_eq!(wall[100], 0x7f);
///     cache.zone().end_frame();
/// }
/// assert_eq!((cache.stats().loads, cache.stats().hits), (1, 99));
/// # Ok::<(), ZoneError>(())
/// ```
pub struct AssetCache<'m, K, L: RawMutex = NoLock> {
    zone: Zone<'m, L>,
    /// The zone's lock guards it too, so that a hit takes one lock.
    index: UnsafeCell<Index<K, L>>,
}

// SAFETY: the index is reached only under the zone's lock.
unsafe impl<K: Send, L: RawMutex + Send + Sync> Sync for AssetCache<'_, K, L> {}
// SAFETY: a cache that can be moved has no load under way, and so shares no gate.
unsafe impl<K: Send, L: RawMutex + Send> Send for AssetCache<'_, K, L> {}

/// Ends a load, however its loader does.
struct Loading<'c, 'm, K, L: RawMutex> {
    cache: &'c AssetCache<'m, K, L>,
    gate: &'c Gate<L>,
}

impl<K, L: RawMutex> Drop for Loading<'_, '_, K, L> {
    fn drop(&mut self) {
        let _key = self.cache.locked(|index, _| index.loads.end(self.gate));
    }
}

impl<'m, K, L: RawMutex> AssetCache<'m, K, L> {
    /// How deeply one thread's loaders may ask for other assets.
    pub const MAX_NESTING: usize = MAX_NESTING;

    /// A cache in this zone, which can go on holding other blocks too.
    pub fn new(zone: Zone<'m, L>) -> Self {
        let index = UnsafeCell::new(Index {
            keys: Keys::new(),
            stats: CacheStats::default(),
            loads: Loads::new(),
        });
        Self { zone, index }
    }

    /// The zone: for frames, compaction, tags and figures.
    pub fn zone(&self) -> &Zone<'m, L> {
        &self.zone
    }

    /// The cache's figures.
    pub fn stats(&self) -> CacheStats {
        self.locked(|index, _| index.stats)
    }

    #[inline(always)]
    fn locked<R>(&self, work: impl FnOnce(&mut Index<K, L>, &mut State<'m>) -> R) -> R {
        let mut state = self.zone.state.lock();
        // SAFETY: the lock is held.
        work(unsafe { &mut *self.index.get() }, &mut state)
    }
}

impl<'m, K: Hash + Eq, L: RawMutex> AssetCache<'m, K, L> {
    /// Makes room for the keys and records of `assets` more assets, in memory or purged. Loading those,
    /// one at a time, then calls the global allocator only if cloning a key does.
    pub fn reserve(&self, assets: usize) -> Result<(), ZoneError> {
        self.locked(|index, state| {
            state.reserve(assets)?;
            index.keys.reserve(assets)?;
            index.loads.reserve()
        })
    }

    /// Pins an asset, if it is in memory and nobody is writing it.
    #[inline(always)]
    pub fn get<Q>(&self, key: &Q) -> Option<Pinned<'_, L>>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let mut state = self.zone.state.lock_unsettled();
        // SAFETY: the lock is held.
        let index = unsafe { &mut *self.index.get() };
        self.hit(index, &mut state, key).ok()
    }

    #[inline(always)]
    fn hit<Q>(
        &self,
        index: &mut Index<K, L>,
        state: &mut State<'m>,
        key: &Q,
    ) -> Result<Pinned<'_, L>, ZoneError>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let entry = index.keys.get(key).ok_or(ZoneError::StaleHandle)?;
        let pinned = Pinned::new(&self.zone, state, entry.slot, entry.generation)?;
        index.stats.hits += 1;
        Ok(pinned)
    }

    /// Frees an asset, so that it is loaded afresh, and says whether the cache knew it. A pinned or
    /// locked one is refused. So is one that is being loaded, perhaps from outdated data: it counts
    /// as pinned.
    pub fn remove<Q>(&self, key: &Q) -> Result<bool, ZoneError>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let removed = self.locked(|index, state| {
            if index.loads.position(key).is_some() {
                return Err(ZoneError::Pinned);
            }
            if let Some(slot) = index.keys.get(key).and_then(|it| it.live_slot(state)) {
                state.require_loose(slot)?;
                state.free(slot);
            }
            Ok(index.keys.remove(key))
        });
        removed.map(|entry| entry.is_some())
    }

    /// Pins an asset, after having `load` fill its block if it is not in memory.
    ///
    /// The loader runs without the lock, and may ask for other assets. Another thread that asks for
    /// this one meanwhile waits for it, and runs its own loader only if this one fails. Loaders that
    /// need each other get [`ZoneError::Cycle`], unless their circle spans both threads and caches.
    #[inline(always)]
    pub fn get_or_load<Q, E>(
        &self,
        key: &Q,
        load: impl for<'l> FnOnce(&mut Loader<'l, 'm, L>) -> Result<(), E>,
    ) -> Result<Pinned<'_, L>, E>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
        E: From<ZoneError>,
        L: ThreadAware,
    {
        self.get(key).map_or_else(|| self.miss(key, load), Ok)
    }

    #[inline(never)]
    fn miss<Q, E>(
        &self,
        key: &Q,
        load: impl for<'l> FnOnce(&mut Loader<'l, 'm, L>) -> Result<(), E>,
    ) -> Result<Pinned<'_, L>, E>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
        E: From<ZoneError>,
        L: ThreadAware,
    {
        enum Turn<P, G> {
            Hit(P),
            Wait(G),
            Load(u64, Option<ZoneHandle>),
        }

        let gate = self.locked(|index, _| index.loads.unused_gate())?;
        let thread = L::current_thread();
        let _closed = gate.lock();
        let (hash, earlier) = loop {
            let turn = self.locked(|index, state| {
                if let Some(other) = index.loads.join(key, thread)? {
                    return Ok(Turn::Wait(other));
                }
                match self.hit(index, state, key) {
                    Err(ZoneError::Purged | ZoneError::StaleHandle) => {
                        index.keys.prune(state);
                        let earlier = index.keys.get(key).and_then(|it| it.live_slot(state));
                        let earlier = earlier.map(|slot| state.handle(slot));
                        let hash = index.keys.hash(key);
                        index.keys.prepare(hash)?;
                        (index.loads.begin(key.to_owned(), thread, &gate))
                            .map(|()| Turn::Load(hash, earlier))
                    }
                    found => found.map(Turn::Hit),
                }
            });
            match turn? {
                Turn::Hit(pinned) => return Ok(pinned),
                Turn::Wait(other) => drop(other.lock()),
                Turn::Load(hash, earlier) => break (hash, earlier),
            }
        };

        let _loading = Loading {
            cache: self,
            gate: &gate,
        };
        let mut loader = Loader::new(&self.zone, earlier);
        load(&mut loader)?;
        if !loader.has_block() {
            loader.allocate(Request::bytes(0))?;
        }
        let pinned = self.locked(|index, state| {
            // Other loads may have used up the room for its key.
            index.keys.prepare(hash)?;
            // What may panic comes first: dropping a pin here would take the lock again.
            let ended = loader.handle(state).zip(index.loads.end(&gate));
            let (handle, key) = ended.expect("the load is under way, and has its block");
            index.keys.insert(hash, key, handle);
            let pinned = loader.finish(state).expect("the load has its block");
            index.stats.loads += 1;
            index.stats.loaded_bytes += pinned.len() as u64;
            Ok::<_, ZoneError>(pinned)
        });
        Ok(pinned?)
    }
}

impl<K, L: RawMutex> fmt::Debug for AssetCache<'_, K, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AssetCache").field(&self.stats()).finish()
    }
}
