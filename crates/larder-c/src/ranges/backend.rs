//! A range allocator's back end, as C callbacks.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::fmt;

use larder::range::Backend;

use crate::arguments::{LARDER_DEFAULT_ALIGN, Versioned, invalid};
use crate::status::Outcome;

/// Supplies a range allocator's chunks. The callbacks run under its lock, and a call that they make
/// to it fails with `LARDER_BUSY`.
#[repr(C)]
pub struct larder_range_backend {
    /// Set by `LARDER_INIT`.
    pub struct_size: usize,
    /// Passed to each callback.
    pub context: *mut c_void,
    /// The size of a chunk: a multiple of the minimum alignment.
    pub chunk_size: u64,
    /// The power of two that every offset and size is rounded up to, or 0 for 16.
    pub min_alignment: u64,
    /// What a chunk's start is aligned to, or 0 if that does not limit requests.
    pub max_alignment: u64,
    /// Creates a chunk, sets `*chunk` to a number that no other live one has, and returns 0. Any
    /// other result is a failure, whose message gives it.
    pub create_chunk:
        Option<unsafe extern "C" fn(context: *mut c_void, size: u64, chunk: *mut u64) -> i32>,
    /// Releases a chunk that was created with this size.
    pub release_chunk: Option<unsafe extern "C" fn(context: *mut c_void, chunk: u64, size: u64)>,
    /// Optional: makes the data of a new allocation.
    pub attach: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            chunk: u64,
            offset: u64,
            size: u64,
        ) -> *mut c_void,
    >,
    /// Optional: takes an allocation's data back, when its memory is free.
    pub detach: Option<unsafe extern "C" fn(context: *mut c_void, data: *mut c_void)>,
    /// Optional: brings an allocation's data up to date after a move.
    pub moved: Option<
        unsafe extern "C" fn(context: *mut c_void, data: *mut *mut c_void, chunk: u64, offset: u64),
    >,
}

// SAFETY: it is `repr(C)`, starts with its size, and holds only integers and nullable pointers.
unsafe impl Versioned for larder_range_backend {}

pub(super) struct Callbacks {
    table: larder_range_backend,
    live: BTreeSet<u64>,
}

impl Callbacks {
    /// # Safety
    ///
    /// The callbacks can be called with their context for as long as the result lives.
    pub(super) unsafe fn new(table: larder_range_backend) -> Outcome<Self> {
        if table.create_chunk.is_none() || table.release_chunk.is_none() {
            return Err(invalid(
                "a back end needs `create_chunk` and `release_chunk`",
            ));
        }
        let live = BTreeSet::new();
        Ok(Self { table, live })
    }
}

pub(super) enum ChunkError {
    Refused(i32),
    Repeated(u64),
}

impl fmt::Display for ChunkError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(code) => write!(f, "the back end returned {code}"),
            Self::Repeated(chunk) => write!(f, "the back end gave {chunk}, which is a live chunk"),
        }
    }
}

impl Backend for Callbacks {
    type Chunk = u64;
    type Pointer = (u64, u64);
    type Key = (u64, u64);
    type Data = *mut c_void;
    type Error = ChunkError;

    fn chunk_size(&self) -> u64 {
        self.table.chunk_size
    }

    fn min_alignment(&self) -> u64 {
        match self.table.min_alignment {
            0 => LARDER_DEFAULT_ALIGN as u64,
            align => align,
        }
    }

    fn max_alignment(&self) -> u64 {
        match self.table.max_alignment {
            0 => u64::MAX,
            align => align,
        }
    }

    fn create_chunk(&mut self, size: u64) -> Result<u64, ChunkError> {
        let (create, mut chunk) = (self.table.create_chunk.expect("`new` checks it"), 0);
        // SAFETY: the promise of `new`.
        match unsafe { create(self.table.context, size, &mut chunk) } {
            0 if self.live.insert(chunk) => Ok(chunk),
            0 => Err(ChunkError::Repeated(chunk)),
            code => Err(ChunkError::Refused(code)),
        }
    }

    fn release_chunk(&mut self, chunk: u64, size: u64) {
        self.live.remove(&chunk);
        let release = self.table.release_chunk.expect("`new` checks it");
        // SAFETY: the promise of `new`.
        unsafe { release(self.table.context, chunk, size) };
    }

    fn pointer(&self, chunk: &u64, offset: u64) -> (u64, u64) {
        (*chunk, offset)
    }

    fn key(&self, address: &(u64, u64)) -> (u64, u64) {
        *address
    }

    fn offset_in(&self, chunk: &u64, address: &(u64, u64)) -> Option<u64> {
        (address.0 == *chunk).then_some(address.1)
    }

    fn attach(&mut self, chunk: &u64, offset: u64, size: u64) -> *mut c_void {
        match self.table.attach {
            // SAFETY: the promise of `new`.
            Some(attach) => unsafe { attach(self.table.context, *chunk, offset, size) },
            None => std::ptr::null_mut(),
        }
    }

    fn detach(&mut self, data: *mut c_void) {
        if let Some(detach) = self.table.detach {
            // SAFETY: the promise of `new`.
            unsafe { detach(self.table.context, data) };
        }
    }

    fn moved(&mut self, data: &mut *mut c_void, chunk: &u64, offset: u64) {
        if let Some(moved) = self.table.moved {
            // SAFETY: the promise of `new`.
            unsafe { moved(self.table.context, data, *chunk, offset) };
        }
    }
}
