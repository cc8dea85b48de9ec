//! Call sites. There can be millions, through a few thousand addresses, so stacks lie in one flat
//! list and name their addresses by index.

use std::ops::Range;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::{Address, limits};

/// A list of call sites.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sites {
    addresses: Vec<Address>,
    indices: HashMap<Address, u32>,
    entries: Vec<Entry>,
    /// All stacks, back to back, as indices into `addresses`.
    calls: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Entry {
    category: u32,
    /// Where its stack ends in `calls`.
    end: usize,
}

/// A call stack that allocates, under one category.
#[derive(Clone, Copy, Debug)]
pub struct Site<'a> {
    category: u32,
    calls: &'a [u32],
    addresses: &'a [Address],
}

impl<'a> Site<'a> {
    /// The category's id.
    pub fn category(self) -> u32 {
        self.category
    }

    /// Innermost first, with Larder's own frames on top. Empty for the overflow site.
    pub fn stack(self) -> impl ExactSizeIterator<Item = Address> + DoubleEndedIterator + 'a {
        (self.calls.iter()).map(move |&index| self.addresses[index as usize])
    }

    /// The stack as indices into [`Sites::addresses`], so that work on an address is done once.
    #[doc(hidden)]
    pub fn address_indices(self) -> &'a [u32] {
        self.calls
    }
}

/// Neighbouring sites as a file holds them.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Batch {
    /// First, so that naming need read no further.
    addresses: Vec<Address>,
    /// Each site's category and depth.
    sites: Vec<(u32, u8)>,
    calls: Vec<u32>,
}

impl Sites {
    /// Appends a site. Past [`limits::STACK_DEPTH`], its stack loses the outer end.
    #[doc(hidden)]
    pub fn push(&mut self, category: u32, stack: impl IntoIterator<Item = Address>) {
        for address in stack.into_iter().take(limits::STACK_DEPTH) {
            let index = self.index_of(address);
            self.calls.push(index);
        }
        let end = self.calls.len();
        self.entries.push(Entry { category, end });
    }

    /// The number of sites.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The site at this place in the list.
    pub fn get(&self, id: u32) -> Option<Site<'_>> {
        ((id as usize) < self.len()).then(|| self.at(id as usize))
    }

    /// All sites, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Site<'_>> {
        (0..self.len()).map(|index| self.at(index))
    }

    /// The distinct addresses of all stacks.
    pub fn addresses(&self) -> &[Address] {
        &self.addresses
    }

    pub(crate) fn at(&self, index: usize) -> Site<'_> {
        let start = (index.checked_sub(1)).map_or(0, |before| self.entries[before].end);
        let Entry { category, end } = self.entries[index];
        Site {
            category,
            calls: &self.calls[start..end],
            addresses: &self.addresses,
        }
    }

    /// The depths of all stacks, added up.
    pub(crate) fn call_count(&self) -> usize {
        self.calls.len()
    }

    #[inline]
    fn index_of(&mut self, address: Address) -> u32 {
        *self.indices.entry(address).or_insert_with(|| {
            self.addresses.push(address);
            (self.addresses.len() - 1) as u32
        })
    }

    pub(crate) fn append(&mut self, later: &Self) {
        let indices: Vec<_> = (later.addresses.iter())
            .map(|&address| self.index_of(address))
            .collect();
        let start = self.calls.len();
        self.calls
            .extend(later.calls.iter().map(|&call| indices[call as usize]));
        self.entries.extend(later.entries.iter().map(|entry| Entry {
            end: start + entry.end,
            ..*entry
        }));
    }

    /// Cuts the list into batches of `len` sites, each with just the addresses that it uses.
    pub(crate) fn batches(&self, len: usize) -> impl Iterator<Item = Batch> {
        // For each address: the last batch that used it, and its index there.
        let mut places = vec![(usize::MAX, 0); self.addresses.len()];
        (0..self.len())
            .step_by(len)
            .map(move |first| self.batch(first..self.len().min(first + len), &mut places))
    }

    fn batch(&self, range: Range<usize>, places: &mut [(usize, u32)]) -> Batch {
        let (mut batch, first) = (Batch::default(), range.start);
        for site in range.map(|index| self.at(index)) {
            batch.sites.push((site.category, site.calls.len() as u8));
            batch.calls.extend(site.calls.iter().map(|&call| {
                let place = &mut places[call as usize];
                if place.0 != first {
                    *place = (first, batch.addresses.len() as u32);
                    batch.addresses.push(self.addresses[call as usize]);
                }
                place.1
            }));
        }
        batch
    }

    /// `None` if the batch contradicts itself.
    pub(crate) fn from_batch(batch: Batch) -> Option<Self> {
        let mut sites = Self::default();
        let indices: Vec<_> = (batch.addresses.into_iter())
            .map(|address| sites.index_of(address))
            .collect();
        sites.calls = batch.calls;
        for call in &mut sites.calls {
            *call = *indices.get(*call as usize)?;
        }
        let mut end = 0;
        for (category, depth) in batch.sites {
            if usize::from(depth) > limits::STACK_DEPTH {
                return None;
            }
            end += usize::from(depth);
            sites.entries.push(Entry { category, end });
        }
        (end == sites.calls.len()).then_some(sites)
    }
}
