//! Tells the tracker of the device memory that the program allocates from Vulkan.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::ptr;

use larder_sys::{keeping_errno, objects};
use larder_track::process::device::{self, Description, Heap};

use super::dlsym::next_dlsym;
use super::{Address, Word};
use crate::region;

const SUCCESS: i32 = 0;
const PHYSICAL_DEVICE_TYPE_CPU: u32 = 4;
const MEMORY_HEAP_DEVICE_LOCAL: u32 = 1;
const IMPORT_MEMORY_HOST_POINTER_INFO: u32 = 1_000_178_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Call {
    CreateDevice,
    DestroyDevice,
    AllocateMemory,
    FreeMemory,
}

/// `VkBaseInStructure`.
#[repr(C)]
struct Header {
    kind: u32,
    next: *const Header,
}

/// `VkMemoryAllocateInfo`.
#[repr(C)]
struct AllocateInfo {
    header: Header,
    bytes: u64,
    memory_type: u32,
}

/// `VkPhysicalDeviceProperties`.
#[repr(C)]
struct Properties {
    versions_and_ids: [u32; 4],
    kind: u32,
    name: [u8; 256],
    rest: [u64; 68],
}

/// `VkPhysicalDeviceMemoryProperties`.
#[repr(C)]
struct MemoryProperties {
    type_count: u32,
    /// Each type's flags, and the index of its heap.
    types: [[u32; 2]; 32],
    heap_count: u32,
    heaps: [MemoryHeap; 16],
}

#[repr(C)]
struct MemoryHeap {
    bytes: u64,
    flags: u32,
}

const _: () = assert!(size_of::<Properties>() == 824 && size_of::<MemoryProperties>() == 520);

thread_local! {
    /// The loader and the layers pass a call on through functions that they have looked up, and so
    /// through further stand-ins. This is where on the stack the program's own call is, or zero.
    static CALLED_AT: Cell<usize> = const { Cell::new(0) };
}

/// # Safety
/// `call_real` calls `real`, which is this function of Vulkan's, with these arguments.
#[inline(always)]
pub unsafe fn call(
    call: Call,
    real: Address,
    arguments: [Word; 4],
    call_real: impl FnOnce() -> Word,
) -> Word {
    let here = (&raw const arguments).addr();
    if !device::is_recorded() || here < CALLED_AT.get() {
        return call_real();
    }
    let [first, second, _, made] = arguments;
    match call {
        Call::DestroyDevice => device::destroyed(first.addr()),
        Call::FreeMemory => device::freed(first.addr(), second.addr() as u64),
        Call::CreateDevice | Call::AllocateMemory => {}
    }
    CALLED_AT.set(here);
    let result = call_real();
    CALLED_AT.set(0);
    // SAFETY: the driver has read the same arguments, and on success has written the new handle.
    unsafe {
        match call {
            _ if result.addr() as i32 != SUCCESS => {}
            Call::CreateDevice => keeping_errno(|| describe(real, first, *made.cast())),
            Call::AllocateMemory => {
                let info = &*second.cast::<AllocateInfo>();
                let mut chain = std::iter::successors(Some(&info.header), |it| it.next.as_ref());
                let is_imported = chain.any(|it| it.kind == IMPORT_MEMORY_HOST_POINTER_INFO);
                device::allocated(
                    first.addr(),
                    *made.cast(),
                    info.memory_type,
                    info.bytes,
                    is_imported,
                );
            }
            Call::DestroyDevice | Call::FreeMemory => {}
        }
    }
    result
}

/// Asks the library that has made a device. Another may know the physical device by another handle.
///
/// # Safety
/// `T` is the structure that the function of this name fills in, and zeros are a valid one.
unsafe fn ask<T>(create: Address, name: &CStr, physical: Word) -> Option<T> {
    // SAFETY: the handle is open.
    let find = |handle| Some(unsafe { next_dlsym()(handle, name.as_ptr()) });
    let function = region::outside(|| objects::with_handle_at(create, find));
    objects::forget_error();
    let function = function.filter(|&it| objects::base_at(it) == objects::base_at(create))?;
    // SAFETY: the caller's promise.
    unsafe {
        let mut answer: T = std::mem::zeroed();
        let function = transmute::<Address, unsafe extern "C" fn(Word, *mut c_void)>(function);
        function(physical, ptr::from_mut(&mut answer).cast());
        Some(answer)
    }
}

/// # Safety
/// `create` has made the device from this physical one.
#[inline(never)]
unsafe fn describe(create: Address, physical: Word, device: usize) {
    // SAFETY: the names give the types.
    let (properties, memory) = unsafe {
        (
            ask::<Properties>(create, c"vkGetPhysicalDeviceProperties", physical),
            ask::<MemoryProperties>(create, c"vkGetPhysicalDeviceMemoryProperties", physical),
        )
    };
    let heap_of_type = |index: u32| {
        let memory = memory.as_ref().filter(|it| index < it.type_count)?;
        let [_, index] = *memory.types.get(index as usize)?;
        memory.heaps.get(index as usize).map(|heap| Heap {
            index,
            bytes: heap.bytes,
            is_device_local: heap.flags & MEMORY_HEAP_DEVICE_LOCAL != 0,
        })
    };
    let name = (properties.as_ref())
        .and_then(|it| CStr::from_bytes_until_nul(&it.name).ok()?.to_str().ok());
    let description = Description {
        name: name.unwrap_or("device"),
        is_software: (properties.as_ref()).is_some_and(|it| it.kind == PHYSICAL_DEVICE_TYPE_CPU),
        heap_of_type: &heap_of_type,
    };
    device::created(device, &description);
}
