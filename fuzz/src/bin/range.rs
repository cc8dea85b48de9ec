//! Offset and range allocators, and their planned moves.
#![no_main]
#![expect(unused, reason = "the modules hold tests too")]

#[path = "../../../crates/larder-core/tests/range/defragment.rs"]
mod defragment;
#[path = "../../../crates/larder-core/tests/range/device.rs"]
mod device;
#[path = "../../../crates/larder-core/tests/range/offsets.rs"]
mod offsets;
#[path = "../../../crates/larder-core/tests/range/random.rs"]
mod random;
#[path = "../../../crates/larder-core/tests/range/scene.rs"]
mod scene;
#[path = "../../../crates/larder-core/tests/range/support.rs"]
mod support;

use larder_testkit::Rng;
use support::*;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| random::steered(&mut Rng::steered_by(bytes)));
