//! The zone: blocks in a fixed budget, which are purged and moved to make room.

mod blocks;
mod events;
mod ledger;
mod lifetimes;
mod request;
mod upkeep;

use std::cell::RefMut;
use std::ffi::{c_char, c_void};
use std::rc::Rc;

use larder::track::Pool;
use larder::zone::{Zone, ZoneError, ZoneHandle};

use crate::arguments::Versioned;
use crate::backing::past_limit;
use crate::exclusive::Exclusive;
use crate::object::{self, Object};
use crate::status::*;
use crate::{buffers, pool_stats};
use events::{Hook, Listeners};
use ledger::Ledger;

/// Blocks in one fixed budget, which are purged and moved to make room. Any thread may use it.
pub struct larder_zone {
    state: Exclusive<State>,
    /// The state's own, which only the lock's holder uses.
    listeners: Rc<Listeners>,
}

impl Object for larder_zone {
    const NAME: &str = "larder_zone";
}

struct State {
    zone: Zone<'static>,
    listeners: Rc<Listeners>,
    shown: Option<Pool>,
}

impl State {
    /// It must be let go before the zone moves or purges anything.
    fn ledger(&self) -> RefMut<'_, Ledger> {
        self.listeners.ledger.borrow_mut()
    }

    /// The handle of a block that has not been freed, though it may have been purged.
    fn known(&self, handle: larder_zone_handle) -> Outcome<ZoneHandle> {
        let handle = handle.open()?;
        match self.zone.size(handle) {
            Ok(_) | Err(ZoneError::Purged) => Ok(handle),
            Err(error) => Err(refused(error)),
        }
    }

    fn free(&self, handle: ZoneHandle) -> Outcome {
        self.zone.free(handle).map_err(refused)?;
        self.ledger().note_free(handle);
        Ok(())
    }

    /// Frees the blocks that have been given up during this call, unless they are pinned.
    fn free_released(&self) {
        for handle in self.listeners.released.take() {
            if self.zone.free(handle).is_ok() {
                self.ledger().note_free(handle);
            }
        }
    }

    fn publish(&self) -> Option<()> {
        self.shown.as_ref().map(|pool| pool.watch(&self.zone))
    }
}

/// A block of a zone, wherever it is moved. All zeros is never one.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct larder_zone_handle {
    /// Private. Handles are equal if these are.
    pub bits: [u32; 3],
}

impl larder_zone_handle {
    fn open(self) -> Outcome<ZoneHandle> {
        ZoneHandle::__from_bits(self.bits).ok_or_else(|| fail(LARDER_STALE, "the handle is null"))
    }
}

impl From<ZoneHandle> for larder_zone_handle {
    fn from(handle: ZoneHandle) -> Self {
        let bits = handle.__to_bits();
        Self { bits }
    }
}

#[cold]
fn refused(error: ZoneError) -> Failed {
    match error {
        // A pin from C is the zone's lock.
        ZoneError::Pinned | ZoneError::Locked => fail(LARDER_BUSY, "the block is pinned"),
        ZoneError::Purged => fail(LARDER_PURGED, error),
        ZoneError::StaleHandle | ZoneError::ForeignHandle => fail(LARDER_STALE, error),
        ZoneError::NoRoom(_) | ZoneError::OutOfMemory => fail(LARDER_OUT_OF_MEMORY, error),
        _ => fail(LARDER_INVALID_ARGUMENT, error),
    }
}

/// Runs a function's body inside its boundary and the zone's lock.
///
/// # Safety
///
/// As for [`object::open`].
#[inline]
unsafe fn with(zone: *const larder_zone, body: impl FnOnce(&State) -> Outcome) -> larder_status {
    status_of(|| {
        // SAFETY: passed on to the caller.
        let zone = unsafe { object::open(zone)?.as_ref() };
        zone.state.with(|state| {
            let outcome = body(state);
            state.free_released();
            outcome
        })
    })
}

/// How a zone is made.
#[repr(C)]
pub struct larder_zone_options {
    /// Set by `LARDER_INIT`.
    pub struct_size: usize,
    /// The name under which the tracker shows it, or null for it not to be shown.
    pub name: *const c_char,
    /// Memory of the zone's capacity, its own until it is destroyed. With null, it is the heap's.
    pub block: *mut c_void,
}

// SAFETY: it is `repr(C)`, starts with its size, and holds only pointers.
unsafe impl Versioned for larder_zone_options {}

/// Makes a zone of `capacity` bytes. Its records lie outside those, in the heap. `options` may be
/// null. A plugin that links Larder statically must destroy its zones before it is unloaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_create(
    capacity: usize,
    options: *const larder_zone_options,
) -> *mut larder_zone {
    // SAFETY: C's contract.
    or_null(|| unsafe {
        let options = buffers::options(options)?;
        let zone = if options.block.is_null() {
            Zone::with_capacity(capacity)
        } else {
            let start = buffers::bytes(options.block, capacity)?;
            Zone::new(std::slice::from_raw_parts_mut(start.as_ptr(), capacity))
        };
        let state = State {
            zone: zone.map_err(refused)?,
            listeners: past_limit(Rc::default),
            shown: pool_stats::show(options.name)?,
        };
        let hook = Hook(Rc::clone(&state.listeners));
        past_limit(|| state.zone.set_hook(move |event| hook.hear(event)));
        state.publish();
        let listeners = Rc::clone(&state.listeners);
        object::create(larder_zone {
            state: Exclusive::new(state),
            listeners,
        })
    })
}

/// Ends a zone and all its blocks, pinned or not. It writes to no owner pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_destroy(zone: *mut larder_zone) -> larder_status {
    // SAFETY: C's contract.
    object::unless_null(zone, || unsafe {
        let lock = &object::open(zone)?.as_ref().state;
        lock.close(|state| _ = state.publish())?;
        object::destroy(zone).map(drop)
    })
}
