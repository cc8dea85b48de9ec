//! Which assets a game uses, frame by frame.

use bench_kit::requests::{Rng, Sizes};

pub const ASSET_SIZES: Sizes = Sizes(&[(1.0, 1 << 10, 1 << 20)]);
pub const USES_PER_FRAME: usize = 1000;

pub struct Load {
    pub budget: usize,
    /// By asset.
    pub sizes: &'static [u32],
    pub uses: Vec<u32>,
    pub uses_per_frame: usize,
}

impl Load {
    pub fn zipf(rng: &mut Rng, budget: usize) -> Self {
        let sizes = ASSET_SIZES.list(rng, 20_000);
        let mut total = 0.0;
        let running_weight = |rank: usize| {
            total += (rank as f64).powf(-0.9);
            total
        };
        let weights: Vec<f64> = (1..=sizes.len()).map(running_weight).collect();
        let draw = |_| {
            let pick = rng.f64() * total;
            weights.partition_point(|&weight| weight < pick) as u32
        };
        Self {
            budget,
            sizes,
            uses: (0..500_000).map(draw).collect(),
            uses_per_frame: USES_PER_FRAME,
        }
    }

    /// Each frame uses every asset in order, and they total this many `budgets`.
    pub fn cyclic(rng: &mut Rng, budget: usize, budgets: f64) -> Self {
        let sizes = ASSET_SIZES.totalling(rng, (budget as f64 * budgets) as u64);
        Self {
            budget,
            sizes,
            uses: Vec::from_iter(0..sizes.len() as u32).repeat(100),
            uses_per_frame: sizes.len(),
        }
    }

    /// A player goes two windows of assets forward and one back, again and again.
    pub fn walk(rng: &mut Rng, budget: usize, window: u32) -> Self {
        const SHARED: u32 = 350;
        const LAPS: u32 = 5;
        const USES_PER_STEP: usize = 30;
        let sizes = ASSET_SIZES.list(rng, (SHARED + (LAPS + 2) * window) as usize);
        let mut uses = Vec::new();
        for lap in 0..LAPS {
            let (start, turn) = (lap * window, (lap + 2) * window);
            for place in (start..turn).chain((turn - window..turn).rev()) {
                uses.extend((0..USES_PER_STEP).map(|_| match rng.f64() < 0.2 {
                    true => rng.u32(..SHARED),
                    false => SHARED + place + rng.u32(..window),
                }));
            }
        }
        Self {
            budget,
            sizes,
            uses,
            uses_per_frame: USES_PER_FRAME,
        }
    }

    pub fn size(&self, asset: u32) -> usize {
        self.sizes[asset as usize] as usize
    }
}
