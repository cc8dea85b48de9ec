//! Requests of the shapes that engines make, on arenas that have their default settings and so must
//! grow for them. The suite says which loads Larder was tuned on.

use crate::placement::{self, Round};
use crate::single::{Lists, touch};
use bench_kit::requests::{Rng, Sizes};
use bench_kit::worker::{Case, Figures};
use std::alloc::Layout;
use std::iter;

/// Requests timed at each position.
const STEPS: usize = 1 << 20;

pub fn cases<S: Lists>() -> Vec<Case> {
    let case = |name, run| Case { name, run };
    vec![
        case("level", |scale| frames::<S>(level(), scale)),
        case("commands", |scale| frames::<S>(commands(), scale)),
        case("strings", strings::<S>),
        case("thread-buffer", |scale| scopes::<S>(buffers(), scale)),
        case("constants", |scale| frames::<S>(constants(), scale)),
        case("mip-chains", |scale| frames::<S>(mip_chains(), scale)),
        case("spikes", |scale| frames::<S>(spikes(), scale)),
        case("thread-mix", |scale| scopes::<S>(mixed_scopes(), scale)),
    ]
}

/// The requests of each frame, or of each scope.
type Load = Vec<Vec<Layout>>;

fn layout(size: u32, align: u32) -> Layout {
    Layout::from_size_align(size as usize, align as usize).expect("a power of two")
}

/// `groups` gives the number of requests in each frame or scope.
fn load(groups: impl IntoIterator<Item = usize>, mut draw: impl FnMut(&mut Rng) -> Layout) -> Load {
    let mut rng = Rng::with_seed(1);
    let group = |len| (0..len).map(|_| draw(&mut rng)).collect();
    groups.into_iter().map(group).collect()
}

/// About 40 MiB of entities and meshes, and one asset in 200 that is larger than a block.
fn level() -> Load {
    const SIZES: Sizes = Sizes(&[(199.0, 16, 4096), (1.0, 100 << 10, 100 << 10)]);
    load([32 << 10], |rng| layout(SIZES.draw(rng), 8))
}

/// A frame's draw commands, of a few fixed types.
fn commands() -> Load {
    const TYPES: [(u32, u32); 4] = [(16, 4), (24, 8), (64, 16), (96, 16)];
    load([8 << 10], |rng| {
        let (size, align) = TYPES[rng.usize(..TYPES.len())];
        layout(size, align)
    })
}

/// Each scope takes a small header and then a buffer to decode into.
fn buffers() -> Load {
    let scope = |kib: u32| vec![layout(48, 8), layout(kib << 10, 16)];
    [4, 20, 100, 40]
        .map(scope)
        .into_iter()
        .cycle()
        .take(256)
        .collect()
}

/// Shader constants, aligned as a GPU wants them, and now and then a page.
fn constants() -> Load {
    load([2 << 10], |rng| match rng.u32(..50) {
        0 => layout(4096, 4096),
        _ => layout(Sizes(&[(1.0, 16, 1024)]).draw(rng), 256),
    })
}

/// Textures of 16 to 256 texels a side, each with all of its levels.
fn mip_chains() -> Load {
    let mut rng = Rng::with_seed(1);
    let chain = |_| {
        (0..=rng.u32(4..=8))
            .rev()
            .map(|level| layout(4 << (2 * level), 16))
    };
    vec![(0..256).flat_map(chain).collect()]
}

/// A wide mix, in frames of which one in sixteen is twenty times as heavy.
fn spikes() -> Load {
    const SIZES: Sizes = Sizes(&[(95.0, 8, 256), (5.0, 256, 16 << 10)]);
    load(iter::repeat_n(500, 15).chain([10_000]), |rng| {
        layout(SIZES.draw(rng), 1 << rng.u32(2..=6))
    })
}

/// Scopes of one to eight arrays.
fn mixed_scopes() -> Load {
    load((0..256).map(|scope| 1 + scope * 5 % 8), |rng| {
        layout(Sizes(&[(1.0, 16, 8 << 10)]).draw(rng), 1 << rng.u32(2..=4))
    })
}

fn time(round: impl Round, steps: usize, scale: usize) -> Figures {
    placement::time(round, scale * STEPS / steps, steps)
}

fn frames<S: Lists>(load: Load, scale: usize) -> Figures {
    struct Frames<S>(S, Load);

    impl<S: Lists> Round for Frames<S> {
        #[inline(always)]
        fn run(&mut self) {
            for frame in &self.1 {
                for &layout in frame {
                    touch(self.0.take(layout));
                }
                self.0.free_all();
            }
        }
    }

    let steps = load.iter().map(Vec::len).sum();
    time(Frames(S::with_defaults(), load), steps, scale)
}

fn scopes<S: Lists>(load: Load, scale: usize) -> Figures {
    struct Scopes<S>(Load, std::marker::PhantomData<S>);

    impl<S: Lists> Round for Scopes<S> {
        #[inline(always)]
        fn run(&mut self) {
            for scope in &self.0 {
                S::take_in_thread_scope(scope);
            }
        }
    }

    let steps = load.iter().map(Vec::len).sum();
    time(Scopes::<S>(load, Default::default()), steps, scale)
}

/// The names that a parser keeps.
fn strings<S: Lists>(scale: usize) -> Figures {
    struct Strings<S>(S, Vec<&'static str>);

    impl<S: Lists> Round for Strings<S> {
        #[inline(always)]
        fn run(&mut self) {
            for name in &self.1 {
                self.0.put_str(name);
            }
            self.0.free_all();
        }
    }

    const PATH: &str = "levels/harbour/props/crates/wooden_crate_large_damaged.mesh";
    const LENGTHS: Sizes = Sizes(&[(1.0, 3, PATH.len() as u32)]);
    const NAMES: usize = 1024;
    let mut rng = Rng::with_seed(1);
    let name = |_| &PATH[..LENGTHS.draw(&mut rng) as usize];
    let names = (0..NAMES).map(name).collect();
    time(Strings(S::with_defaults(), names), NAMES, scale)
}
