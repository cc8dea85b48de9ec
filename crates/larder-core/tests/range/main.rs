//! The promises of the offset and range allocators.

mod chunks;
mod collections;
mod defragment;
mod device;
mod offsets;
mod random;
mod refused;
mod scene;
mod starved;
mod support;
mod threads;
mod wayward;

use support::*;
