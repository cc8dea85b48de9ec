//! Block and linear arenas.
#![no_main]
#![expect(unused, reason = "the modules hold tests too")]

#[path = "../../../crates/larder-core/tests/arena/model.rs"]
mod model;
#[path = "../../../crates/larder-core/tests/arena/random.rs"]
mod random;
#[path = "../../../crates/larder-core/tests/arena/support.rs"]
mod support;

use larder_testkit::Rng;
use support::*;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| random::steered(&mut Rng::steered_by(bytes)));
