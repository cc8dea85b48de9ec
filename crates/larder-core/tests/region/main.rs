//! The promises of regions and pools.

mod checked_free;
mod collections;
mod corruption;
mod handle_pool;
mod model;
mod pools;
mod random;
mod refused;
mod serving;
mod setup;
mod support;

use support::*;
