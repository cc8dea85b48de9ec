//! What C does with an arena.

use std::ffi::c_void;

use larder::Arena;

use super::{Kind, exclusive, larder_arena, refusal, shared};
use crate::arguments::{self, invalid};
use crate::object;
use crate::pool_stats::larder_pool_figures;
use crate::status::{
    LARDER_CORRUPT, LARDER_OUT_OF_MEMORY, LARDER_STALE, fail, larder_status, or_null, status_of,
};
use crate::track::categories::larder_category;
use crate::track::charges::charge_to;

/// A position in an arena. Do not change its fields.
#[repr(C)]
#[derive(Default)]
pub struct larder_arena_mark_t {
    /// 0 if the mark could not be taken.
    pub arena: u64,
    pub used: u64,
}

/// Frees an arena and all that is in it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_arena_destroy(arena: *mut larder_arena) -> larder_status {
    // SAFETY: passed on to the caller, and no call of this thread is using the arena.
    object::unless_null(arena, || unsafe {
        drop(exclusive(arena)?);
        object::destroy(arena).map(drop)
    })
}

/// Allocates until the arena is reset or rewound. A size of 0 takes one byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_arena_alloc(
    arena: *mut larder_arena,
    size: usize,
    align: usize,
) -> *mut c_void {
    or_null(|| {
        // SAFETY: passed on to the caller.
        let state = unsafe { shared(arena)? };
        let layout = arguments::layout(size.max(1), align)?;
        let block = any_kind!(&state.kind, |arena| arena.try_alloc_layout(layout));
        Ok(block.map_err(refusal)?.as_ptr().cast())
    })
}

/// The arena's position now. A mark can be restored many times, or never.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_arena_mark(arena: *const larder_arena) -> larder_arena_mark_t {
    let mut mark = larder_arena_mark_t::default();
    status_of(|| {
        // SAFETY: passed on to the caller.
        (mark.arena, mark.used) = unsafe { shared(arena)? }.mark().__to_parts();
        Ok(())
    });
    mark
}

/// Frees what was allocated after the mark. Another arena's, or one past the arena's position, gives
/// `LARDER_STALE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_arena_restore(
    arena: *mut larder_arena,
    mark: larder_arena_mark_t,
) -> larder_status {
    status_of(|| {
        // SAFETY: passed on to the caller.
        let mut arena = unsafe { exclusive(arena)? };
        (arena.mark().__with_parts(mark.arena, mark.used))
            .and_then(|mark| any_kind!(&mut arena.kind, |arena| arena.restore(mark)))
            .map_err(|error| fail(LARDER_STALE, error))
    })
}

/// Frees everything in the arena, which keeps its blocks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_arena_reset(arena: *mut larder_arena) -> larder_status {
    status_of(|| {
        // SAFETY: passed on to the caller.
        unsafe { exclusive(arena) }
            .map(|mut arena| any_kind!(&mut arena.kind, |arena| arena.reset()))
    })
}

/// Makes sure that `bytes` more, alignment padding included, can be allocated with no call to the
/// heap. A linear arena cannot grow, and only says whether it has the room.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_arena_reserve(
    arena: *mut larder_arena,
    bytes: usize,
) -> larder_status {
    status_of(|| {
        // SAFETY: passed on to the caller.
        let arena = unsafe { shared(arena)? };
        match (&arena.kind, arena.stats().largest_free) {
            (Kind::Blocks(arena), _) => arena.reserve(bytes).map_err(refusal),
            (_, room) if bytes as u64 <= room => Ok(()),
            (_, room) => Err(fail(
                LARDER_OUT_OF_MEMORY,
                format_args!("cannot reserve {bytes} bytes: the arena has {room} bytes left"),
            )),
        }
    })
}

/// Gives unused blocks back to the heap, until the capacity is at most `keep` or none is left.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_arena_trim(arena: *mut larder_arena, keep: usize) -> larder_status {
    status_of(|| {
        // SAFETY: passed on to the caller.
        let mut state = unsafe { exclusive(arena)? };
        if let Kind::Blocks(arena) = &mut state.kind {
            arena.shrink_to(keep);
        }
        Ok(())
    })
}

/// The arena's figures. `used` includes alignment padding.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_arena_stats(
    arena: *const larder_arena,
    figures: *mut larder_pool_figures,
) -> larder_status {
    // SAFETY: passed on to the caller.
    status_of(|| unsafe { arguments::write(figures, "figures", shared(arena)?.stats().into()) })
}

/// Verifies the arena's records.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_arena_check(arena: *const larder_arena) -> larder_status {
    status_of(|| {
        // SAFETY: passed on to the caller.
        let state = unsafe { shared(arena)? };
        any_kind!(&state.kind, |arena| arena.check()).map_err(|error| fail(LARDER_CORRUPT, error))
    })
}

/// Renews the figures and the map that the tracker shows under the arena's name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_arena_publish(arena: *const larder_arena) -> larder_status {
    status_of(|| {
        // SAFETY: passed on to the caller.
        unsafe { shared(arena)? }
            .publish()
            .ok_or_else(|| invalid("the arena has no name"))
    })
}

/// Keeps the bytes that were last published as used charged to a category. See `larder_charge`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_arena_charge_to(
    arena: *const larder_arena,
    category: larder_category,
    backing: larder_category,
) -> larder_status {
    // SAFETY: C's contract.
    status_of(|| charge_to(unsafe { shared(arena) }?.pool.as_ref(), category, backing))
}
