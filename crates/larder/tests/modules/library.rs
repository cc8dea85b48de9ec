//! Loads the test kit's guest.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, mem};

pub type Action = extern "C" fn();
pub type Resize = unsafe extern "C" fn(*mut u8, usize, usize) -> *mut u8;

pub struct Library {
    path: CString,
    handle: *mut c_void,
}

/// Cargo builds the library as a dev-dependency, and puts it beside the test binary.
pub fn guest_path() -> PathBuf {
    (env::current_exe().unwrap()).with_file_name("libtest_guest.so")
}

impl Library {
    pub fn guest() -> Self {
        Self::load(&guest_path())
    }

    pub fn load(path: &Path) -> Self {
        let path = CString::new(path.as_os_str().as_bytes()).unwrap();
        // SAFETY: the library is the test kit's.
        unsafe {
            let handle = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
            assert!(!handle.is_null(), "{:?}", CStr::from_ptr(libc::dlerror()));
            Self { path, handle }
        }
    }

    /// # Safety
    ///
    /// `F` is the export's type.
    pub unsafe fn function<F>(&self, name: &CStr) -> F {
        // SAFETY: passed on to the caller.
        unsafe {
            let address = libc::dlsym(self.handle, name.as_ptr());
            assert!(!address.is_null(), "{name:?}");
            mem::transmute_copy(&address)
        }
    }

    /// An export that takes and returns nothing.
    pub fn action(&self, name: &CStr) -> Action {
        // SAFETY: the tests name only such exports.
        unsafe { self.function(name) }
    }

    pub fn resize(&self, bytes: Box<[u8]>, new_len: usize) -> Box<[u8]> {
        let len = bytes.len();
        let start = match len {
            0 => std::ptr::null_mut(),
            _ => Box::into_raw(bytes).cast(),
        };
        // SAFETY: that is the export's type and contract.
        unsafe {
            let resized = self.function::<Resize>(c"guest_resize")(start, len, new_len);
            Box::from_raw(std::ptr::slice_from_raw_parts_mut(resized, new_len))
        }
    }

    pub fn unload(self) {
        // SAFETY: the handle is open, and no thread is inside the library.
        unsafe {
            assert_eq!(libc::dlclose(self.handle), 0);
            let again = libc::dlopen(self.path.as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD);
            assert!(again.is_null(), "the library is still loaded");
        }
    }
}
