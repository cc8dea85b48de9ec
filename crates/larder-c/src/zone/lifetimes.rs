//! How firmly a zone's blocks are kept, and their tags.

use larder::zone::{Keep, Tag};

use super::{State, larder_zone, larder_zone_handle, refused, with};
use crate::arguments::invalid;
use crate::buffers::put_optional;
use crate::status::*;

/// Never purged, though it may be moved.
pub const LARDER_KEEP_PERMANENT: u32 = 0;
/// Purged first: a prefetch, or something cheap to make again.
pub const LARDER_KEEP_LOW: u32 = 1;
/// An ordinary cached asset.
pub const LARDER_KEEP_NORMAL: u32 = 2;
/// An asset that is slow to load.
pub const LARDER_KEEP_HIGH: u32 = 3;
/// Purged only when little else will do.
pub const LARDER_KEEP_HIGHEST: u32 = 4;

/// For what lasts as long as the program.
pub const LARDER_TAG_STATIC: u32 = 0;
/// For what lasts until the level ends.
pub const LARDER_TAG_LEVEL: u32 = 1;
/// For sounds and music.
pub const LARDER_TAG_SOUND: u32 = 2;

pub(super) fn keep_of(keep: u32) -> Outcome<Keep> {
    Ok(match keep {
        LARDER_KEEP_PERMANENT => Keep::Permanent,
        LARDER_KEEP_LOW => Keep::Low,
        LARDER_KEEP_NORMAL => Keep::Normal,
        LARDER_KEEP_HIGH => Keep::High,
        LARDER_KEEP_HIGHEST => Keep::Highest,
        _ => return Err(invalid(format_args!("{keep} is no LARDER_KEEP_ level"))),
    })
}

pub(super) fn tag_of(tag: u32) -> Outcome<Tag> {
    match tag {
        LARDER_TAG_STATIC => Ok(Tag::STATIC),
        LARDER_TAG_LEVEL => Ok(Tag::LEVEL),
        LARDER_TAG_SOUND => Ok(Tag::SOUND),
        _ => (u16::try_from(tag).map(Tag::user))
            .map_err(|_| invalid(format_args!("the tag {tag} is above 65535"))),
    }
}

/// Makes a block permanent, or purgeable at some level.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_set_keep(
    zone: *mut larder_zone,
    handle: larder_zone_handle,
    keep: u32,
) -> larder_status {
    let set =
        |state: &State| (state.zone.set_keep(handle.open()?, keep_of(keep)?)).map_err(refused);
    // SAFETY: C's contract.
    unsafe { with(zone, set) }
}

/// Gives a block another tag.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_set_tag(
    zone: *mut larder_zone,
    handle: larder_zone_handle,
    tag: u32,
) -> larder_status {
    let set = |state: &State| {
        let handle = handle.open()?;
        state.zone.set_tag(handle, tag_of(tag)?).map_err(refused)?;
        state.ledger().entry(handle).tag = tag;
        Ok(())
    };
    // SAFETY: C's contract.
    unsafe { with(zone, set) }
}

/// Gives all the blocks of one tag another. `count`, unless null, gets their number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_retag(
    zone: *mut larder_zone,
    from: u32,
    to: u32,
    count: *mut usize,
) -> larder_status {
    let retag = |state: &State| {
        let mut ledger = state.ledger();
        let changed =
            (state.zone).__retag(tag_of(from)?, tag_of(to)?, |it| ledger.entry(it).tag = to);
        // SAFETY: C's contract.
        unsafe { put_optional(count, changed) }
    };
    // SAFETY: C's contract.
    unsafe { with(zone, retag) }
}

/// Frees the blocks of a tag and nulls their owners, except those that are pinned. `freed` and
/// `skipped`, unless null, get the two numbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zone_free_tag(
    zone: *mut larder_zone,
    tag: u32,
    freed: *mut usize,
    skipped: *mut usize,
) -> larder_status {
    let free = |state: &State| {
        let mut ledger = state.ledger();
        let report = (state.zone).__free_tag(tag_of(tag)?, |it| ledger.note_free(it));
        // SAFETY: C's contract.
        unsafe {
            put_optional(freed, report.blocks).and(put_optional(skipped, report.skipped_blocks))
        }
    };
    // SAFETY: C's contract.
    unsafe { with(zone, free) }
}
