//! Stacks of every shape.

use std::hint::black_box;
use std::sync::LazyLock;

use super::support::{Built, Library, checked_stack, name, stack};
use crate::{Address, Captured, capture};

/// The library stays loaded after its file is gone.
static FRAMES: LazyLock<Library> = LazyLock::new(|| Library::open(&Built::frames().0));

fn is_in_test_library(address: &&Address) -> bool {
    name(**address).0.extension().is_some_and(|end| end == "so")
}

#[inline(never)]
fn nested<T>(depth: usize, probe: &mut dyn FnMut() -> T) -> T {
    black_box(match depth {
        0 => probe(),
        _ => nested(black_box(depth - 1), probe),
    })
}

#[test]
fn rust_frames_match_libgcc() {
    assert!(nested(40, &mut checked_stack).len() > 40);
}

#[test]
fn a_deep_stack_is_cut_to_the_buffer_and_is_not_broken() {
    for len in [0, 1, 12, 64] {
        let mut out = vec![Address::default(); len];
        let captured = nested(100, &mut || capture(&mut out));
        assert_eq!(captured, Captured { len, broken: false });
        assert!(out.iter().all(|address| address.module().is_some()));
    }
}

#[test]
fn optimised_frames_without_frame_pointers_match_libgcc() {
    let functions = [
        c"plain",
        c"with_alloca",
        c"realigned",
        c"realigned_with_alloca",
        c"large",
        c"through_templates",
    ];
    for (index, function) in functions.into_iter().enumerate() {
        // Every depth puts the page boundaries elsewhere.
        for depth in 0..60 {
            let stack = nested(depth, &mut || FRAMES.under(function, checked_stack));
            assert!(stack.iter().filter(is_in_test_library).count() > index);
        }
    }
}

#[test]
fn a_callback_from_the_c_library_matches_libgcc() {
    let stack = FRAMES.under(c"through_libc", checked_stack);
    assert_eq!(stack.iter().filter(is_in_test_library).count(), 3);
}

#[test]
fn a_signal_handler_on_its_own_stack_has_its_frames() {
    let (stack, _) = FRAMES.under(c"in_signal_handler", stack);
    assert!(stack.iter().filter(is_in_test_library).count() >= 3);
    #[cfg(target_arch = "x86_64")]
    FRAMES.under(c"in_signal_handler", checked_stack);
}

#[test]
fn a_fiber_has_its_own_frames_only() {
    for _ in 0..3 {
        let (stack, _) = FRAMES.under(c"in_fiber", stack);
        assert_eq!(stack.iter().filter(is_in_test_library).count(), 3);
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn unwind_data_that_points_into_a_guard_page_breaks_the_stack_and_keeps_errno() {
    for _ in 0..3 {
        let (stack, broken) = FRAMES.under(c"under_wrong_unwind_data", || {
            // SAFETY: the location is this thread's `errno`.
            unsafe { *libc::__errno_location() = libc::EDOM };
            let stack = stack();
            assert_eq!(
                std::io::Error::last_os_error().raw_os_error(),
                Some(libc::EDOM)
            );
            stack
        });
        assert!(broken && is_in_test_library(&stack.last().unwrap()));
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn generated_code_ends_the_stack_with_its_bare_address() {
    let (stack, broken) = FRAMES.under(c"under_generated_code", stack);
    let last = stack.last().unwrap();
    assert!(broken);
    assert_eq!((last.module(), last.offset() % 4096), (None, 3));
}

#[test]
fn a_library_without_unwind_data_is_named_and_ends_the_stack() {
    let built = Built::plugin(
        64,
        &["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"],
    );
    let (stack, broken) = Library::open(&built.0).under(c"enter", stack);
    assert!(broken);
    assert_eq!(name(*stack.last().unwrap()).0, built.0);
}
