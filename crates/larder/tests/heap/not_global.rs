//! A test of allocations must not pass where it can see none.

use std::panic::catch_unwind;

#[test]
fn each_check_says_that_the_heap_is_not_installed() {
    larder_testkit::isolated(|| {
        assert!(!larder::Heap::is_global());
        let checks: [fn(); 3] = [
            || larder::assert_no_alloc(|| ()),
            || larder::measure(|| ()).value,
            || drop(larder::track::forbid_allocation()),
        ];
        for check in checks {
            let message = *catch_unwind(check).unwrap_err().downcast::<&str>().unwrap();
            assert!(message.contains("#[global_allocator]"), "{message}");
        }
    });
}
