//! Apple's systems walk a stack by the frame pointers that their calling convention requires.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, mem, ptr};

use super::LoadedImage;
use crate::keeping_errno;
use crate::modules::{Header, LC_SEGMENT_64, Segment};

const LC_UUID: u32 = 0x1b;

unsafe extern "C" {
    safe fn _NSGetMachExecuteHeader() -> *const Header;
}

#[inline(always)]
pub fn return_addresses(out: &mut [usize]) -> usize {
    // SAFETY: the call is told the buffer's length.
    let len = unsafe { libc::backtrace(out.as_mut_ptr().cast(), out.len() as libc::c_int) };
    len.try_into().unwrap_or(0)
}

/// A Mach-O file as the loader has mapped it.
struct Image {
    header: *const Header,
    code_len: usize,
    uuid: Option<[u8; 16]>,
}

impl Image {
    /// # Safety
    ///
    /// A module is loaded at `header`, and stays while the result is used.
    unsafe fn new(header: *const Header) -> Self {
        let mut image = Self {
            header,
            code_len: 0,
            uuid: None,
        };
        // SAFETY: the loader has checked the commands, which follow the header.
        unsafe {
            let mut command = header.add(1).cast::<[u32; 2]>();
            for _ in 0..(*header).commands {
                let [kind, len] = command.read();
                let segment =
                    (kind == LC_SEGMENT_64).then(|| command.cast::<Segment>().read_unaligned());
                if let Some(code) = segment.filter(|it| it.name.starts_with(b"__TEXT\0")) {
                    image.code_len = code.len as usize;
                } else if kind == LC_UUID {
                    image.uuid = Some(command.add(1).cast::<[u8; 16]>().read());
                }
                command = command.byte_add(len as usize);
            }
        }
        image
    }

    fn described_if_at<'a>(
        &'a self,
        address: usize,
        name: &'a [u8],
        path: &'a dyn Fn() -> PathBuf,
    ) -> Option<LoadedImage<'a>> {
        let addresses = self.header.addr()..self.header.addr() + self.code_len;
        addresses.contains(&address).then(|| LoadedImage {
            addresses,
            build_id: self.uuid.as_ref().map_or(&[], |uuid| uuid),
            name: if self.uuid.is_some() { &[] } else { name },
            path,
        })
    }
}

pub unsafe fn with_image_at<R>(address: usize, visit: impl Fn(LoadedImage) -> R) -> Option<R> {
    // `dladdr` also searches the symbols, which is slow in a large executable.
    // SAFETY: the executable stays loaded.
    let executable = unsafe { Image::new(_NSGetMachExecuteHeader()) };
    let own_path = || env::current_exe().unwrap_or_default();
    if let Some(image) = executable.described_if_at(address, &[], &own_path) {
        return Some(visit(image));
    }
    // SAFETY: zeros are a valid `Dl_info`. What `dladdr` fills in lasts while the module is loaded.
    let (image, name) = unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        let address = ptr::without_provenance::<c_void>(address);
        if keeping_errno(|| libc::dladdr(address, &mut found)) == 0 || found.dli_fname.is_null() {
            return None;
        }
        (
            Image::new(found.dli_fbase.cast()),
            CStr::from_ptr(found.dli_fname).to_bytes(),
        )
    };
    let path = || Path::new(OsStr::from_bytes(name)).to_owned();
    image.described_if_at(address, name, &path).map(visit)
}
