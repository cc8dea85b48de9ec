//! The promises of the zone and its asset cache.

mod blocks;
mod cache;
mod compaction;
mod model;
mod oracle;
mod policy;
mod random;
mod refused;
mod room;
mod starved;
mod support;
mod thrashing;

use support::*;
