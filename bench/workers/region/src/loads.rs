//! Generated loads: a mix of sizes, freed in some order.

use crate::mixes::{SMALL, WIDE};
use crate::script::Step;
use bench_kit::requests::{Rng, Sizes};
use std::collections::VecDeque;

const ALLOCATIONS: usize = 100_000;

#[derive(Clone, Copy)]
pub enum Mix {
    Small,
    Medium,
    Fixed,
    Powers,
    Mips,
    Wide,
    Aligned,
}

#[derive(Clone, Copy)]
pub enum Order {
    Queue,
    Stack,
    Level,
    Random,
}

impl Mix {
    /// The most blocks that are live at once.
    fn live(self) -> usize {
        match self {
            Self::Small | Self::Medium | Self::Fixed => 10_000,
            Self::Aligned => 4000,
            Self::Powers => 2000,
            Self::Wide => 1000,
            Self::Mips => 400,
        }
    }

    /// The size and alignment of the request that follows one of the size `last`.
    fn draw(self, rng: &mut Rng, last: u32) -> (u32, u32) {
        let usual = if rng.u32(..10) == 0 { 16 } else { 8 };
        match self {
            Self::Small => (SMALL.draw(rng), usual),
            Self::Medium => (Sizes(&[(1.0, 128, 4 << 10)]).draw(rng), usual),
            Self::Fixed => ([48, 200, 640, 1400, 6000][rng.usize(..5)], usual),
            Self::Powers => (1 << rng.u32(4..=16), 16),
            Self::Mips if last > 4 => (last / 4, 16),
            Self::Mips => (4 << (2 * rng.u32(5..=9)), 16),
            Self::Wide => (WIDE.draw(rng), usual),
            Self::Aligned => {
                let align = [64, 64, 64, 256, 256, 4096][rng.usize(..6)];
                (Sizes(&[(1.0, 64, 16 << 10)]).draw(rng), align)
            }
        }
    }
}

struct Writer {
    mix: Mix,
    rng: Rng,
    steps: Vec<Step>,
    /// The slots of the live blocks, oldest first.
    live: VecDeque<u32>,
    vacant: Vec<u32>,
    allocations: usize,
    last_size: u32,
}

impl Writer {
    fn allocate_up_to(&mut self, live: usize) {
        while self.live.len() < live {
            let slot = self.vacant.pop().unwrap_or(self.live.len() as u32);
            let (size, align) = self.mix.draw(&mut self.rng, self.last_size);
            self.steps.push(Step { slot, size, align });
            self.live.push_back(slot);
            (self.allocations, self.last_size) = (self.allocations + 1, size);
        }
    }

    fn free(&mut self, take: impl FnOnce(&mut VecDeque<u32>) -> Option<u32>) {
        let slot = take(&mut self.live).expect("a block is live");
        self.steps.push(Step::free(slot));
        self.vacant.push(slot);
    }
}

/// A script that ends with nothing live.
pub fn script(mix: Mix, order: Order) -> Vec<Step> {
    let (rng, most) = (&mut Rng::with_seed(1), mix.live());
    let mut writer = Writer {
        mix,
        rng: Rng::with_seed(2),
        steps: Vec::new(),
        live: VecDeque::new(),
        vacant: Vec::new(),
        allocations: 0,
        last_size: 0,
    };
    while writer.allocations < ALLOCATIONS {
        writer.allocate_up_to(most);
        match order {
            Order::Queue => writer.free(VecDeque::pop_front),
            Order::Random => writer.free(|live| live.swap_remove_back(rng.usize(..most))),
            // Most scopes are shallow, and a few unwind everything.
            Order::Stack => {
                let depth = (most as f64).powf(rng.f64()) as usize;
                (0..depth).for_each(|_| writer.free(VecDeque::pop_back));
            }
            // A level is freed in the order of its loading, but a tenth lives on into the next.
            Order::Level => {
                for _ in 0..most {
                    match rng.u32(..10) {
                        0 => writer.live.rotate_left(1),
                        _ => writer.free(VecDeque::pop_front),
                    }
                }
            }
        }
    }
    (writer.steps).extend(writer.live.into_iter().map(Step::free));
    writer.steps
}
