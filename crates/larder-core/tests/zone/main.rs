//! The promises of the zone and its asset cache.

mod blocks;
mod cache;
mod compaction;
mod model;
mod oracle;
mod random;
mod refused;
mod room;
mod thrashing;

use std::ops::Range;
use std::sync::mpsc::{self, Receiver};

use larder_core::zone::{Event, Request, Zone, ZoneHandle, ZoneUsage};
use larder_core::{BlockState, Watch};

/// Everything that the zone's hook hears from now on.
fn listen(zone: &Zone<'_>) -> Receiver<Event> {
    let (sender, events) = mpsc::channel();
    zone.set_hook(move |event| _ = sender.send(event));
    events
}

/// Allocates a block, and fills it with one byte.
#[track_caller]
fn filled(zone: &Zone<'_>, request: Request, byte: u8) -> ZoneHandle {
    let mut block = zone.try_alloc_pinned(request).unwrap();
    block.fill(byte);
    block.handle()
}

#[track_caller]
fn assert_holds(zone: &Zone<'_>, handle: ZoneHandle, size: usize, byte: u8) {
    assert_eq!(*zone.pin(handle).unwrap(), vec![byte; size]);
}

fn map(zone: &Zone<'_>) -> Vec<(Range<u64>, BlockState)> {
    zone.blocks().collect()
}

/// All that a refusal must leave as it was.
fn picture(zone: &Zone<'_>) -> (ZoneUsage, Vec<(Range<u64>, BlockState)>) {
    let mut usage = zone.usage();
    usage.enough = 0;
    (usage, map(zone))
}
