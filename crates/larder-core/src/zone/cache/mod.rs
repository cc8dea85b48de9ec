//! Assets by key, on top of a zone.

mod loader;
mod loads;

use alloc::borrow::ToOwned;
use core::borrow::Borrow;
use core::cell::UnsafeCell;
use core::fmt;
use core::hash::Hash;

use hashbrown::HashMap;

use super::state::State;
use super::{Pinned, Request, Zone, ZoneError, ZoneHandle};
use crate::lock::{NoLock, RawMutex, ThreadAware};
pub use loader::Loader;
use loads::{Gate, Loads};

const MAX_NESTING: usize = 256;
/// The keys of purged assets are kept, for their history, until there are this many keys and four
/// for each asset in memory.
const MIN_KEYS: usize = 1 << 16;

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
    handles: HashMap<K, ZoneHandle>,
    stats: CacheStats,
    loads: Loads<K, L>,
    prune_at: usize,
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
            handles: HashMap::new(),
            stats: CacheStats::default(),
            loads: Loads::new(),
            prune_at: MIN_KEYS,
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
            (index.handles.try_reserve(assets.saturating_add(1)))
                .map_err(|_| ZoneError::OutOfMemory)?;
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
        let handle = *index.handles.get(key).ok_or(ZoneError::StaleHandle)?;
        let slot = state.slot(handle)?;
        let pinned = Pinned::new(&self.zone, state, slot)?;
        index.stats.hits += 1;
        Ok(pinned)
    }

    /// Frees an asset, so that it is loaded afresh, and says whether the cache knew it. A pinned or
    /// locked one is refused.
    pub fn remove<Q>(&self, key: &Q) -> Result<bool, ZoneError>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let removed = self.locked(|index, state| {
            if let Some(slot) = index.handles.get(key).and_then(|&it| state.slot(it).ok()) {
                state.require_loose(slot)?;
                state.free(slot);
            }
            Ok(index.handles.remove_entry(key))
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
            Load(Option<ZoneHandle>),
        }

        let gate = self.locked(|index, _| index.loads.unused_gate())?;
        let thread = L::current_thread();
        let _closed = gate.lock();
        let earlier = loop {
            let turn = self.locked(|index, state| {
                if let Some(other) = index.loads.join(key, thread)? {
                    return Ok(Turn::Wait(other));
                }
                match self.hit(index, state, key) {
                    Err(ZoneError::Purged | ZoneError::StaleHandle) => {
                        let earlier = index.handles.get(key).copied();
                        // Every load that is under way may add its key.
                        (index.handles.try_reserve(index.loads.count() + 1))
                            .map_err(|_| ZoneError::OutOfMemory)?;
                        (index.loads.begin(key.to_owned(), thread, &gate))
                            .map(|()| Turn::Load(earlier))
                    }
                    found => found.map(Turn::Hit),
                }
            });
            match turn? {
                Turn::Hit(pinned) => return Ok(pinned),
                Turn::Wait(other) => drop(other.lock()),
                Turn::Load(earlier) => break earlier,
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
            // What may panic comes first: dropping a pin here would take the lock again.
            let handle = loader.handle(state)?;
            index.prune(state);
            index.handles.insert(index.loads.end(&gate)?, handle);
            let pinned = loader.finish(state)?;
            index.stats.loads += 1;
            index.stats.loaded_bytes += pinned.len() as u64;
            Some(pinned)
        });
        Ok(pinned.expect("the load is under way, and has its block"))
    }
}

impl<K: Hash + Eq, L> Index<K, L> {
    /// Forgets the assets that are not in memory, once there are many.
    fn prune(&mut self, state: &mut State<'_>) {
        if self.handles.len() < self.prune_at {
            return;
        }
        self.handles
            .retain(|_, &mut handle| match state.slot(handle) {
                Ok(slot) if state.blocks[slot].is_purged() => {
                    state.free(slot);
                    false
                }
                found => found.is_ok(),
            });
        self.prune_at = MIN_KEYS.max(self.handles.len().saturating_mul(4));
    }
}

impl<K, L: RawMutex> fmt::Debug for AssetCache<'_, K, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AssetCache").field(&self.stats()).finish()
    }
}
