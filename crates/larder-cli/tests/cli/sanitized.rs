//! `larder run` on programs with the bugs that a sanitizer finds.

use crate::support::{Sandbox, assert_says, figure, stderr, stdout, success};

#[test]
fn a_delete_with_a_wrong_size_is_harmless_and_guard_names_it() {
    let sandbox = Sandbox::new();
    sandbox.compile("sanitized.cpp", "game", &["-fsized-deallocation"]);
    success(sandbox.run(&["./game", "wrong-size"]));
    let output = success(sandbox.run(&["--track=guard", "./game", "wrong-size"]));
    assert_says(&output, "(204 bytes): it was freed as 4 bytes");
    assert_eq!(figure(&output, "faults"), Some(1), "{}", stderr(&output));
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs GCC's sanitizers"]
fn a_sanitizer_keeps_its_heap_and_the_tracker_counts_it() {
    // Older sanitizers now and then find their addresses taken, if mappings are placed at random.
    // SAFETY: it changes only how this thread's children are laid out.
    unsafe { libc::personality(libc::ADDR_NO_RANDOMIZE as _) };
    let sandbox = Sandbox::new();
    for sanitizer in ["-fsanitize=thread", "-fsanitize=address"] {
        sandbox.compile("sanitized.cpp", "game", &[sanitizer]);
        let output = success(sandbox.run(&["-o", "a.larder", "./game", "none"]));
        assert!(!stdout(&output).contains("san.so"), "{}", stdout(&output));
        let allocations = figure(&output, "allocations").unwrap();
        assert!((2000..2100).contains(&allocations), "{}", stderr(&output));
    }
    let mut command = sandbox.larder(&["./game", "mismatch"]);
    let output = command.env("ASAN_OPTIONS", "symbolize=0").output().unwrap();
    assert_says(&output, "alloc-dealloc-mismatch");
}
