//! What the script needs to give errors to its sums. An exact capture has none of it.

use serde::Serialize;

use crate::analysis::estimate::{Estimate, Estimates};

/// The parts of one figure's errors, for each row of the sites' table.
#[derive(Serialize)]
struct Column {
    variances: Vec<u64>,
    unseen: Vec<u64>,
}

/// The errors of the whole run's figures.
#[derive(Serialize)]
pub(super) struct Errors {
    allocations: Column,
    allocated_bytes: Column,
    live_bytes: Column,
    /// The most variance that each byte adds to what a row holds at some moment.
    byte_weights: Vec<u64>,
}

impl Errors {
    /// `rows` has each site's row, of `len`.
    pub(super) fn new(run: &Estimates, rows: &[u32], len: usize) -> Self {
        let column = |figure: &dyn Fn(u32) -> Estimate| {
            let mut sums = vec![Estimate::default(); len];
            for (site, &row) in (0..).zip(rows) {
                sums[row as usize] = sums[row as usize] + figure(site);
            }
            Column {
                variances: sums.iter().map(|it| it.variance.ceil() as u64).collect(),
                unseen: sums.iter().map(|it| it.unseen.ceil() as u64).collect(),
            }
        };
        let mut byte_weights = vec![0; len];
        for (site, &row) in (0..).zip(rows) {
            let weight = run.held(&[site], 1, 1).bytes.variance.ceil() as u64;
            byte_weights[row as usize] = weight.max(byte_weights[row as usize]);
        }
        Self {
            byte_weights,
            allocations: column(&|site| run.allocated(site).blocks),
            allocated_bytes: column(&|site| run.allocated(site).bytes),
            live_bytes: column(&|site| run.live(site).bytes),
        }
    }
}
