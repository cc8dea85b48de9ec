//! A back end with no memory behind it, which keeps a ledger and fails on request.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use larder_core::range::{Backend, RangeAllocator, RangeError, RangeHandle};

pub type Ranges = RangeAllocator<Device>;
pub type Error = RangeError<&'static str>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub chunk: usize,
    pub offset: u64,
}

#[derive(Default)]
pub struct Ledger {
    /// How many chunks were asked for. Each is named by its request's number.
    pub requests: usize,
    pub refused: Range<usize>,
    pub max_chunks: Option<usize>,
    /// The size of each live chunk.
    pub chunks: BTreeMap<usize, u64>,
    pub attached: BTreeSet<Address>,
    pub reports: Vec<Error>,
    /// The method whose next call panics.
    pub panics_in: Option<&'static str>,
    pub has_one_key: bool,
}

#[derive(Clone)]
pub struct Device {
    chunk_size: u64,
    min_alignment: u64,
    pub ledger: Rc<RefCell<Ledger>>,
}

impl Device {
    pub fn new(chunk_size: u64, min_alignment: u64) -> Self {
        Self {
            chunk_size,
            min_alignment,
            ledger: Rc::default(),
        }
    }

    pub fn plain(&self) -> Ranges {
        Ranges::new(self.clone()).unwrap()
    }

    pub fn tiered(&self) -> Ranges {
        Ranges::tiered(self.clone()).unwrap()
    }

    /// The sizes of the live chunks, oldest first.
    pub fn chunks(&self) -> Vec<u64> {
        self.ledger.borrow().chunks.values().copied().collect()
    }

    pub fn assert_all_returned(&self) {
        assert_eq!(self.chunks(), []);
        assert_eq!(self.ledger.borrow().attached, BTreeSet::new());
    }

    fn enter(&self, method: &str) {
        let due = (self.ledger.borrow_mut().panics_in).take_if(|name| *name == method);
        assert!(due.is_none(), "the device was lost in {method}");
    }
}

impl Backend for Device {
    type Chunk = usize;
    type Pointer = Address;
    type Key = Address;
    type Data = Address;
    type Error = &'static str;

    fn chunk_size(&self) -> u64 {
        self.chunk_size
    }

    fn min_alignment(&self) -> u64 {
        self.min_alignment
    }

    fn create_chunk(&mut self, size: u64) -> Result<usize, &'static str> {
        self.enter("create_chunk");
        let mut ledger = self.ledger.borrow_mut();
        let chunk = ledger.requests;
        ledger.requests += 1;
        if ledger.refused.contains(&chunk) || ledger.max_chunks == Some(ledger.chunks.len()) {
            return Err("the device is full");
        }
        ledger.chunks.insert(chunk, size);
        Ok(chunk)
    }

    fn release_chunk(&mut self, chunk: usize, size: u64) {
        self.enter("release_chunk");
        let mut ledger = self.ledger.borrow_mut();
        assert_eq!(ledger.chunks.remove(&chunk), Some(size));
        assert!(ledger.attached.iter().all(|data| data.chunk != chunk));
    }

    fn pointer(&self, &chunk: &usize, offset: u64) -> Address {
        Address { chunk, offset }
    }

    fn key(&self, address: &Address) -> Address {
        self.enter("key");
        match self.ledger.borrow().has_one_key {
            true => self.pointer(&0, 0),
            false => *address,
        }
    }

    fn offset_in(&self, chunk: &usize, address: &Address) -> Option<u64> {
        let size = self.ledger.borrow().chunks[chunk];
        (address.chunk == *chunk && address.offset < size).then_some(address.offset)
    }

    fn attach(&mut self, chunk: &usize, offset: u64, size: u64) -> Address {
        self.enter("attach");
        let (data, mut ledger) = (self.pointer(chunk, offset), self.ledger.borrow_mut());
        assert!(offset + size <= ledger.chunks[chunk]);
        assert!(ledger.attached.insert(data));
        data
    }

    fn detach(&mut self, data: Address) {
        assert!(self.ledger.borrow_mut().attached.remove(&data));
        self.enter("detach");
    }

    fn moved(&mut self, data: &mut Address, chunk: &usize, offset: u64) {
        assert!(self.ledger.borrow_mut().attached.remove(data));
        *data = self.pointer(chunk, offset);
        assert!(self.ledger.borrow_mut().attached.insert(*data));
        self.enter("moved");
    }

    fn report(&self, misuse: &Error) {
        self.ledger.borrow_mut().reports.push(*misuse);
    }
}

/// Leaves each of `chunks` new chunks with every other sixteenth in use.
pub fn stripe(ranges: &mut Ranges, chunks: usize) -> Vec<RangeHandle> {
    let size = ranges.backend().chunk_size / 16;
    let all = Vec::from_iter((0..16 * chunks).map(|_| ranges.try_alloc(size, 1).unwrap().0));
    for pair in all.chunks(2) {
        ranges.free(pair[1]).unwrap();
    }
    all.into_iter().step_by(2).collect()
}
