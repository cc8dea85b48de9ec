//! The loaded modules, and their stamps, which lie in the section `.larder`.

use std::cell::OnceCell;
use std::ffi::c_void;
use std::ops::{ControlFlow, Range};
use std::ptr;

use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::Diagnostics::Debug::{
    IMAGE_FILE_HEADER, IMAGE_SECTION_HEADER, ReadProcessMemory,
};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleFileNameW,
    GetModuleHandleExW, GetModuleHandleW,
};
use windows_sys::Win32::System::Memory::{MEM_IMAGE, MEMORY_BASIC_INFORMATION, VirtualQuery};
use windows_sys::Win32::System::ProcessStatus::K32EnumProcessModules;
use windows_sys::Win32::System::SystemServices::IMAGE_DOS_HEADER;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::keeping_errno;
pub use crate::stamp_section::Head as RoleStamp;
pub use crate::stamp_section::stamp_copy;
use crate::stamp_section::{read, stamps_in};
use crate::{Stamp, process};

/// More than a process can hold in practice: each takes 64 KiB of addresses and a file.
const MAX_MODULES: usize = 2048;
/// Listing fails if another thread changes the list meanwhile.
const ATTEMPTS: usize = 100;
/// A path is only shown, and a longer one is cut short.
const PATH_UNITS: usize = 260;

/// Puts a static among this module's stamps.
#[macro_export]
macro_rules! __stamp {
    ($type:ty, $value:expr) => {
        const _: () = {
            #[used]
            #[unsafe(link_section = ".larder")]
            static STAMP: $type = $value;

            // Linkers drop a section that nothing refers to, but keep what a constructor uses.
            extern "C" fn refer() {
                ::std::hint::black_box(&STAMP);
            }
            #[used]
            #[unsafe(link_section = ".CRT$XCU")]
            static REFER: extern "C" fn() = refer;
        };
    };
}

/// # Safety
///
/// `to` has room for `len` bytes.
pub(crate) unsafe fn copy_if_mapped(from: usize, to: *mut c_void, len: usize) -> bool {
    let from = ptr::without_provenance(from);
    // SAFETY: the kernel checks `from`, and the caller `to`.
    keeping_errno(|| unsafe {
        ReadProcessMemory(GetCurrentProcess(), from, to, len, ptr::null_mut())
    }) != 0
}

/// An executable or library. If it is unloaded meanwhile, it has no stamps.
pub struct Module {
    handle: HMODULE,
    stamps: Range<usize>,
    path: OnceCell<([u8; 3 * PATH_UNITS], usize)>,
    pub is_executable: bool,
}

impl Module {
    pub fn path(&self) -> &[u8] {
        let (bytes, len) = self.path.get_or_init(|| {
            let mut wide = [0; PATH_UNITS];
            // SAFETY: the call is told the buffer's length, and checks the handle.
            let units = keeping_errno(|| unsafe {
                GetModuleFileNameW(self.handle, wide.as_mut_ptr(), PATH_UNITS as u32)
            });
            let (mut bytes, mut len) = ([0; 3 * PATH_UNITS], 0);
            for letter in char::decode_utf16(wide.into_iter().take(units as usize)) {
                let letter = letter.unwrap_or(char::REPLACEMENT_CHARACTER);
                len += letter.encode_utf8(&mut bytes[len..]).len();
            }
            (bytes, len)
        });
        &bytes[..*len]
    }

    pub fn stamps(&self) -> impl Iterator<Item = Stamp> {
        stamps_in(self.stamps.clone())
    }
}

/// The start of a module, copied at once, since it nearly always holds all of the headers.
struct Headers {
    base: usize,
    start: [u8; 2048],
}

impl Headers {
    /// # Safety
    ///
    /// Any bytes are a valid `T`.
    unsafe fn at<T>(&self, offset: usize) -> Option<T> {
        // SAFETY: passed on to the caller.
        unsafe {
            match self.start.get(offset..offset + size_of::<T>()) {
                Some(bytes) => Some(bytes.as_ptr().cast::<T>().read_unaligned()),
                None => read(self.base + offset),
            }
        }
    }
}

