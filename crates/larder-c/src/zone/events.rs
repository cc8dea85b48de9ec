//! What a zone tells its ledger and its callback.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ptr;
use std::rc::Rc;

use larder::zone::{Event, ZoneError, ZoneHandle};

use super::ledger::Ledger;
use super::{larder_zone, larder_zone_handle, refused, with};
use crate::backing::past_limit;
use crate::status::*;

/// What a zone has done. Later versions may add kinds.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum larder_zone_event_kind {
    /// A block has been moved, and its owner updated.
    LARDER_ZONE_MOVED = 1,
    /// A block has been purged, and its owner nulled.
    LARDER_ZONE_PURGED = 2,
    /// A step of compaction has left a block, which is larger than its whole budget.
    LARDER_ZONE_SKIPPED = 3,
    /// Blocks are about to be moved: by a compaction, or to make room.
    LARDER_ZONE_BEFORE_COMPACTION = 4,
    /// Those moves are over.
    LARDER_ZONE_AFTER_COMPACTION = 5,
    /// The zone has begun to thrash. `size` is an estimate of the capacity that would be enough.
    LARDER_ZONE_THRASHING_BEGAN = 6,
    /// It has stopped.
    LARDER_ZONE_THRASHING_ENDED = 7,
}

/// One event. Fields that do not apply are zero.
#[repr(C)]
pub struct larder_zone_event {
    /// How much of this struct the library knows.
    pub struct_size: usize,
    /// What has happened.
    pub kind: larder_zone_event_kind,
    /// The block's tag.
    pub tag: u32,
    /// The block.
    pub handle: larder_zone_handle,
    /// Its size.
    pub size: usize,
    /// Its address before the event.
    pub from: *const c_void,
    /// Its address after it.
    pub to: *mut c_void,
}

/// Hears of each event, under the zone's lock. A call that it makes to the zone fails with
/// `LARDER_BUSY`, except `larder_zone_free_when_unpinned`.
pub type larder_zone_callback =
    Option<unsafe extern "C" fn(context: *mut c_void, event: *const larder_zone_event)>;

/// What the zone's hook shares with the zone's functions.
#[derive(Default)]
pub(super) struct Listeners {
    pub(super) ledger: RefCell<Ledger>,
    callback: Cell<(larder_zone_callback, *mut c_void)>,
    /// The blocks that the callback has given up.
    pub(super) released: RefCell<Vec<ZoneHandle>>,
}

impl Listeners {
    /// Has a block freed at the end of the call whose callback is running on this thread.
    pub(super) fn release_later(&self, handle: ZoneHandle) -> Outcome {
        let borrowed = (self.ledger.try_borrow_mut(), self.released.try_borrow_mut());
        let (Ok(mut ledger), Ok(mut released)) = borrowed else {
            return Err(fail(LARDER_BUSY, "the zone is allocating its records"));
        };
        past_limit(|| released.try_reserve(1)).map_err(|_| refused(ZoneError::OutOfMemory))?;
        if !ledger.release(handle) {
            return Err(refused(ZoneError::StaleHandle));
        }
        released.push(handle);
        Ok(())
    }
}

pub(super) struct Hook(pub(super) Rc<Listeners>);

// SAFETY: this and the only other reference are both reached under the zone's one lock.
unsafe impl Send for Hook {}

impl Hook {
    pub(super) fn hear(&self, event: Event) {
        let (callback, context) = self.0.callback.get();
        if let Some((event, callback)) = self.record(event).zip(callback) {
            // SAFETY: C's contract.
            unsafe { callback(context, &event) };
        }
    }

    fn record(&self, event: Event) -> Option<larder_zone_event> {
        use larder_zone_event_kind::*;
        let plain = |kind, size| larder_zone_event {
            struct_size: size_of::<larder_zone_event>(),
            kind,
            tag: 0,
            handle: larder_zone_handle { bits: [0; 3] },
            size,
            from: ptr::null(),
            to: ptr::null_mut(),
        };
        let about = |kind, handle: ZoneHandle, change: &dyn Fn(&mut Ledger)| {
            let ledger = &mut *self.0.ledger.borrow_mut();
            let from = ledger.entry(handle).address.cast_const().cast();
            change(ledger);
            let entry = ledger.entry(handle);
            larder_zone_event {
                tag: entry.tag,
                handle: handle.into(),
                from,
                to: entry.address.cast(),
                ..plain(kind, entry.size)
            }
        };
        Some(match event {
            Event::Moved { handle, to, .. } => {
                about(LARDER_ZONE_MOVED, handle, &|it| it.note_move(handle, to))
            }
            Event::Purged { handle, .. } => {
                about(LARDER_ZONE_PURGED, handle, &|it| it.note_purge(handle))
            }
            Event::Skipped { handle, .. } => about(LARDER_ZONE_SKIPPED, handle, &|_| ()),
            Event::BeforeCompaction => plain(LARDER_ZONE_BEFORE_COMPACTION, 0),
            Event::AfterCompaction => plain(LARDER_ZONE_AFTER_COMPACTION, 0),
            Event::ThrashingBegan { enough, .. } => plain(LARDER_ZONE_THRASHING_BEGAN, enough),
            Event::ThrashingEnded => plain(LARDER_ZONE_THRASHING_ENDED, 0),
            _ => return None,
        })
    }
}

/// Sets the function that hears of each event, or with null takes it away.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_set_callback(
    zone: *mut larder_zone,
    callback: larder_zone_callback,
    context: *mut c_void,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(zone, |state| {
            state.listeners.callback.set((callback, context));
            Ok(())
        })
    }
}
