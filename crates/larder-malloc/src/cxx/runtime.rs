//! Finds the program's C++ runtime. This library cannot link to one: a C program has none, or
//! gains one later from a plug-in that it opens with `RTLD_LOCAL`.

use std::ffi::{CStr, c_int, c_void};
use std::mem::{MaybeUninit, transmute};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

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
        // SAFETY: `RTLD_NEXT` is a valid scope.
        if let Some(address) = unsafe { self.find_in(libc::RTLD_NEXT) } {
            self.global.store(address, Relaxed);
            return Some(address);
        }
        let found = self.find_in_any_object();
        // SAFETY: no preconditions. It drops the errors of our look-ups, which are not the program's.
        unsafe { libc::dlerror() };
        found
    }

    /// Asking for the runtime by name would not do: opening an object for the first time
    /// allocates, and memory has just run out. Reopening the plug-in that needs it does not.
    fn find_in_any_object(&self) -> Option<*mut c_void> {
        let mut buffer = [0; libc::PATH_MAX as usize];
        for index in 0.. {
            let name = object_name(index, &mut buffer)?;
            // SAFETY: `RTLD_NOLOAD` runs no new code, and the handle is closed after its last use.
            unsafe {
                let object = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
                if !object.is_null() {
                    let found = self.find_in(object);
                    libc::dlclose(object);
                    if found.is_some() {
                        return found;
                    }
                }
            }
        }
        None
    }

    /// # Safety
    /// `scope` is a valid first argument for `dlsym`.
    unsafe fn find_in(&self, scope: *mut c_void) -> Option<*mut c_void> {
        // SAFETY: the caller's promise.
        let look_up = |name: &CStr| unsafe { libc::dlsym(scope, name.as_ptr()) };
        let runtime = object_of(look_up(GET_NEW_HANDLER))?;
        let address = look_up(self.name);
        (object_of(address)? == runtime).then_some(address)
    }
}

/// The base address of the loaded object that holds `address`.
fn object_of(address: *mut c_void) -> Option<*mut c_void> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: `dladdr` takes any address, and fills `info` in when it succeeds.
    unsafe { (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| info.assume_init().dli_fbase) }
}

/// Copies out the name of a loaded object, as `dlopen` must not be called during the walk.
fn object_name(index: usize, buffer: &mut [u8]) -> Option<&CStr> {
    struct Walk<'a> {
        skip: usize,
        buffer: &'a mut [u8],
    }

    unsafe extern "C" fn visit(
        info: *mut libc::dl_phdr_info,
        _: usize,
        walk: *mut c_void,
    ) -> c_int {
        // SAFETY: `walk` is the one below, and the loader gives each object a terminated name.
        let (walk, name) =
            unsafe { (&mut *walk.cast::<Walk>(), CStr::from_ptr((*info).dlpi_name)) };
        if walk.skip > 0 {
            walk.skip -= 1;
            return 0;
        }
        let name = name.to_bytes_with_nul();
        if let Some(room) = walk.buffer.get_mut(..name.len()) {
            room.copy_from_slice(name);
        }
        1
    }

    let mut walk = Walk {
        skip: index,
        buffer,
    };
    // SAFETY: `visit` gets the `Walk` it expects.
    let found = unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut walk).cast()) } != 0;
    CStr::from_bytes_until_nul(walk.buffer)
        .ok()
        .filter(|_| found)
}
