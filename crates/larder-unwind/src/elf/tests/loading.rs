//! Stacks while libraries come and go.

use std::ffi::{c_int, c_void};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::{env, fs, panic, ptr, thread};

use larder_testkit::isolated;

use super::super::loader::{self, HIDE_FIND_OBJECT};
use super::support::{Built, Library, checked_stack, name, stack};
use crate::{Address, after_fork, before_fork, modules_from};

/// The address of the plugin's function, and its frame in a checked stack.
fn visit(path: &Path) -> (usize, Address) {
    let library = Library::open(path);
    let stack = library.under(c"enter", checked_stack);
    let frame = stack.into_iter().find(|&frame| name(frame).0 == path);
    (library.symbol(c"enter").addr(), frame.unwrap())
}

/// Loads two libraries at one address, with one return address under two rules.
fn alternate(first: &Path, second: &Path) -> (Address, Address) {
    let visits = [first, second, first, second].map(visit);
    // Elsewhere an emulator hands out fresh addresses, and a larger frame takes more code.
    if cfg!(target_arch = "x86_64") {
        let is_reused = visits.windows(2).any(|pair| pair[0].0 == pair[1].0);
        assert!(is_reused, "no address was reused");
        assert_eq!(visits[0].1.offset(), visits[1].1.offset());
    }
    assert_eq!((visits[0].1, visits[1].1), (visits[2].1, visits[3].1));
    (visits[0].1, visits[1].1)
}

fn successors_keep_their_own_names(flags: &[&str]) {
    let (first, second) = (Built::plugin(200, flags), Built::plugin(400, flags));
    let (in_first, in_second) = alternate(&first.0, &second.0);
    assert_eq!(name(in_first).0, first.0);
    assert_eq!(name(in_second).0, second.0);
}

#[test]
fn frames_of_an_unloaded_library_keep_their_names() {
    isolated(|| successors_keep_their_own_names(&[]));
}

#[test]
fn frames_of_an_unloaded_library_keep_their_names_without_build_ids() {
    isolated(|| successors_keep_their_own_names(&["-Wl,--build-id=none"]));
}

#[test]
fn frames_of_an_unloaded_library_keep_their_names_on_an_older_c_library() {
    isolated(|| {
        HIDE_FIND_OBJECT.set(()).unwrap();
        successors_keep_their_own_names(&[]);
    });
}

#[test]
fn a_library_rebuilt_in_place_is_a_new_module() {
    isolated(|| {
        let old = Built::plugin(200, &["-Wl,--build-id=0x0123456789abcdef"]);
        let new = Built::plugin(400, &["-Wl,--build-id=0x0123456789abcdee"]);
        let before = visit(&old.0).1;
        fs::rename(&new.0, &old.0).unwrap();
        let after = visit(&old.0).1;
        let [before, after] = [before, after].map(|frame| modules_from(frame.module().unwrap()));
        assert_eq!(before[0].build_id, 0x0123_4567_89ab_cdef_u64.to_be_bytes());
        assert_eq!(after[0].build_id, 0x0123_4567_89ab_cdee_u64.to_be_bytes());
    });
}

#[test]
fn a_library_opened_by_a_relative_path_gets_an_absolute_one() {
    isolated(|| {
        let built = Built::plugin(64, &[]);
        env::set_current_dir(built.0.parent().unwrap()).unwrap();
        let library = Library::open(&Path::new(".").join(built.0.file_name().unwrap()));
        env::set_current_dir("/").unwrap();
        let (stack, _) = library.under(c"enter", stack);
        assert!(stack.into_iter().any(|frame| name(frame).0 == built.0));
    });
}

#[test]
fn only_what_came_with_the_program_counts_as_permanent() {
    let built = Built::plugin(64, &[]);
    let library = Library::open(&built.0);
    let is_permanent = |code: usize| loader::is_permanent(&loader::image_at(code).unwrap());
    assert!(is_permanent((visit as *const ()).addr()));
    assert!(is_permanent((libc::qsort as *const ()).addr()));
    assert!(!is_permanent(library.symbol(c"enter").addr()));
}

