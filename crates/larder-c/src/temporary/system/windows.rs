//! Windows.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;
use std::{io, ptr};

use windows_sys::Win32::Foundation::{
    CloseHandle, DuplicateHandle, EXCEPTION_ACCESS_VIOLATION, GetLastError, HANDLE, SetLastError,
    WAIT_OBJECT_0,
};
use windows_sys::Win32::System::Diagnostics::Debug::{
    AddVectoredExceptionHandler, EXCEPTION_CONTINUE_SEARCH, EXCEPTION_POINTERS,
};
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_DECOMMIT, MEM_RELEASE, MEM_RESERVE, MEMORY_BASIC_INFORMATION, PAGE_READWRITE,
    VirtualAlloc, VirtualFree, VirtualQuery,
};
use windows_sys::Win32::System::SystemServices::DLL_THREAD_DETACH;
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThread, THREAD_SYNCHRONIZE, TerminateProcess, WaitForSingleObject,
};

/// There is no `fork`.
pub(crate) fn on_fork(_: extern "C" fn(), _: extern "C" fn(), _: extern "C" fn()) {}

/// The loader calls an image's own callbacks for every thread. This one comes before the heap's.
/// Fibre-local storage would end with each fibre.
pub(crate) fn on_thread_exit(hook: unsafe extern "C" fn(*mut c_void), argument: *mut c_void) {
    type Call = (unsafe extern "C" fn(*mut c_void), *mut c_void);
    type Callback = extern "system" fn(*mut c_void, u32, *mut c_void);

    larder_sys::lasting_local! {
        static CALL: Cell<Option<Call>> = None;
    }

    extern "system" fn on_event(_: *mut c_void, reason: u32, _: *mut c_void) {
        if reason == DLL_THREAD_DETACH
            && let Some((hook, argument)) = CALL.replace(None)
        {
            // SAFETY: this thread asked for the call.
            unsafe { hook(argument) }
        }
    }

    #[used]
    #[unsafe(link_section = ".CRT$XLX")]
    static CALLBACK: Callback = on_event;

    // Linkers drop a section that nothing refers to.
    std::hint::black_box(&CALLBACK);
    CALL.set(Some((hook, argument)));
}

/// A handle to the holder, which is signalled when the thread is gone. If the system has no handle
/// left, it is never cut.
pub(crate) struct Lifeline(Cell<HANDLE>);

impl Lifeline {
    pub(crate) const fn new() -> Self {
        Self(Cell::new(ptr::null_mut()))
    }

    pub(crate) unsafe fn reset(&self) {}

    pub(crate) fn hold(&self) {
        let mut held = ptr::null_mut();
        // SAFETY: the call only writes the new handle.
        unsafe {
            let (process, thread) = (GetCurrentProcess(), GetCurrentThread());
            DuplicateHandle(
                process,
                thread,
                process,
                &mut held,
                THREAD_SYNCHRONIZE,
                0,
                0,
            );
        }
        self.0.set(held);
    }

    pub(crate) unsafe fn let_go(&self) {
        // SAFETY: `hold` made this handle.
        unsafe { CloseHandle(self.0.replace(ptr::null_mut())) };
    }

    pub(crate) fn take_if_dead(&self) -> bool {
        let held = self.0.get();
        // SAFETY: the handle is open.
        !held.is_null() && unsafe { WaitForSingleObject(held, 0) } == WAIT_OBJECT_0
    }
}

pub(crate) struct Mapping {
    pub(crate) start: usize,
    pub(crate) len: usize,
}

impl Mapping {
    pub(crate) fn new(len: usize) -> io::Result<Self> {
        // SAFETY: the system chooses unused addresses.
        let start =
            unsafe { VirtualAlloc(ptr::null(), len, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) };
        match start.expose_provenance() {
            0 => Err(io::ErrorKind::OutOfMemory.into()),
            start => Ok(Self { start, len }),
        }
    }

    fn pointer(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.start)
    }

    pub(crate) fn forbid(&self) {
        // SAFETY: the pages are this mapping's, and Rust holds no reference into them.
        unsafe { VirtualFree(self.pointer(), self.len, MEM_DECOMMIT) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: as in `forbid`.
        unsafe { VirtualFree(self.pointer(), 0, MEM_RELEASE) };
    }
}

static EXPLAIN: OnceLock<fn(usize)> = OnceLock::new();

/// A vectored handler sees a fault before any `__try` does.
pub(crate) fn on_access_fault(explain: fn(usize)) {
    if EXPLAIN.set(explain).is_ok() {
        // SAFETY: the handler's module serves the arenas, and so stays loaded.
        unsafe { AddVectoredExceptionHandler(1, Some(handle)) };
    }
}

unsafe extern "system" fn handle(exception: *mut EXCEPTION_POINTERS) -> i32 {
    // SAFETY: the system passes a valid record, and the other calls only read and restore state.
    unsafe {
        let record = &*(*exception).ExceptionRecord;
        if record.ExceptionCode == EXCEPTION_ACCESS_VIOLATION {
            let (address, error) = (record.ExceptionInformation[1], GetLastError());
            let mut found = MEMORY_BASIC_INFORMATION::default();
            VirtualQuery(
                ptr::without_provenance(address),
                &mut found,
                size_of_val(&found),
            );
            if found.State == MEM_RESERVE {
                EXPLAIN.get().inspect(|explain| explain(address));
            }
            SetLastError(error);
        }
    }
    EXCEPTION_CONTINUE_SEARCH
}

pub(crate) fn die_of_access_fault() -> ! {
    // SAFETY: it has no preconditions.
    unsafe { TerminateProcess(GetCurrentProcess(), EXCEPTION_ACCESS_VIOLATION as u32) };
    std::process::abort()
}
