//! No argument is known to make Larder panic, so the boundary is tested from its source.

use std::ffi::CStr;

#[allow(dead_code, non_camel_case_types, unreachable_pub)]
#[path = "../../src/status.rs"]
mod status;

use status::{LARDER_INTERNAL_ERROR, larder_last_status, or_null, status_of};

fn last_message() -> String {
    // SAFETY: the message ends in a zero, and lasts until the next failure.
    let message = unsafe { CStr::from_ptr(status::larder_last_message()) };
    message.to_str().unwrap().into()
}

#[test]
fn a_panic_becomes_a_status_and_a_message() {
    assert_eq!(status_of(|| panic!("a defect")), LARDER_INTERNAL_ERROR);
    assert_eq!(last_message(), "Larder panicked: a defect");

    assert!(or_null::<u8>(|| std::panic::panic_any(7)).is_null());
    assert_eq!(larder_last_status(), LARDER_INTERNAL_ERROR);
    assert_eq!(last_message(), "Larder panicked: no message");
}

#[test]
fn a_long_message_is_cut_between_characters() {
    status_of(|| panic!("a{}", "é".repeat(300)));
    let kept = "é".repeat(246);
    assert_eq!(last_message(), format!("Larder panicked: a{kept}"));
}
