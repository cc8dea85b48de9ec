//! Using one block of a zone.

use std::ffi::c_void;
use std::ptr::NonNull;

use super::ledger::Entry;
use super::{State, larder_zone, larder_zone_handle, refused, with};
use crate::arguments::{invalid, required};
use crate::buffers::put_optional;
use crate::object;
use crate::status::*;

/// Holds a block still, and gives its address. Pins nest, and each counts as a use. A purged block
/// gives `LARDER_PURGED`. `address` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_pin(
    zone: *mut larder_zone,
    handle: larder_zone_handle,
    address: *mut *mut c_void,
) -> larder_status {
    let pin = |state: &State| {
        let (handle, mut ledger) = (handle.open()?, state.ledger());
        drop(state.zone.pin(handle).map_err(refused)?);
        let entry = ledger.entry(handle);
        if entry.pins == 0 {
            state.zone.lock(handle).map_err(refused)?;
        }
        entry.pins += 1;
        // SAFETY: C's contract.
        unsafe { put_optional(address, entry.address.cast()) }
    };
    // SAFETY: C's contract.
    unsafe { with(zone, pin) }
}

/// Takes one pin away. Without any, the block may be moved or purged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_unpin(
    zone: *mut larder_zone,
    handle: larder_zone_handle,
) -> larder_status {
    let unpin = |state: &State| {
        let (handle, mut ledger) = (state.known(handle)?, state.ledger());
        let Entry {
            pins, is_released, ..
        } = ledger.entry(handle);
        *pins = (pins.checked_sub(1)).ok_or_else(|| invalid("the block is not pinned"))?;
        if *pins > 0 {
            return Ok(());
        }
        let is_released = *is_released;
        drop(ledger);
        state.zone.unlock(handle).map_err(refused)?;
        match is_released {
            true => state.free(handle),
            false => Ok(()),
        }
    };
    // SAFETY: C's contract.
    unsafe { with(zone, unpin) }
}

/// Counts as a use of a block, for one that is reached through its owner pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_touch(
    zone: *mut larder_zone,
    handle: larder_zone_handle,
) -> larder_status {
    let touch = |state: &State| state.zone.pin(handle.open()?).map(drop).map_err(refused);
    // SAFETY: C's contract.
    unsafe { with(zone, touch) }
}

/// Gives a block's size. Asking is not a use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_size(
    zone: *const larder_zone,
    handle: larder_zone_handle,
    size: *mut usize,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(zone, |state| {
            let out = required(size, "size")?;
            let size = state.zone.size(handle.open()?).map_err(refused);
            size.map(|size| out.write(size))
        })
    }
}

/// Gives a block that is not pinned a new size, and keeps as much of its contents as fits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_resize(
    zone: *mut larder_zone,
    handle: larder_zone_handle,
    size: usize,
) -> larder_status {
    let resize = |state: &State| {
        let handle = handle.open()?;
        state.zone.resize(handle, size).map_err(refused)?;
        state.ledger().note_resize(handle, size);
        Ok(())
    };
    // SAFETY: C's contract.
    unsafe { with(zone, resize) }
}

/// Frees a block that is not pinned, and nulls its owner. A purged block keeps a small record until
/// it is freed too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_free(
    zone: *mut larder_zone,
    handle: larder_zone_handle,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe { with(zone, |state| state.free(handle.open()?)) }
}

/// Frees a block now, or if it is pinned, when its last pin is taken away. Its owner is nulled now,
/// and not written again. If the zone's callback calls this, the block lasts until the zone's call ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_free_when_unpinned(
    zone: *mut larder_zone,
    handle: larder_zone_handle,
) -> larder_status {
    let free = |state: &State| {
        let handle = state.known(handle)?;
        if state.ledger().entry(handle).pins == 0 {
            return state.free(handle);
        }
        state.ledger().release(handle);
        Ok(())
    };
    // SAFETY: C's contract.
    unsafe {
        match object::open(zone).map(|it| it.as_ref()) {
            Ok(zone) if zone.state.is_entered() => {
                status_of(|| zone.listeners.release_later(handle.open()?))
            }
            _ => with(zone, free),
        }
    }
}

/// Gives a block another owner pointer and sets it, or with null takes its owner away. The old one is
/// left as it is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_set_owner(
    zone: *mut larder_zone,
    handle: larder_zone_handle,
    owner: *mut *mut c_void,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(zone, |state| {
            let handle = state.known(handle)?;
            state.ledger().set_owner(handle, NonNull::new(owner));
            Ok(())
        })
    }
}

/// Finds the block, purged or not, that an owner pointer belongs to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_find(
    zone: *const larder_zone,
    owner: *const *mut c_void,
    handle: *mut larder_zone_handle,
) -> larder_status {
    let find = |state: &State| {
        let (out, ledger) = (required(handle, "handle")?, state.ledger());
        let entry = ledger.owned_by(required(owner, "owner")?);
        let entry = entry.ok_or_else(|| fail(LARDER_STALE, "no block has this owner"))?;
        // SAFETY: C's contract.
        unsafe { out.write(entry.handle.into()) };
        Ok(())
    };
    // SAFETY: C's contract.
    unsafe { with(zone, find) }
}
