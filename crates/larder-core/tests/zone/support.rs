//! Views of a zone, and blocks that the tests share.

use std::ops::Range;
use std::sync::mpsc::{self, Receiver};

use larder_core::zone::{Event, Request, Zone, ZoneHandle, ZoneUsage};
use larder_core::{BlockState, Watch};

/// Everything that the zone's hook hears from now on.
pub fn listen(zone: &Zone<'_>) -> Receiver<Event> {
    let (sender, events) = mpsc::channel();
    zone.set_hook(move |event| _ = sender.send(event));
    events
}

/// Allocates a block, and fills it with one byte.
#[track_caller]
pub fn filled(zone: &Zone<'_>, request: Request, byte: u8) -> ZoneHandle {
    let mut block = zone.try_alloc_pinned(request).unwrap();
    block.fill(byte);
    block.handle()
}

#[track_caller]
pub fn assert_holds(zone: &Zone<'_>, handle: ZoneHandle, size: usize, byte: u8) {
    assert_eq!(*zone.pin(handle).unwrap(), vec![byte; size]);
}

pub fn map(zone: &Zone<'_>) -> Vec<(Range<u64>, BlockState)> {
    zone.blocks().collect()
}

/// All that a refusal must leave as it was.
pub fn picture(zone: &Zone<'_>) -> (ZoneUsage, Vec<(Range<u64>, BlockState)>) {
    let mut usage = zone.usage();
    usage.enough = 0;
    (usage, map(zone))
}
