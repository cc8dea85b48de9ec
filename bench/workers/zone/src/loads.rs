//! Which assets a game uses, frame by frame. No load depends on the budget.

use bench_kit::requests::{Rng, Sizes};
use std::ops::Range;

pub const ASSET_SIZES: Sizes = Sizes(&[(1.0, 1 << 10, 1 << 20)]);
pub const USES_PER_FRAME: usize = 1000;

pub struct Load {
    /// By asset.
    pub sizes: &'static [u32],
    pub frames: Vec<Vec<u32>>,
}

impl Load {
    fn new(rng: &mut Rng, frames: Vec<Vec<u32>>) -> Self {
        let last = frames.iter().flatten().max().expect("a use");
        let sizes = ASSET_SIZES.list(rng, *last as usize + 1);
        Self { sizes, frames }
    }

    pub fn uses(&self) -> Vec<u32> {
        self.frames.concat()
    }

    pub fn size(&self, asset: u32) -> usize {
        self.sizes[asset as usize] as usize
    }
}

/// Draws ranks from zero, each less likely by a power of its rank.
fn ranks(count: u32, exponent: f64) -> impl Fn(&mut Rng) -> u32 {
    let mut total = 0.0;
    let weights = Vec::from_iter((1..=count).map(|rank| {
        total += f64::from(rank).powf(-exponent);
        total
    }));
    move |rng| {
        let pick = rng.f64() * total;
        weights.partition_point(|&weight| weight < pick) as u32
    }
}

fn frame(uses: usize, mut draw: impl FnMut() -> u32) -> Vec<u32> {
    (0..uses).map(|_| draw()).collect()
}

pub fn zipf(rng: &mut Rng) -> Load {
    let rank = ranks(20_000, 0.9);
    let frames = Vec::from_iter((0..300).map(|_| frame(USES_PER_FRAME, || rank(rng))));
    Load::new(rng, frames)
}

/// Each frame uses 288 MiB of assets in order.
pub fn cyclic(rng: &mut Rng) -> Load {
    let sizes = ASSET_SIZES.totalling(rng, 288 << 20);
    let frames = vec![Vec::from_iter(0..sizes.len() as u32); 100];
    Load { sizes, frames }
}

/// A player goes two windows of assets forward and one back, again and again.
pub fn walk(rng: &mut Rng) -> Load {
    const SHARED: u32 = 350;
    const WINDOW: u32 = 1000;
    let mut uses = Vec::new();
    for lap in 0..5 {
        let (start, turn) = (lap * WINDOW, (lap + 2) * WINDOW);
        for place in (start..turn).chain((turn - WINDOW..turn).rev()) {
            uses.extend(frame(30, || match rng.f64() < 0.2 {
                true => rng.u32(..SHARED),
                false => SHARED + place + rng.u32(..WINDOW),
            }));
        }
    }
    Load::new(rng, uses.chunks(USES_PER_FRAME).map(Vec::from).collect())
}

const SIDE: u32 = 24;

/// The cells of a square map, each with assets of its own and some from a shared library.
fn map(rng: &mut Rng, own: u32, shared: usize) -> Vec<Vec<u32>> {
    const LIBRARY: u32 = 3000;
    let rank = ranks(LIBRARY, 0.8);
    let assets = |cell| {
        let first = LIBRARY + cell * own;
        Vec::from_iter((first..first + own).chain(frame(shared, || rank(rng))))
    };
    (0..SIDE * SIDE).map(assets).collect()
}

/// The assets of the cells up to two away, in the map's order.
fn in_sight(map: &[Vec<u32>], [x, y]: [u32; 2]) -> Vec<u32> {
    let near = |at: u32| at.saturating_sub(2)..(at + 3).min(SIDE);
    let cells = near(y).flat_map(|y| near(x).map(move |x| y * SIDE + x));
    Vec::from_iter(cells.flat_map(|cell| &map[cell as usize]).copied())
}

