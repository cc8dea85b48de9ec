//! Names ELF modules, and tells a library from its successor at the same address.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use larder_sys::sandbox::unless_confined;
use larder_sys::thread::without_cancellation;

use super::super::Address;
use super::super::registry::{self, Identity, record};
use super::image::Image;
use super::loader;

/// Adds the module if it is new. `None` if the list is full, or memory is out.
#[inline(never)]
pub(super) fn index_of(image: &Image) -> Option<usize> {
    let build_id = image.build_id();
    let identity = Identity {
        build_id,
        name: if build_id.is_empty() {
            image.name()
        } else {
            &[]
        },
        build_id_offset: build_id.as_ptr().addr().wrapping_sub(image.bias()),
    };
    registry::index_of(&identity, || absolute_path(image))
}

/// # Safety
///
/// A module that holds the byte before `pc` stays loaded meanwhile.
pub unsafe fn locate(pc: usize) -> Address {
    let address = pc.wrapping_sub(1);
    // Code is found without the loader's list, which takes a lock and is closed during a `fork`.
    let image = loader::image_at(address).or_else(|| loader::find_image(|it| it.holds(address)));
    let place = image.and_then(|image| Some((index_of(&image)?, image.bias())));
    let (module, bias) = place.unzip();
    Address::new(module, pc.wrapping_sub(bias.unwrap_or(0)) as u64)
}

/// Whether `address`, of a module with a build ID, still names the return address `pc`.
pub(super) fn is_still_at(pc: usize, address: Address) -> bool {
    let Some(record) = address.module().and_then(record) else {
        return false;
    };
    let (call, bias) = (
        pc.wrapping_sub(1),
        pc.wrapping_sub(address.offset() as usize),
    );
    let build_id = &record.module.build_id[..];
    loader::starts_with(
        call,
        bias,
        bias.wrapping_add(record.build_id_offset),
        build_id,
    ) || loader::image_at(call).is_some_and(|now| now.bias() == bias && now.build_id() == build_id)
}

fn absolute_path(image: &Image) -> PathBuf {
    let name = Path::new(OsStr::from_bytes(image.name()));
    if name.is_absolute() {
        return name.to_owned();
    }
    // The working directory may have changed since the module was loaded, so ask the kernel.
    let ask = || {
        without_cancellation(|| file_mapped_at(image.start()?)).or_else(|| match image.name() {
            [] => env::current_exe().ok(),
            _ => std::path::absolute(name).ok(),
        })
    };
    (unless_confined(ask).flatten()).unwrap_or_else(|| name.to_owned())
}

/// Adds the executable, and the libraries that were loaded by a relative path.
pub fn find_paths() {
    loader::find_image(|image| {
        let name = image.name();
        if name.is_empty() || name.contains(&b'/') && !name.starts_with(b"/") {
            index_of(image);
        }
        false
    });
}

fn file_mapped_at(address: usize) -> Option<PathBuf> {
    let maps = BufReader::new(File::open("/proc/self/maps").ok()?);
    maps.split(b'\n').map_while(Result::ok).find_map(|line| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
        let [start, end] = [start, end].map(|bound| usize::from_str_radix(bound, 16).ok());
        let path = fields.nth(4)?.trim_ascii_start();
        let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
        ((start?..end?).contains(&address) && !path.is_empty())
            .then(|| OsStr::from_bytes(path).into())
    })
}
