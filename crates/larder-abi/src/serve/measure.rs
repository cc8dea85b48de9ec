//! The host's side of the entries for measurements.

use std::ffi::c_void;
use std::ptr::NonNull;

use larder_track::measure::{self, Counts, Id, PURPOSES};

use super::tracker::NO_TRACKER;
use crate::bind;
use crate::wire::{self, Plain, Sink, Text};

pub(super) extern "C" fn open(purpose: u32, id: &mut Id) -> Text<'static> {
    let Some(purpose) = wire::numbered(&PURPOSES, purpose).filter(|_| bind::host().is_none())
    else {
        return Text::new(NO_TRACKER);
    };
    let opened = measure::open(purpose).map(|opened| *id = opened);
    Text::new(opened.map_or_else(|error| error.reason(), |()| ""))
}

pub(super) extern "C" fn close(
    id: Id,
    mut answer: Sink<'_, Plain<Counts>>,
    failure: Option<&mut Sink<'_, Text<'static>>>,
) {
    answer.put(&match failure {
        Some(failure) => measure::close(id, Some(&mut |text| failure.put(&Text::new(text)))),
        None => measure::close(id, None),
    });
}

pub(super) extern "C" fn share() -> Id {
    measure::share()
}

pub(super) extern "C" fn swap(id: Id) -> Id {
    measure::swap(id)
}

pub(super) extern "C" fn resume(id: Id) -> Id {
    measure::resume(id)
}

pub(super) extern "C" fn fail(cause: Text<'_>) -> bool {
    measure::fail_here(cause.get())
}

pub(super) unsafe extern "C" fn reaches_heap(
    allocate: unsafe extern "C" fn() -> *mut c_void,
    free: unsafe extern "C" fn(*mut c_void),
) -> bool {
    // SAFETY: the caller vouches for the two functions.
    measure::sees(|look| unsafe {
        if let Some(block) = NonNull::new(allocate()) {
            look(block.cast());
            free(block.as_ptr());
        }
    })
}