/// A player heads for one random place after another, and each frame uses most of what is in sight.
pub fn roam(rng: &mut Rng) -> Load {
    let (map, mut frames) = (map(rng, 12, 8), Vec::new());
    let (mut place, mut goal) = ([SIDE / 2; 2], [SIDE / 2; 2]);
    while frames.len() < 1000 {
        if place == goal {
            goal = goal.map(|_| rng.u32(..SIDE));
        }
        let axis = rng.usize(..2);
        place[axis] = goal[axis].clamp(place[axis].saturating_sub(1), place[axis] + 1);
        for _ in 0..2 {
            let mut seen = in_sight(&map, place);
            seen.retain(|_| rng.f64() < 0.7);
            frames.push(seen);
        }
    }
    Load::new(rng, frames)
}

/// A player returns to a hub after each mission, and likes some missions more than others.
pub fn hub(rng: &mut Rng) -> Load {
    const HUB: u32 = 500;
    const MISSION: u32 = 800;
    let (rank, mut frames) = (ranks(12, 0.7), Vec::new());
    for _ in 0..25 {
        frames.extend((0..10).map(|_| frame(500, || rng.u32(..HUB))));
        let first = HUB + rank(rng) * MISSION;
        for place in (first..).step_by(30).take(20) {
            frames.push(frame(500, || place + rng.u32(..230)));
        }
    }
    Load::new(rng, frames)
}

/// Two working sets of 1,000 assets take turns of 15 frames.
pub fn alternate(rng: &mut Rng) -> Load {
    let uses = |number: u32| frame(USES_PER_FRAME, || number / 15 % 2 * 1000 + rng.u32(..1000));
    let frames = (0..300).map(uses).collect();
    Load::new(rng, frames)
}

// The policy was not tuned on the loads below.

/// Popularity follows a power law, and every 60 frames it is dealt out anew.
pub fn fashion(rng: &mut Rng) -> Load {
    let (rank, mut assets) = (ranks(12_000, 1.0), Vec::from_iter(0..12_000));
    let mut frames = Vec::new();
    for _ in 0..5 {
        rng.shuffle(&mut assets);
        frames.extend((0..60).map(|_| frame(USES_PER_FRAME, || assets[rank(rng) as usize])));
    }
    Load::new(rng, frames)
}

/// Steady play is broken by cutscenes, whose assets are each used once.
pub fn cutscenes(rng: &mut Rng) -> Load {
    let (rank, mut unseen, mut frames) = (ranks(4000, 0.7), 4000.., Vec::new());
    for _ in 0..10 {
        frames.extend((0..25).map(|_| frame(USES_PER_FRAME, || rank(rng))));
        frames.extend((0..20).map(|_| Vec::from_iter(unseen.by_ref().take(100))));
    }
    Load::new(rng, frames)
}

/// Laps of a track of 4,000 assets, of which each frame uses 300 in order, and the cars' 100.
pub fn race(rng: &mut Rng) -> Load {
    let ahead = |number: u32| (0..300).map(move |it| 100 + (number * 40 + it) % 4000);
    let frames = (0..800).map(|number| (0..100).chain(ahead(number)).collect());
    Load::new(rng, frames.collect())
}

/// A player strays at random over a map that is mostly built from shared assets.
pub fn stray(rng: &mut Rng) -> Load {
    let (map, mut place) = (map(rng, 6, 20), [SIDE / 2; 2]);
    let frames = Vec::from_iter((0..700).map(|_| {
        place = place.map(|at| (at + rng.u32(..3)).saturating_sub(1).min(SIDE - 1));
        in_sight(&map, place)
    }));
    Load::new(rng, frames)
}

/// A player goes among five rooms of unequal size, for stays of unequal length. Each frame uses all
/// of the room, in order.
pub fn rooms(rng: &mut Rng) -> Load {
    const ROOMS: [Range<u32>; 5] = [0..900, 700..1300, 1300..2400, 2400..2800, 2600..3400];
    let mut frames = Vec::new();
    for _ in 0..60 {
        let room = Vec::from_iter(ROOMS[rng.usize(..ROOMS.len())].clone());
        frames.extend(vec![room; rng.usize(2..12)]);
    }
    Load::new(rng, frames)
}
