//! The allocator's front: its lock, allocating and freeing.

mod bind;
mod host;
mod inspect;
mod moves;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use ash::vk;

use crate::driver::Driver;
use crate::memory_types::Ranking;
use crate::pools::Pools;
use crate::request::{Dedication, Request};
use crate::{Allocation, Config, Error, Placement, Tiling, Usage};
pub use moves::Move;

/// Sub-allocates the memory of one Vulkan device. Threads can share it.
///
/// It owns memory alone: buffers and images are the caller's to create and destroy. Dropping it frees
/// all its memory, whatever is still allocated or deferred.
pub struct DeviceAllocator {
    driver: Arc<Driver>,
    ranking: Ranking,
    state: Mutex<State>,
    claim_ended: Condvar,
}

struct State {
    pools: Pools,
    /// While there is a plan, the allocations that committing it would move.
    moving: Option<HashSet<Allocation>>,
    /// The moved allocations whose copies may still be running, each with the fence that ends that.
    arriving: HashMap<Allocation, u64>,
    /// The allocations whose bytes a thread is working on outside the lock. None of them is freed,
    /// moved or claimed again meanwhile.
    claimed: Vec<Allocation>,
    /// How many threads wait for a claim to end.
    waiting: usize,
}

impl DeviceAllocator {
    /// An allocator for a device. It takes no memory until it is asked for some.
    ///
    /// # Safety
    ///
    /// - `device` was created from `physical_device`, which is one of `instance`'s. The instance was
    ///   created for Vulkan 1.1 or later, and both outlive the allocator.
    /// - What `config` says is enabled, is.
    /// - Whoever gives the GPU work on an allocation sees to it that, until the work is done, the
    ///   memory is not freed (by a free, a retirement, the end of a plan or dropping the allocator),
    ///   and that the host's reads and writes do not conflict with it.
    pub unsafe fn new(
        instance: &ash::Instance,
        physical_device: vk::PhysicalDevice,
        device: &ash::Device,
        config: Config,
    ) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        let driver = Arc::new(unsafe { Driver::new(instance, physical_device, device, &config)? });
        Ok(Self {
            ranking: Ranking::new(&driver.types, &config),
            state: Mutex::new(State {
                pools: Pools::new(&driver),
                moving: None,
                arriving: HashMap::new(),
                claimed: Vec::new(),
                waiting: 0,
            }),
            claim_ended: Condvar::new(),
            driver,
        })
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the lock at a time when `is_in_the_way` holds for no claimed allocation.
    #[inline]
    fn lock_unclaimed(
        &self,
        is_in_the_way: impl Fn(&State, Allocation) -> bool,
    ) -> MutexGuard<'_, State> {
        let mut state = self.lock();
        while (state.claimed.iter()).any(|&claimed| is_in_the_way(&state, claimed)) {
            state.waiting += 1;
            state = (self.claim_ended.wait(state)).unwrap_or_else(PoisonError::into_inner);
            state.waiting -= 1;
        }
        state
    }

    #[inline]
    fn lock_for(&self, allocation: Allocation) -> MutexGuard<'_, State> {
        self.lock_unclaimed(|_, claimed| claimed == allocation)
    }

    /// Allocates memory that the caller binds, as for resources that alias. It is dedicated to no
    /// resource, so one that may require that takes [`Self::bind_buffer`] or [`Self::bind_image`].
    #[inline]
    pub fn try_alloc(
        &self,
        requirements: vk::MemoryRequirements,
        tiling: Tiling,
        usage: Usage,
    ) -> Result<(Allocation, Placement), Error> {
        self.validate(requirements)?;
        let request = Request {
            requirements,
            tiling,
            usage,
            dedication: Dedication::None,
        };
        self.place(&mut self.lock(), &request)
    }

    fn place(
        &self,
        state: &mut State,
        request: &Request,
    ) -> Result<(Allocation, Placement), Error> {
        state.pools.place(request, &self.ranking)
    }

    #[inline]
    fn validate(&self, requirements: vk::MemoryRequirements) -> Result<(), Error> {
        let vk::MemoryRequirements {
            size, alignment, ..
        } = requirements;
        let max = self.driver.max_size;
        if size == 0 {
            Err(Error::ZeroSize)
        } else if !alignment.is_power_of_two() {
            Err(Error::BadAlignment(alignment))
        } else if size > max {
            Err(Error::TooLarge { size, max })
        } else {
            Ok(())
        }
    }

    /// Where an allocation lies now.
    pub fn placement(&self, allocation: Allocation) -> Result<Placement, Error> {
        let mut state = self.lock();
        let pool = state.pools.of(allocation)?;
        let start = pool.pointer(allocation.range).map_err(Error::of_range)?;
        Ok(start.with_size(*pool.data(allocation.range).map_err(Error::of_range)?))
    }

    /// Frees an allocation that the GPU has finished with. If it is being moved, its memory waits
    /// for the copy.
    pub fn free(&self, allocation: Allocation) -> Result<(), Error> {
        let mut state = self.lock_for(allocation);
        let arrival = state.arrival_of(allocation);
        let pool = state.pools.of(allocation)?;
        if let Some(fence) = arrival {
            return (pool.free_after(allocation.range, fence)).map_err(Error::of_range);
        }
        // A plan may hold on to the memory.
        let before = pool.used();
        pool.free(allocation.range).map_err(Error::of_range)?;
        state.pools.used -= before - pool.used();
        Ok(())
    }

    /// Ends an allocation now, but keeps its memory until [`Self::retire`] reaches `fence`, which may
    /// be a timeline semaphore's value or a frame number.
    pub fn free_after(&self, allocation: Allocation, fence: u64) -> Result<(), Error> {
        let mut state = self.lock_for(allocation);
        let fence = fence.max(state.arrival_of(allocation).unwrap_or(0));
        let pool = state.pools.of(allocation)?;
        pool.free_after(allocation.range, fence)
            .map_err(Error::of_range)
    }

    /// Frees all that waited for a fence of at most `completed`, and returns how many allocations
    /// that ended.
    pub fn retire(&self, completed: u64) -> usize {
        let mut state = self.lock();
        state.arriving.retain(|_, &mut fence| fence > completed);
        let pools = &mut state.pools;
        let ended = pools
            .iter_mut()
            .map(|(_, pool)| pool.retire(completed))
            .sum();
        pools.recount();
        ended
    }

    /// Releases the empty chunks that were being kept, and returns how many bytes they had.
    pub fn trim(&self) -> u64 {
        self.lock().pools.trim(None)
    }
}
