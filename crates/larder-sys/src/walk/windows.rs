//! Windows walks a stack by the unwind data that every function has.

use std::ffi::{OsString, c_void};
use std::os::windows::ffi::OsStringExt;
use std::{ptr, slice};

use windows_sys::Win32::System::Diagnostics::Debug::{
    IMAGE_DEBUG_DIRECTORY, IMAGE_DEBUG_TYPE_CODEVIEW, IMAGE_DIRECTORY_ENTRY_DEBUG,
    IMAGE_NT_HEADERS64, RtlCaptureStackBackTrace, RtlPcToFileHeader,
};
use windows_sys::Win32::System::LibraryLoader::{GetModuleFileNameW, GetModuleHandleW};
use windows_sys::Win32::System::SystemServices::IMAGE_DOS_HEADER;

use super::LoadedImage;
use crate::keeping_errno;

const LONGEST_PATH: usize = 32_768;

#[inline(always)]
pub fn return_addresses(out: &mut [usize]) -> usize {
    // SAFETY: the call is told the buffer's length.
    unsafe {
        RtlCaptureStackBackTrace(
            0,
            out.len() as u32,
            out.as_mut_ptr().cast(),
            ptr::null_mut(),
        )
    }
    .into()
}

/// A PE file as the loader has mapped it.
struct Image {
    base: *mut c_void,
    headers: IMAGE_NT_HEADERS64,
}

/// The start of the record that leads to a PDB.
#[repr(C)]
struct CodeView {
    signature: [u8; 4],
    guid_and_age: [u8; 20],
}

impl Image {
    /// # Safety
    ///
    /// A module is loaded at `base`, and stays while the result is used.
    unsafe fn new(base: *mut c_void) -> Self {
        // SAFETY: the loader has checked these two headers.
        let headers = unsafe {
            let offset = base.cast::<IMAGE_DOS_HEADER>().read_unaligned().e_lfanew;
            base.byte_offset(offset as isize)
                .cast::<IMAGE_NT_HEADERS64>()
                .read_unaligned()
        };
        Self { base, headers }
    }

    fn len(&self) -> usize {
        self.headers.OptionalHeader.SizeOfImage as usize
    }

    /// # Safety
    ///
    /// Any bytes are a valid `T`.
    unsafe fn read<T>(&self, offset: usize) -> Option<T> {
        // SAFETY: all of an image is mapped.
        (offset != 0 && offset + size_of::<T>() <= self.len())
            .then(|| unsafe { self.base.byte_add(offset).cast::<T>().read_unaligned() })
    }

    fn code_view(&self) -> Option<CodeView> {
        const ENTRY: usize = size_of::<IMAGE_DEBUG_DIRECTORY>();
        let (optional, index) = (&self.headers.OptionalHeader, IMAGE_DIRECTORY_ENTRY_DEBUG);
        let directory = Some(optional.DataDirectory[usize::from(index)])
            .filter(|_| u32::from(index) < optional.NumberOfRvaAndSizes)?;
        let offsets = (directory.VirtualAddress as usize..).step_by(ENTRY);
        // SAFETY: both structures are plain integers.
        unsafe {
            (offsets.take(directory.Size as usize / ENTRY))
                .map_while(|offset| self.read::<IMAGE_DEBUG_DIRECTORY>(offset))
                .filter(|entry| entry.Type == IMAGE_DEBUG_TYPE_CODEVIEW)
                .filter_map(|entry| self.read::<CodeView>(entry.AddressOfRawData as usize))
                .find(|record| record.signature == *b"RSDS")
        }
    }

    fn name<'a>(&self, buffer: &'a mut [u16]) -> &'a [u16] {
        // SAFETY: the call is told the buffer's length.
        let len = keeping_errno(|| unsafe {
            GetModuleFileNameW(self.base, buffer.as_mut_ptr(), buffer.len() as u32)
        });
        &buffer[..len as usize]
    }

    fn show_to<R>(&self, visit: impl Fn(LoadedImage) -> R) -> R {
        let describe = |build_id: &[u8], name: &[u8]| {
            visit(LoadedImage {
                addresses: self.base.addr()..self.base.addr() + self.len(),
                build_id,
                name,
                path: &|| OsString::from_wide(self.name(&mut vec![0; LONGEST_PATH])).into(),
            })
        };
        if let Some(record) = self.code_view() {
            return describe(&record.guid_and_age, &[]);
        }
        // What a symbol server knows a file by. Two libraries may well share it.
        let stamp =
            [self.headers.FileHeader.TimeDateStamp, self.len() as u32].map(u32::to_le_bytes);
        let mut buffer = [0; 260];
        // SAFETY: null names the executable.
        let name = match self.base == unsafe { GetModuleHandleW(ptr::null()) } {
            true => &[],
            false => self.name(&mut buffer),
        };
        // SAFETY: the same memory, as bytes.
        let name = unsafe { slice::from_raw_parts(name.as_ptr().cast(), size_of_val(name)) };
        describe(stamp.as_flattened(), name)
    }
}

pub unsafe fn with_image_at<R>(address: usize, visit: impl Fn(LoadedImage) -> R) -> Option<R> {
    let mut base = ptr::null_mut();
    // SAFETY: the address is only compared, and the caller keeps its module loaded.
    let image = unsafe {
        RtlPcToFileHeader(ptr::without_provenance(address), &mut base);
        (!base.is_null()).then(|| Image::new(base))?
    };
    Some(image.show_to(visit))
}
