//! Loads and unloads shared libraries.

use std::ffi::{CStr, CString, c_void};
use std::mem;
use std::path::Path;

/// A library, which stays loaded until it is closed.
#[derive(Debug)]
pub struct Library {
    path: CString,
    handle: *mut c_void,
}

impl Library {
    /// Loads one of the tests' own libraries, or one of the system's.
    pub fn load(path: impl AsRef<Path>) -> Self {
        let path = CString::new(path.as_ref().to_str().expect("a plain path")).expect("a path");
        let handle = system::open(&path);
        assert!(!handle.is_null(), "{path:?}: {}", system::last_error());
        Self { path, handle }
    }

    /// An export.
    ///
    /// # Safety
    ///
    /// `F` is its type, and it is not called once the library has been unloaded.
    pub unsafe fn function<F>(&self, name: &CStr) -> F {
        // SAFETY: passed on to the caller; the handle is open.
        unsafe {
            let address = system::find(self.handle, name);
            assert!(!address.is_null(), "{name:?}");
            mem::transmute_copy(&address)
        }
    }

    /// Lets the loader unload it, unless something else holds it.
    pub fn close(self) {
        // SAFETY: the handle is open.
        assert!(unsafe { system::close(self.handle) });
    }

    /// Closes it, and asserts that it has gone.
    pub fn unload(mut self) {
        let path = mem::take(&mut self.path);
        self.close();
        assert!(!system::is_loaded(&path), "the library is still loaded");
    }
}

#[cfg(unix)]
mod system {
    use super::*;

    pub fn open(path: &CStr) -> *mut c_void {
        // SAFETY: tests load only libraries that they trust.
        unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) }
    }

    pub fn last_error() -> String {
        // SAFETY: a call has just failed, so there is a message.
        unsafe { CStr::from_ptr(libc::dlerror()) }
            .to_string_lossy()
            .into()
    }

    pub unsafe fn find(handle: *mut c_void, name: &CStr) -> *mut c_void {
        // SAFETY: the handle is open.
        unsafe { libc::dlsym(handle, name.as_ptr()) }
    }

    pub unsafe fn close(handle: *mut c_void) -> bool {
        // SAFETY: the handle is open.
        unsafe { libc::dlclose(handle) == 0 }
    }

    pub fn is_loaded(path: &CStr) -> bool {
        // SAFETY: this loads nothing.
        !unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD) }.is_null()
    }
}

#[cfg(windows)]
mod system {
    use windows_sys::Win32::Foundation::FreeLibrary;
    use windows_sys::Win32::System::LibraryLoader::{
        GetModuleHandleA, GetProcAddress, LoadLibraryA,
    };

    use super::*;

    pub fn open(path: &CStr) -> *mut c_void {
        // SAFETY: tests load only libraries that they trust.
        unsafe { LoadLibraryA(path.as_ptr().cast()) }
    }

    pub fn last_error() -> String {
        std::io::Error::last_os_error().to_string()
    }

    pub unsafe fn find(handle: *mut c_void, name: &CStr) -> *mut c_void {
        // SAFETY: the handle is open.
        let function = unsafe { GetProcAddress(handle, name.as_ptr().cast()) };
        function.map_or(std::ptr::null_mut(), |function| function as *mut c_void)
    }

    pub unsafe fn close(handle: *mut c_void) -> bool {
        // SAFETY: the handle is open.
        unsafe { FreeLibrary(handle) != 0 }
    }

    pub fn is_loaded(path: &CStr) -> bool {
        // SAFETY: this loads nothing.
        !unsafe { GetModuleHandleA(path.as_ptr().cast()) }.is_null()
    }
}
