//! The heap, while tracking levels, limits and threads change.
#![no_main]
#![expect(unused, reason = "the modules hold tests too")]

#[path = "../../../crates/larder/tests/heap/random.rs"]
mod random;
#[path = "../../../crates/larder/tests/heap/stats.rs"]
mod stats;
#[path = "../../../crates/larder/tests/heap/support.rs"]
mod support;

use larder_testkit::Rng;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| random::steered(&mut Rng::steered_by(bytes)));
