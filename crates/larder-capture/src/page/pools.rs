//! The pools' block maps.

use serde::Serialize;

use crate::{BlockState, Capture, limits};

/// The maps of all pools together have no more runs.
const RUNS: usize = 1 << 17;

#[derive(Serialize)]
pub(super) struct Map {
    /// Each one's start, length and state.
    runs: Vec<(u64, u64, BlockState)>,
    /// The capture may have cut it.
    is_at_cap: bool,
}

/// By pool. One that there is no room for is `None`.
pub(super) fn maps(capture: &Capture) -> Vec<Option<Map>> {
    let mut room = RUNS;
    Vec::from_iter(capture.pools().iter().map(|pool| {
        room = room.checked_sub(pool.map.len())?;
        Some(Map {
            runs: Vec::from_iter(pool.map.iter().map(|run| (run.start, run.len, run.state))),
            is_at_cap: pool.map.len() >= limits::POOL_RUNS,
        })
    }))
}