fn stamp_section(base: usize) -> Option<Range<usize>> {
    const SIGNATURE_LEN: usize = 4;
    // SAFETY: these headers are plain integers.
    unsafe {
        let headers = Headers {
            base,
            start: read(base)?,
        };
        let offset = usize::try_from(headers.at::<IMAGE_DOS_HEADER>(0)?.e_lfanew).ok()?;
        let file = headers.at::<IMAGE_FILE_HEADER>(offset + SIGNATURE_LEN)?;
        let table =
            offset + SIGNATURE_LEN + size_of_val(&file) + usize::from(file.SizeOfOptionalHeader);
        let section = ((table..).step_by(size_of::<IMAGE_SECTION_HEADER>()))
            .take(file.NumberOfSections.into())
            .map_while(|offset| headers.at::<IMAGE_SECTION_HEADER>(offset))
            .find(|section| section.Name == *b".larder\0")?;
        let start = base + section.VirtualAddress as usize;
        Some(start..start + section.Misc.VirtualSize as usize)
    }
}

fn with_loader_locked<R>(work: impl FnOnce() -> R) -> R {
    #[link(name = "ntdll", kind = "raw-dylib")]
    unsafe extern "system" {
        fn LdrLockLoaderLock(flags: u32, outcome: *mut u32, cookie: *mut usize) -> i32;
        fn LdrUnlockLoaderLock(flags: u32, cookie: usize) -> i32;
    }

    let mut cookie = 0;
    // SAFETY: without flags the call waits, and needs no outcome. The lock is recursive.
    let is_locked = unsafe { LdrLockLoaderLock(0, ptr::null_mut(), &mut cookie) } == 0;
    let result = work();
    if is_locked {
        // SAFETY: this thread has just been given the cookie.
        unsafe { LdrUnlockLoaderLock(0, cookie) };
    }
    result
}

/// A copy that could not see its host would keep a heap of its own, so failing ends the process.
fn list(handles: &mut [HMODULE; MAX_MODULES]) -> &[HMODULE] {
    let (room, mut needed) = (size_of_val(handles) as u32, 0);
    // SAFETY: the call is told the buffer's length.
    let attempt = |_| unsafe {
        K32EnumProcessModules(GetCurrentProcess(), handles.as_mut_ptr(), room, &mut needed) != 0
    };
    // The call takes no lock itself, and Wine's crashes if a module is unloaded meanwhile.
    let is_listed = keeping_errno(|| with_loader_locked(|| (0..ATTEMPTS).any(attempt)));
    if !is_listed || needed > room {
        process::warn(format_args!(
            "cannot list the modules, or there are more than {MAX_MODULES}"
        ));
        std::process::abort();
    }
    &handles[..needed as usize / size_of::<HMODULE>()]
}

fn with_stamps(handle: HMODULE) -> Option<Module> {
    Some(Module {
        handle,
        stamps: stamp_section(handle.addr())?,
        path: OnceCell::new(),
        // SAFETY: null names the executable.
        is_executable: handle == unsafe { GetModuleHandleW(ptr::null()) },
    })
}

/// Shows each module that has stamps to `visit`, in the order of loading.
pub fn for_each(mut visit: impl FnMut(&Module) -> ControlFlow<()>) {
    let mut handles = [ptr::null_mut(); MAX_MODULES];
    let mut modules = list(&mut handles).iter().copied().filter_map(with_stamps);
    let _ = modules.try_for_each(|module| visit(&module));
}

/// The module that is mapped at an address, if it has stamps. It takes no lock of the loader's.
pub fn at(address: usize) -> Option<Module> {
    let mut found = MEMORY_BASIC_INFORMATION::default();
    let (address, len) = (ptr::without_provenance(address), size_of_val(&found));
    // SAFETY: the address is only looked up, and the call is told the structure's length.
    let is_found = keeping_errno(|| unsafe { VirtualQuery(address, &mut found, len) }) != 0;
    (is_found && found.Type == MEM_IMAGE).then(|| with_stamps(found.AllocationBase))?
}

pub fn stay_loaded() {
    static HERE: u16 = 0;
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    // SAFETY: with these flags, the address is only looked up.
    keeping_errno(|| unsafe { GetModuleHandleExW(flags, &HERE, &mut ptr::null_mut()) });
}

/// Has a function called after the module's destructors. Each module has an `atexit` list of its
/// own, which runs backwards.
#[macro_export]
macro_rules! at_unload {
    ($function:path) => {
        const _: () = {
            unsafe extern "C" {
                safe fn atexit(function: extern "C" fn()) -> std::ffi::c_int;
            }
            extern "C" fn register() {
                atexit($function);
            }
            #[used]
            #[unsafe(link_section = ".CRT$XCB")]
            static AT_UNLOAD: extern "C" fn() = register;
        };
    };
}
pub use at_unload;