fn capture_beside_loading_and_panics() {
    let plugins = [100, 200, 300].map(|frame_bytes| Built::plugin(frame_bytes, &[]));
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                panic::catch_unwind(|| panic::resume_unwind(Box::new(()))).unwrap_err();
            }
        });
        let visitors = plugins.each_ref().map(|plugin| {
            scope.spawn(|| {
                for _ in 0..300 {
                    assert_eq!(name(visit(&plugin.0).1).0, plugin.0);
                }
            })
        });
        let results = visitors.map(|visitor| visitor.join());
        done.store(true, Relaxed);
        assert!(results.iter().all(Result::is_ok));
    });
    let modules = modules_from(0);
    for plugin in &plugins {
        assert_eq!(
            modules
                .iter()
                .filter(|module| module.path == plugin.0)
                .count(),
            1
        );
    }
}

#[test]
fn a_stack_is_captured_while_other_threads_load_libraries_or_panic() {
    isolated(capture_beside_loading_and_panics);
}

#[test]
fn a_stack_is_captured_while_other_threads_load_libraries_or_panic_on_an_older_c_library() {
    isolated(|| {
        HIDE_FIND_OBJECT.set(()).unwrap();
        capture_beside_loading_and_panics();
    });
}

/// Runs `call` with the lock on the loader's list of modules.
fn holding_the_loaders_lock(mut call: &mut dyn FnMut()) {
    unsafe extern "C" fn visit(_: *mut libc::dl_phdr_info, _: usize, call: *mut c_void) -> c_int {
        // SAFETY: it is the closure below.
        unsafe { (*call.cast::<&mut dyn FnMut()>())() };
        1
    }
    // SAFETY: the callback expects this data.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut call).cast()) };
}

#[test]
fn a_stack_is_captured_under_the_loaders_lock_on_an_older_c_library() {
    isolated(|| {
        HIDE_FIND_OBJECT.set(()).unwrap();
        let mut broken = true;
        holding_the_loaders_lock(&mut || broken = stack().1);
        assert!(!broken);
    });
}

#[test]
#[ignore = "needs glibc 2.35 or later"]
fn a_capture_does_not_wait_for_the_loaders_lock() {
    isolated(|| {
        let (start, started) = mpsc::channel();
        let mut capturer = Some(thread::spawn(move || started.recv().map(|()| stack().1)));
        holding_the_loaders_lock(&mut || {
            start.send(()).unwrap();
            assert_eq!(capturer.take().unwrap().join().unwrap(), Ok(false));
        });
    });
}

fn fork_beside_captures() {
    // Without a build ID, every capture asks the loader.
    let built = Built::plugin(64, &["-Wl,--build-id=none"]);
    let library = Library::open(&built.0);
    let done = AtomicBool::new(false);
    let fork_and_capture = || {
        before_fork();
        // SAFETY: the child only captures a stack, and leaves without running destructors.
        unsafe {
            let child = libc::fork();
            after_fork();
            if child == 0 {
                libc::alarm(300);
                libc::_exit(library.under(c"enter", stack).1.into());
            }
            let mut status = -1;
            libc::waitpid(child, ptr::from_mut(&mut status), 0);
            status
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                library.under(c"enter", stack);
            }
        });
        let failure = (0..100)
            .map(|_| fork_and_capture())
            .find(|&status| status != 0);
        done.store(true, Relaxed);
        assert_eq!(failure, None);
    });
}

#[test]
fn a_forked_child_captures_stacks() {
    isolated(fork_beside_captures);
}

#[test]
fn a_forked_child_captures_stacks_on_an_older_c_library() {
    isolated(|| {
        HIDE_FIND_OBJECT.set(()).unwrap();
        fork_beside_captures();
    });
}
