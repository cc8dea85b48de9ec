//! Everyday Rust, where allocation is only part of the work. The figure is per entity.

use bench_kit::requests::Rng;
use bench_kit::{clock::time_rounds, memory::table, worker::Figures};
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::hint::black_box;

const ENTITIES: usize = 5000;

/// Unseeded, so that every process probes and drops in the same order.
type Map<K, V> = HashMap<K, V, BuildHasherDefault<DefaultHasher>>;

#[derive(Clone)]
struct Entity {
    tags: Vec<String>,
    paths: Vec<Vec<u32>>,
}

pub fn run(scale: usize) -> Figures {
    let mut rng = Rng::with_seed(1);
    let ids = &*table(ENTITIES, |_| rng.u32(..));
    let round = time_rounds(8 * scale, || {
        let mut world: Map<String, Entity> = Map::default();
        for &id in ids {
            world.insert(format!("entity/{id}"), entity(id));
        }
        let snapshot = world.clone();
        world.retain(|_, entity| entity.paths.len() % 2 == 0);
        black_box((&snapshot, report(&world)));
    });
    vec![("ns", round / ENTITIES as f64)]
}

fn entity(id: u32) -> Entity {
    let tags = (0..=id % 3).map(|n| format!("tag-{}", (id >> n) % 500));
    // The filter hides the length, so that each path grows as it is collected.
    let path = |n: u32| (0..(id >> n) % 40).filter(|step| step % 3 > 0).collect();
    Entity {
        tags: tags.collect(),
        paths: (0..(id >> 8) % 6).map(path).collect(),
    }
}

fn report(world: &Map<String, Entity>) -> Vec<String> {
    let mut by_tag: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (name, entity) in world {
        for tag in &entity.tags {
            by_tag
                .entry(tag.clone())
                .or_default()
                .push(name.to_uppercase());
        }
    }
    let line = |(tag, names): (String, Vec<String>)| format!("{tag}: {}", names.join(", "));
    by_tag.into_iter().map(line).collect()
}
