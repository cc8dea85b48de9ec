//! What a handle is checked against.

use larder_abi::guest::unique_number;
use larder_core::HandleError;

/// The time between two resets of one arena. Neither number wraps: at one a nanosecond, 64 bits last
/// for 584 years. No address is involved, so an arena may move, and a new one may take its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Epoch {
    arena: u64,
    resets: u64,
}

impl Epoch {
    /// No arena has the number zero.
    pub(super) const UNSET: Self = Self {
        arena: 0,
        resets: 0,
    };

    /// That of a new arena.
    pub(crate) fn first() -> Self {
        Self {
            arena: unique_number(),
            resets: 0,
        }
    }

    pub(crate) fn advance(&mut self) {
        self.resets += 1;
    }
}

/// An arena that handles can be checked against. No other crate can name it.
///
/// # Safety
///
/// What was allocated in an epoch that [`Self::admit`] accepts stays valid for as long as new
/// allocations do.
pub unsafe trait HasEpoch: Copy {
    /// The epoch of new allocations.
    fn epoch(self) -> Epoch;

    /// Succeeds if what was allocated in that epoch is still there.
    #[inline(always)]
    fn admit(self, epoch: Epoch) -> Result<(), HandleError> {
        let own = self.epoch();
        if epoch == own {
            return Ok(());
        }
        std::hint::cold_path();
        Err(match epoch {
            Epoch::UNSET => HandleError::Unset,
            _ if epoch.arena == own.arena => HandleError::Stale,
            _ => HandleError::Foreign,
        })
    }
}
