//! Loads the test kit's guest.

use std::env::{self, consts};
use std::ffi::CStr;
use std::path::{Path, PathBuf};

pub type Action = extern "C" fn();
pub type Resize = unsafe extern "C" fn(*mut u8, usize, usize) -> *mut u8;

pub struct Library(larder_testkit::Library);

/// Cargo builds the library as a dev-dependency, and puts it beside the test binary.
pub fn guest_path() -> PathBuf {
    let name = format!("{}test_guest{}", consts::DLL_PREFIX, consts::DLL_SUFFIX);
    env::current_exe().unwrap().with_file_name(name)
}

impl Library {
    pub fn guest() -> Self {
        Self::load(&guest_path())
    }

    pub fn load(path: &Path) -> Self {
        Self(larder_testkit::Library::load(path))
    }

    /// # Safety
    ///
    /// `F` is the export's type.
    pub unsafe fn function<F>(&self, name: &CStr) -> F {
        // SAFETY: passed on to the caller.
        unsafe { self.0.function(name) }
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
        self.0.unload();
    }
}
