//! The loaded modules, and their stamps, which lie in the section `__DATA,__larder`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::ptr;

use super::keeping_errno;
use crate::Stamp;
pub use crate::stamp_section::Head as RoleStamp;
pub use crate::stamp_section::stamp_copy;
use crate::stamp_section::{read, stamps_in};
pub use crate::unix::stay_loaded;

unsafe extern "C" {
    pub(crate) safe static mach_task_self_: u32;
    /// Unlike `mach_vm_read_overwrite`, this is public on iOS too.
    fn vm_read_overwrite(task: u32, from: usize, len: usize, to: usize, done: &mut usize) -> c_int;
    safe fn _dyld_image_count() -> u32;
    safe fn _dyld_get_image_header(index: u32) -> *const c_void;
}

const MH_EXECUTE: u32 = 2;
const MH_DYLIB_IN_CACHE: u32 = 1 << 31;
pub(crate) const LC_SEGMENT_64: u32 = 0x19;

/// The system's `mach_header_64`.
#[repr(C)]
pub(crate) struct Header {
    magic_and_processor: [u32; 3],
    file_type: u32,
    pub commands: u32,
    commands_len: u32,
    flags: u32,
    reserved: u32,
}

/// The system's `segment_command_64`. Every load command starts with the first two fields.
#[repr(C)]
pub(crate) struct Segment {
    command: u32,
    command_len: u32,
    pub name: [u8; 16],
    address: u64,
    pub len: u64,
    place_in_file: [u64; 2],
    access: [i32; 2],
    sections: u32,
    flags: u32,
}

/// The system's `section_64`.
#[repr(C)]
struct Section {
    name: [u8; 16],
    segment: [u8; 16],
    address: u64,
    len: u64,
    rest: [u32; 8],
}

/// Puts a static among this module's stamps.
#[macro_export]
macro_rules! __stamp {
    ($type:ty, $value:expr) => {
        const _: () = {
            #[used]
            #[unsafe(link_section = "__DATA,__larder,regular,no_dead_strip")]
            static STAMP: $type = $value;
        };
    };
}

/// # Safety
///
/// `to` has room for `len` bytes.
pub(crate) unsafe fn copy_if_mapped(from: usize, to: *mut c_void, len: usize) -> bool {
    // SAFETY: the kernel checks `from`, and the caller `to`.
    unsafe { vm_read_overwrite(mach_task_self_, from, len, to.expose_provenance(), &mut 0) == 0 }
}

/// An executable or library that has stamps. If it is unloaded meanwhile, they are gone.
pub struct Module {
    base: usize,
    stamps: Range<usize>,
    pub is_executable: bool,
}

impl Module {
    pub fn path(&self) -> &[u8] {
        // SAFETY: zeros are a valid `Dl_info`, and `dladdr` fills in a C string when it succeeds.
        keeping_errno(|| unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            libc::dladdr(ptr::without_provenance(self.base), &mut found);
            let name: Option<&c_char> = found.dli_fname.as_ref();
            name.map_or(&[][..], |name| CStr::from_ptr(name).to_bytes())
        })
    }

    pub fn stamps(&self) -> impl Iterator<Item = Stamp> {
        stamps_in(self.stamps.clone())
    }

    fn at(base: usize) -> Option<Self> {
        // SAFETY: these headers are plain integers.
        unsafe {
            let header = read::<Header>(base).filter(|it| it.flags & MH_DYLIB_IN_CACHE == 0)?;
            let (mut at, mut slide) = (base + size_of::<Header>(), None);
            for _ in 0..header.commands {
                let segment = read::<Segment>(at)?;
                let sections = at + size_of::<Segment>();
                at += segment.command_len as usize;
                if segment.command != LC_SEGMENT_64 {
                    continue;
                }
                if segment.name.starts_with(b"__TEXT\0") {
                    slide = Some(base.wrapping_sub(segment.address as usize));
                }
                let stamps = (0..segment.sections as usize)
                    .map_while(|index| read::<Section>(sections + index * size_of::<Section>()))
                    .find(|section| section.name.starts_with(b"__larder\0"));
                if let Some(stamps) = stamps {
                    let start = slide?.wrapping_add(stamps.address as usize);
                    return Some(Self {
                        base,
                        stamps: start..start.saturating_add(stamps.len as usize),
                        is_executable: header.file_type == MH_EXECUTE,
                    });
                }
            }
            None
        }
    }
}

/// Shows each module that has stamps to `visit`, in the order of loading.
pub fn for_each(mut visit: impl FnMut(&Module) -> ControlFlow<()>) {
    let bases = (0.._dyld_image_count()).map(|index| _dyld_get_image_header(index).addr());
    let _ = bases
        .filter_map(Module::at)
        .try_for_each(|module| visit(&module));
}

/// The work of [`at_unload`].
pub fn at_exit(function: extern "C" fn()) {
    // SAFETY: the function is a safe one, whose module stays loaded.
    unsafe { libc::atexit(function) };
}

/// Has a function called when the process ends: a module that holds Larder is never unloaded.
#[macro_export]
macro_rules! at_unload {
    ($function:path) => {
        const _: () = {
            extern "C" fn register() {
                $crate::modules::at_exit($function);
            }
            #[used]
            #[unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs")]
            static AT_UNLOAD: extern "C" fn() = register;
        };
    };
}
pub use at_unload;
