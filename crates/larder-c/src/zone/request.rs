//! Asking a zone for a block.

use std::ffi::c_void;
use std::ptr::NonNull;

use larder::zone::{Request, ZoneHandle};

use super::lifetimes::{keep_of, tag_of};
use super::{State, larder_zone, larder_zone_handle, refused, with};
use crate::arguments::{self, Versioned, invalid, layout};
use crate::buffers::put_optional;
use crate::status::*;

/// What a block is asked for with.
#[repr(C)]
pub struct larder_zone_request {
    /// Set by `LARDER_INIT`.
    pub struct_size: usize,
    /// Its size.
    pub size: usize,
    /// Its alignment, which is kept across moves.
    pub align: usize,
    /// One of the `LARDER_KEEP_` levels.
    pub keep: u32,
    /// Its lifetime: a `LARDER_TAG_` or any other number up to 65535.
    pub tag: u32,
    /// Null, or a pointer that the zone sets now, updates on a move and nulls on a purge or free.
    pub owner: *mut *mut c_void,
    /// Null, or where to put the block's address. The block is then pinned from the start.
    pub pinned: *mut *mut c_void,
}

// SAFETY: it is `repr(C)`, starts with its size, and holds only integers and pointers.
unsafe impl Versioned for larder_zone_request {}

impl State {
    /// Allocates a block, or refills a purged one.
    ///
    /// # Safety
    ///
    /// The request's pointers keep C's contract.
    unsafe fn serve(
        &self,
        asked: &larder_zone_request,
        purged: Option<ZoneHandle>,
    ) -> Outcome<ZoneHandle> {
        let request = Request::bytes(asked.size)
            .align(layout(0, asked.align)?.align())
            .keep(keep_of(asked.keep)?)
            .tag(tag_of(asked.tag)?);
        self.ledger().reserve().map_err(refused)?;
        self.ledger().waiting = NonNull::new(asked.owner);
        let handle = match purged {
            Some(handle) => self.zone.refill(handle, request).map(|_| handle),
            None => self.zone.try_alloc(request),
        };
        let mut ledger = self.ledger();
        let (owner, handle) = (ledger.waiting.take(), handle.map_err(refused)?);
        let bytes = self.zone.lock(handle).map_err(refused)?;
        ledger.place(handle, bytes, asked.tag);
        if owner.is_some() {
            // SAFETY: passed on to the caller.
            unsafe { ledger.set_owner(handle, owner) };
        }
        match NonNull::new(asked.pinned) {
            Some(pinned) => {
                ledger.entry(handle).pins = 1;
                // SAFETY: passed on to the caller.
                unsafe { pinned.write(bytes.cast()) };
            }
            None => self.zone.unlock(handle).map_err(refused)?,
        }
        Ok(handle)
    }
}

/// Allocates a block, by purging and sliding others if no hole fits. If the request's owner is that
/// of a purged block, this refills that block. `handle` may be null if there is an owner.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_alloc(
    zone: *mut larder_zone,
    request: *const larder_zone_request,
    handle: *mut larder_zone_handle,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(zone, |state| {
            let request = arguments::read(request, "request")?;
            if handle.is_null() && request.owner.is_null() {
                return Err(invalid("`handle` is null, and the request has no owner"));
            }
            let purged = NonNull::new(request.owner).and_then(|owner| {
                let ledger = state.ledger();
                let entry = ledger.owned_by(owner)?;
                entry.address.is_null().then_some(entry.handle)
            });
            put_optional(handle, state.serve(&request, purged)?.into())
        })
    }
}

/// Gives a purged block memory again, under its old handle. It keeps its owner unless the request
/// has one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_refill(
    zone: *mut larder_zone,
    handle: larder_zone_handle,
    request: *const larder_zone_request,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(zone, |state| {
            let request = arguments::read(request, "request")?;
            state.serve(&request, Some(handle.open()?)).map(drop)
        })
    }
}
