//! A copy of the heap inside a shared library that is loaded and unloaded.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStringExt;
use std::sync::Barrier;
use std::{env, mem, thread};

use larder_testkit::isolated;

type Allocate = extern "C" fn() -> bool;
type Count = extern "C" fn() -> usize;

struct Plugin {
    handle: *mut c_void,
    allocate: Allocate,
    threads_served_while_loading: Count,
}

// SAFETY: any thread may use a handle from `dlopen`.
unsafe impl Send for Plugin {}

/// Cargo builds the library as a dev-dependency, and puts it beside the test binary.
fn plugin_path() -> CString {
    let path = env::current_exe().unwrap();
    let path = path.with_file_name("liblarder_test_plugin.so");
    CString::new(path.into_os_string().into_vec()).unwrap()
}

impl Plugin {
    fn load() -> Self {
        // SAFETY: the library is the test kit's, and the types are those of its exports.
        unsafe {
            let handle = libc::dlopen(plugin_path().as_ptr(), libc::RTLD_NOW);
            assert!(!handle.is_null(), "{:?}", CStr::from_ptr(libc::dlerror()));
            let allocate = libc::dlsym(handle, c"plugin_allocate".as_ptr());
            let served = libc::dlsym(handle, c"plugin_threads_served_while_loading".as_ptr());
            assert!(!allocate.is_null() && !served.is_null());
            Self {
                handle,
                allocate: mem::transmute::<*mut c_void, Allocate>(allocate),
                threads_served_while_loading: mem::transmute::<*mut c_void, Count>(served),
            }
        }
    }

    fn unload(self) {
        // SAFETY: the handle is open, and no thread is inside the library.
        unsafe {
            assert_eq!(libc::dlclose(self.handle), 0);
            let again = libc::dlopen(plugin_path().as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD);
            assert!(again.is_null(), "the library is still loaded");
        }
    }
}

#[test]
fn a_first_allocation_under_the_loaders_lock_does_not_deadlock() {
    isolated(|| assert_eq!((Plugin::load().threads_served_while_loading)(), 2));
}

#[test]
fn a_thread_ends_cleanly_after_the_library_that_held_the_heap_is_unloaded() {
    isolated(|| {
        for _ in 0..3 {
            let plugin = Plugin::load();
            let (allocate, step) = (plugin.allocate, Barrier::new(2));
            thread::scope(|scope| {
                let user = scope.spawn(|| {
                    let served = allocate();
                    step.wait();
                    step.wait();
                    served
                });
                step.wait();
                // The unloading thread ends too; it first allocates in the library's destructor.
                let unloaded = scope.spawn(|| plugin.unload()).join();
                step.wait();
                assert!(user.join().unwrap() && unloaded.is_ok());
            });
        }
    });
}

#[test]
fn fork_works_after_the_library_that_held_the_heap_is_unloaded() {
    isolated(|| {
        let plugin = Plugin::load();
        assert!((plugin.allocate)());
        plugin.unload();
        let mut status = -1;
        // SAFETY: the child only exits.
        unsafe {
            match libc::fork() {
                0 => libc::_exit(0),
                child => assert_eq!(libc::waitpid(child, &mut status, 0), child),
            }
        }
        assert_eq!(status, 0);
    });
}
