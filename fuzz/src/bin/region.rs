//! Regions and pools.
#![no_main]
#![expect(unused, reason = "the modules hold tests too")]

#[path = "../../../crates/larder-core/tests/region/model.rs"]
mod model;
#[path = "../../../crates/larder-core/tests/region/pools.rs"]
mod pools;
#[path = "../../../crates/larder-core/tests/region/random.rs"]
mod random;
#[path = "../../../crates/larder-core/tests/region/support.rs"]
mod support;

use larder_testkit::Rng;
use support::*;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| random::steered(&mut Rng::steered_by(bytes)));
