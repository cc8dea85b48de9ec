//! All of an allocator's pools, and the choice among them.

use std::sync::Arc;

use crate::driver::Driver;
use crate::memory_types::Ranking;
use crate::pool::{self, Pool};
use crate::request::{Dedication, Request, Resource};
use crate::{Allocation, Error, Placement, Tiling};

type Placed = Result<(Allocation, Placement), Error>;

/// The pools of each memory type.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// It takes optimal images too, if the granularity is fine.
    Linear,
    Optimal,
    Unshared,
}

const KINDS: u32 = 3;

pub(crate) struct Pools {
    driver: Arc<Driver>,
    /// By memory type and then kind. Each is made when it is first needed.
    pools: Vec<Option<Pool>>,
    /// By memory type.
    largest_shared: Vec<u64>,
    /// The sum of the pools' figures, kept so that the peak is known.
    pub(crate) used: u64,
    pub(crate) peak: u64,
    pub(crate) failures: u64,
}

impl Pools {
    pub(crate) fn new(driver: &Arc<Driver>) -> Self {
        let types = driver.types.len() as u32;
        Self {
            driver: Arc::clone(driver),
            pools: (0..types * KINDS).map(|_| None).collect(),
            largest_shared: (0..types)
                .map(|index| pool::largest_shared(driver, index))
                .collect(),
            used: 0,
            peak: 0,
            failures: 0,
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Pool> {
        self.pools.iter().flatten()
    }

    /// Each pool with its number.
    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (u32, &mut Pool)> {
        (0..)
            .zip(&mut self.pools)
            .filter_map(|(number, pool)| Some((number, pool.as_mut()?)))
    }

    #[inline]
    pub(crate) fn of(&mut self, allocation: Allocation) -> Result<&mut Pool, Error> {
        let pool = self.pools.get_mut(allocation.pool as usize);
        pool.and_then(Option::as_mut).ok_or(Error::ForeignHandle)
    }

    /// Brings `used` up to date after many ranges have come or gone.
    pub(crate) fn recount(&mut self) {
        self.used = self.iter().map(Pool::used).sum();
        self.peak = self.peak.max(self.used);
    }

    /// Releases the empty chunks of one heap or of all, and returns how many bytes they had.
    pub(crate) fn trim(&mut self, heap: Option<u32>) -> u64 {
        let is_meant = |pool: &Pool| {
            heap.is_none_or(|heap| heap == self.driver.heap_of(pool.backend().memory_type))
        };
        let pools = self.pools.iter_mut().flatten();
        pools
            .filter(|pool| is_meant(pool))
            .map(|pool| pool.trim())
            .sum()
    }

    /// Places a well-formed request in the best memory type that has room.
    #[inline]
    pub(crate) fn place(&mut self, request: &Request, ranking: &Ranking) -> Placed {
        let (usage, type_bits) = (request.usage, request.requirements.memory_type_bits);
        let mut refusal = None;
        for memory_type in ranking.candidates(usage, type_bits) {
            match self.place_in_type(memory_type, request) {
                Ok(placed) => return Ok(placed),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        self.failures += 1;
        Err(refusal.unwrap_or(Error::NoMemoryType { usage, type_bits }))
    }

    #[inline]
    fn place_in_type(&mut self, memory_type: u32, request: &Request) -> Placed {
        let is_large = request.requirements.size > self.largest_shared[memory_type as usize];
        match request.dedication {
            Dedication::Required(owner) => {
                return self.place_alone(memory_type, request, Some(owner));
            }
            Dedication::Preferred(owner) if is_large || self.has_objects_to_spare() => {
                let placed = self.place_alone(memory_type, request, Some(owner));
                if placed.is_ok() || is_large {
                    return placed;
                }
            }
            _ if is_large => return self.place_alone(memory_type, request, None),
            _ => {}
        }
        let kind = match request.tiling {
            Tiling::Optimal if !pool::mixes_tilings(&self.driver) => Kind::Optimal,
            _ => Kind::Linear,
        };
        self.take(memory_type, kind, request, None)
            .or_else(|error| {
                let placed = self.retry(error, memory_type, kind, request, None);
                // There may be room for the request, though not for a whole chunk.
                match placed.is_err() && self.has_objects_to_spare() {
                    true => self.take(memory_type, Kind::Unshared, request, None),
                    false => placed,
                }
            })
    }

    fn has_objects_to_spare(&self) -> bool {
        self.driver.ledger().has_objects_to_spare()
    }

    #[cold]
    fn place_alone(
        &mut self,
        memory_type: u32,
        request: &Request,
        owner: Option<Resource>,
    ) -> Placed {
        self.take(memory_type, Kind::Unshared, request, owner)
            .or_else(|error| self.retry(error, memory_type, Kind::Unshared, request, owner))
    }

    /// Tries once more, if empty chunks were in the way.
    #[cold]
    fn retry(
        &mut self,
        error: Error,
        memory_type: u32,
        kind: Kind,
        request: &Request,
        owner: Option<Resource>,
    ) -> Placed {
        let heap = match error {
            Error::TooManyAllocations(_) => None,
            _ => Some(self.driver.heap_of(memory_type)),
        };
        match self.trim(heap) {
            0 => Err(error),
            _ => self.take(memory_type, kind, request, owner),
        }
    }

    #[inline]
    fn take(
        &mut self,
        memory_type: u32,
        kind: Kind,
        request: &Request,
        owner: Option<Resource>,
    ) -> Placed {
        let number = memory_type * KINDS + kind as u32;
        let pool = match &mut self.pools[number as usize] {
            Some(pool) => pool,
            vacant => vacant.insert(create(&self.driver, memory_type, kind)?),
        };
        pool.backend_mut().owner = owner;
        let (size, align) = (request.requirements.size, request.requirements.alignment);
        let (range, start) = pool.try_alloc(size, align).map_err(Error::of_range)?;
        let padded = std::mem::replace(pool.data_mut(range).map_err(Error::of_range)?, size);
        self.used += padded;
        self.peak = self.peak.max(self.used);
        Ok((
            Allocation {
                pool: number,
                range,
            },
            start.with_size(size),
        ))
    }
}

#[cold]
fn create(driver: &Arc<Driver>, memory_type: u32, kind: Kind) -> Result<Pool, Error> {
    match kind {
        Kind::Linear | Kind::Optimal => pool::shared(driver, memory_type),
        Kind::Unshared => pool::unshared(driver, memory_type),
    }
}
