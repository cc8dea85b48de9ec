//! Every module that a stack has passed through, in a list that grows without a lock.

use std::ffi::{OsStr, c_int};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{env, ptr};

use super::super::{Address, Module};
use super::image::Image;
use super::loader;
use crate::os::keeping_errno;

const LIMIT: usize = 4096;
/// More than it takes to add a module.
const HEADROOM: usize = 512 << 10;
pub(super) const BYTES: usize = size_of::<[AtomicPtr<Record>; LIMIT]>();

/// Filled from the front. A record is never changed or freed.
static RECORDS: [AtomicPtr<Record>; LIMIT] = [const { AtomicPtr::new(ptr::null_mut()) }; LIMIT];

struct Record {
    module: Module,
    loader_name: Vec<u8>,
    /// Where the build ID is, as the file numbers its addresses.
    build_id_offset: usize,
}

fn record(index: usize) -> Option<&'static Record> {
    // SAFETY: a published record is complete, and lives for good.
    unsafe { RECORDS.get(index)?.load(Acquire).as_ref() }
}

pub(crate) fn modules_from(index: usize) -> Vec<Module> {
    let records = (index..LIMIT).map_while(record);
    records.map(|record| record.module.clone()).collect()
}

/// Adds the module if it is new. `None` if the list is full, or memory is out.
pub(super) fn index_of(image: &Image) -> Option<usize> {
    let (name, build_id) = (image.name(), image.build_id());
    let mut index = 0;
    loop {
        while let Some(known) = record(index) {
            let same_build = known.module.build_id == build_id;
            if same_build && (!build_id.is_empty() || known.loader_name == name) {
                return Some(index);
            }
            index += 1;
        }
        let slot = RECORDS.get(index)?;
// The allocations below would abort if they failed.
std::hint::black_box(&mut Vec::<u8>::new()).try_reserve(HEADROOM).ok()?;
        let new = Box::into_raw(Box::new(Record {
            module: Module {
                path: keeping_errno(|| absolute_path(image)),
                build_id: build_id.to_vec(),
            },
            loader_name: name.to_vec(),
            build_id_offset: build_id.as_ptr().addr().wrapping_sub(image.bias()),
        }));
        if (slot.compare_exchange(ptr::null_mut(), new, Release, Relaxed)).is_ok() {
            return Some(index);
        }
        // SAFETY: the box was never published.
        drop(unsafe { Box::from_raw(new) });
    }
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
    without_cancellation(|| file_mapped_at(image.start()?))
        .or_else(|| match image.name() {
            [] => env::current_exe().ok(),
            _ => std::path::absolute(name).ok(),
        })
        .unwrap_or_else(|| name.to_owned())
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

/// Reading a file is a cancellation point, and `malloc` must not be one.
fn without_cancellation<T>(call: impl FnOnce() -> T) -> T {
    const PTHREAD_CANCEL_DISABLE: c_int = 1;
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: c_int, previous: &mut c_int) -> c_int;
    }
    let mut previous = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut previous);
    let result = call();
    pthread_setcancelstate(previous, &mut 0);
    result
}
