//! Scratch and frame arenas.
#![no_main]

#[path = "../../../crates/larder/tests/arenas/random.rs"]
mod random;

use larder_testkit::Rng;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| random::steered(&mut Rng::steered_by(bytes)));
