//! Every module that a stack has passed through, in a list that grows without a lock.
// Only the ELF unwinder reads a record back, and some systems have no unwinder.
#![cfg_attr(
    not(all(target_os = "linux", target_arch = "x86_64")),
    allow(dead_code)
)]

use std::path::PathBuf;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Module;
use larder_sys::keeping_errno;

const LIMIT: usize = 4096;
/// More than it takes to add a module.
const HEADROOM: usize = 512 << 10;
pub(super) const BYTES: usize = size_of::<[AtomicPtr<Record>; LIMIT]>();

/// Filled from the front. A record is never changed or freed.
static RECORDS: [AtomicPtr<Record>; LIMIT] = [const { AtomicPtr::new(ptr::null_mut()) }; LIMIT];

/// What tells one module's file from another's.
pub(super) struct Identity<'a> {
    pub(super) build_id: &'a [u8],
    /// Empty if the build ID is enough.
    pub(super) name: &'a [u8],
    /// Where the build ID is, as the file numbers its addresses.
    pub(super) build_id_offset: usize,
}

pub(super) struct Record {
    pub(super) module: Module,
    name: Vec<u8>,
    pub(super) build_id_offset: usize,
}

pub(super) fn record(index: usize) -> Option<&'static Record> {
    // SAFETY: a published record is complete, and lives for good.
    unsafe { RECORDS.get(index)?.load(Acquire).as_ref() }
}

/// The modules that addresses refer to.
pub fn modules_from(index: usize) -> Vec<Module> {
    let records = (index..LIMIT).map_while(record);
    records.map(|record| record.module.clone()).collect()
}

/// Adds the module if it is new. `None` if the list is full, or memory is out.
pub(super) fn index_of(identity: &Identity, path: impl Fn() -> PathBuf) -> Option<usize> {
    let mut index = 0;
    loop {
        while let Some(known) = record(index) {
            if known.module.build_id == identity.build_id && known.name == identity.name {
                return Some(index);
            }
            index += 1;
        }
        let slot = RECORDS.get(index)?;
        // The allocations below would abort if they failed.
        std::hint::black_box(&mut Vec::<u8>::new())
            .try_reserve(HEADROOM)
            .ok()?;
        let new = Box::into_raw(Box::new(Record {
            module: Module {
                path: keeping_errno(&path),
                build_id: identity.build_id.to_vec(),
            },
            name: identity.name.to_vec(),
            build_id_offset: identity.build_id_offset,
        }));
        if (slot.compare_exchange(ptr::null_mut(), new, Release, Relaxed)).is_ok() {
            return Some(index);
        }
        // SAFETY: the box was never published.
        drop(unsafe { Box::from_raw(new) });
    }
}
