//! Random work on many threads, against a model of each category's figures.

use std::alloc::Layout;
use std::sync::{Mutex, RwLock};
use std::thread;

use larder::track::{self, Category, Level};
use larder_testkit::{Rng, isolated};

use crate::support::*;

const THREADS: usize = 6;
const STEPS: usize = 12_000;
const SLOTS: usize = 512;
const CATEGORIES: usize = 16;

/// A block, and the index of the category that counts it.
type Held = (Block, Option<usize>);

/// Allocations, allocated bytes, frees and freed bytes.
type Figures = [u64; 4];

struct World {
    categories: [Category; CATEGORIES],
    slots: [Mutex<Option<Held>>; SLOTS],
    model: [Mutex<Figures>; CATEGORIES],
    /// Each step reads this, so the model knows whether it counts. The other switches race with steps.
    is_counting: RwLock<bool>,
}

fn any_size(rng: &mut Rng) -> usize {
    match rng.below(500) {
        0 => rng.within(50 * MIB..=70 * MIB),
        1..25 => rng.log_uniform(64 * KIB..=4 * MIB),
        _ => rng.log_uniform(0..=64 * KIB),
    }
}

impl World {
    fn count(&self, (block, owner): &Held, is_free: bool) {
        if let Some(owner) = *owner {
            let mut figures = self.model[owner].lock().unwrap();
            figures[2 * usize::from(is_free)] += 1;
            figures[2 * usize::from(is_free) + 1] += block.usable();
        }
    }

    fn step(&self, rng: &mut Rng) {
        let is_counting = self.is_counting.read().unwrap();
        if *is_counting && rng.one_in(50) {
            set_level(COUNTING_LEVELS[rng.below(3)]);
        }
        let current = rng.below(CATEGORIES);
        let _scope = self.categories[current].enter();
        let mut slot = self.slots[rng.below(SLOTS)].lock().unwrap();
        slot.iter().for_each(|held| self.count(held, true));
        let counted = |owner: Option<usize>| is_counting.then_some(owner.unwrap_or(current));
        let (size, align) = (any_size(rng), 1 << rng.log_uniform(0..=17));
        let layout = Layout::from_size_align(size, align).unwrap();
        *slot = match (slot.take(), rng.below(3)) {
            (None, 0) => Some((Block::zeroed(layout), counted(None))),
            (None, _) => Some((Block::try_new(layout).unwrap(), counted(None))),
            (Some((mut block, owner)), 0) => {
                block.resize(size);
                Some((block, counted(owner)))
            }
            (Some((block, _)), 1) => {
                block.free_by_address();
                None
            }
            (Some(_), _) => None,
        };
        slot.iter().for_each(|held| self.count(held, false));
    }

    /// Stops all steps, compares, and switches tracking on or off.
    fn compare_and_switch(&self, rng: &mut Rng) {
        let mut is_counting = self.is_counting.write().unwrap();
        for (category, model) in self.categories.iter().zip(&self.model) {
            let (usage, model) = (category.stats(), *model.lock().unwrap());
            let figures = [
                usage.allocations,
                usage.allocated_bytes,
                usage.frees,
                usage.freed_bytes,
            ];
            assert_eq!(figures, model, "{category:?}");
            assert_eq!(live(*category), (model[0] - model[2], model[1] - model[3]));
            assert!(usage.requested_bytes <= usage.live_bytes);
        }
        let level = LEVELS[rng.below(4)];
        set_level(level);
        *is_counting = level != Level::Off;
        track::frame();
        if rng.one_in(10) {
            HEAP.trim();
        }
    }
}

#[test]
fn the_figures_match_a_model_while_levels_switch() {
    isolated(|| {
        let mut rng = Rng::for_test(30);
        let world = &World {
            categories: std::array::from_fn(|n| Category::named(&format!("Category {n}"))),
            slots: [const { Mutex::new(None) }; SLOTS],
            model: Default::default(),
            is_counting: RwLock::new(false),
        };
        // Two generations, so that new threads take over the counters of old ones.
        for _ in 0..2 {
            thread::scope(|scope| {
                for mut rng in [(); THREADS].map(|()| rng.split()) {
                    scope.spawn(move || {
                        for _ in 0..STEPS / 2 {
                            world.step(&mut rng);
                            if rng.one_in(300) {
                                world.compare_and_switch(&mut rng);
                            }
                        }
                    });
                }
            });
        }
        for held in world
            .slots
            .iter()
            .filter_map(|slot| slot.lock().unwrap().take())
        {
            world.count(&held, true);
        }
        world.compare_and_switch(&mut rng);
        world.categories.into_iter().for_each(assert_holds_nothing);
        let totals = track::totals();
        assert!(totals.usage.allocations > (THREADS * STEPS / 8) as u64);
        assert_eq!((totals.untracked, totals.faults), (0, 0));
        HEAP.check().unwrap();
    });
}
