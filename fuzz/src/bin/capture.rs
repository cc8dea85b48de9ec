//! The reader of captures, and the analysis of what it accepts.
#![no_main]
#![expect(unused, reason = "the modules hold tests too")]

#[path = "../../../crates/larder-capture/tests/capture/chunks.rs"]
mod chunks;
#[path = "../../../crates/larder-capture/tests/capture/fuzzed.rs"]
mod fuzzed;
#[path = "../../../crates/larder-capture/tests/capture/script.rs"]
mod script;
#[path = "../../../crates/larder-capture/tests/capture/support.rs"]
mod support;

libfuzzer_sys::fuzz_target!(
    init: larder_fuzz::sow(&fuzzed::capture_seeds()),
    |bytes: &[u8]| { fuzzed::read_capture(bytes); }
);
