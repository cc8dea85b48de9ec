//! The zone.
#![no_main]
#![expect(unused, reason = "the modules hold tests too")]

#[path = "../../../crates/larder-core/tests/zone/model.rs"]
mod model;
#[path = "../../../crates/larder-core/tests/zone/oracle.rs"]
mod oracle;
#[path = "../../../crates/larder-core/tests/zone/random.rs"]
mod random;
#[path = "../../../crates/larder-core/tests/zone/support.rs"]
mod support;

use larder_testkit::Rng;
use support::*;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| random::steered(&mut Rng::steered_by(bytes)));
