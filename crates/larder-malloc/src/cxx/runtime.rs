//! Finds the program's C++ runtime. This library cannot link to one: a C program has none, or
//! gains one later from a plug-in that it opens with `RTLD_LOCAL`.

use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::region;
use larder_sys::objects;

/// `std::get_new_handler`. The object that defines it is a C++ runtime, and not another allocator
/// that also defines `operator new`.
const GET_NEW_HANDLER: &CStr = c"_ZSt15get_new_handlerv";

type NewHandler = unsafe extern "C-unwind" fn();

/// The handler installed by `std::set_new_handler`.
pub fn new_handler() -> Option<NewHandler> {
    static GETTER: Symbol = Symbol::new(GET_NEW_HANDLER);
    let address = GETTER.find()?;
    // SAFETY: the name gives the type, and the function has no preconditions.
    unsafe { transmute::<*mut c_void, unsafe extern "C" fn() -> Option<NewHandler>>(address)() }
}

/// A function of the C++ runtime.
pub struct Symbol {
    name: &'static CStr,
    /// Its address once found in the global scope. A plug-in's may be unloaded, so is not kept.
    global: AtomicPtr<c_void>,
}

impl Symbol {
    pub const fn new(name: &'static CStr) -> Self {
        let global = AtomicPtr::new(ptr::null_mut());
        Self { name, global }
    }

    #[cold]
    pub fn find(&self) -> Option<*mut c_void> {
        let known = self.global.load(Relaxed);
        if !known.is_null() {
            return Some(known);
        }
        region::outside(|| self.look_up())
    }

    fn look_up(&self) -> Option<*mut c_void> {
        // SAFETY: `RTLD_NEXT` is a valid scope.
        if let Some(address) = unsafe { self.find_in(libc::RTLD_NEXT) } {
            self.global.store(address, Relaxed);
            return Some(address);
        }
        let found = self.find_in_any_object();
        objects::forget_error();
        found
    }

    /// Asking for the runtime by name would not do: opening an object for the first time
    /// allocates, and memory has just run out. Reopening the plug-in that needs it does not.
    fn find_in_any_object(&self) -> Option<*mut c_void> {
        // SAFETY: the handle is open.
        let find = |handle| unsafe { self.find_in(handle) };
        objects::find_map(|name| objects::with_handle(name, find))
    }

    /// # Safety
    /// `scope` is a valid first argument for `dlsym`.
    unsafe fn find_in(&self, scope: *mut c_void) -> Option<*mut c_void> {
        // SAFETY: the caller's promise.
        let look_up = |name: &CStr| unsafe { libc::dlsym(scope, name.as_ptr()) };
        let runtime = objects::base_at(look_up(GET_NEW_HANDLER))?;
        let address = look_up(self.name);
        (objects::base_at(address)? == runtime).then_some(address)
    }
}
