//! Random operations against the model, and the guarantee against the oracle.

use larder_core::zone::{Keep, Tag, Zone, ZoneError};
use larder_testkit::Rng;

use crate::listen;
use crate::model::{Model, Wish};

const TAGS: [Tag; 4] = [Tag::STATIC, Tag::LEVEL, Tag::SOUND, Tag::user(0)];
const PURGEABLE: [Keep; 4] = [Keep::Low, Keep::Normal, Keep::High, Keep::Highest];
const MAX_ALIGN: usize = 64;

/// The kinds of block in one run.
struct Mix {
    rng: Rng,
    largest: usize,
    max_align: usize,
    permanent_one_in: usize,
    has_frames: bool,
}

impl Mix {
    fn new(rng: &mut Rng, largest: usize) -> Self {
        Self {
            rng: rng.split(),
            largest,
            max_align: [1, 8, MAX_ALIGN][rng.below(3)],
            permanent_one_in: rng.within(1..=5),
            has_frames: rng.one_in(2),
        }
    }

    fn wish(&mut self) -> Wish {
        let rng = &mut self.rng;
        Wish {
            size: rng.log_uniform(0..=self.largest),
            align: 1 << rng.within(0..=self.max_align.ilog2() as usize),
            keep: match rng.one_in(self.permanent_one_in) {
                true => Keep::Permanent,
                false => PURGEABLE[rng.below(4)],
            },
            tag: TAGS[rng.below(4)],
        }
    }
}

/// Models a zone at an odd address, and checks that the bytes around it are left alone.
fn with_model(rng: &mut Rng, capacity: usize, work: impl FnOnce(&mut Model<'_, '_>)) {
    let mut buffer = vec![0xa5u8; capacity + 3 * MAX_ALIGN];
    let start = buffer.as_ptr().align_offset(MAX_ALIGN) + rng.within(1..=MAX_ALIGN);
    let memory = &mut buffer[start..][..capacity];
    let address = memory.as_ptr().addr();
    let zone = Zone::new(memory).unwrap();
    let events = listen(&zone);
    work(&mut Model::new(&zone, events, address..address + capacity));
    drop(zone);
    buffer.drain(start..start + capacity);
    assert!(buffer.iter().all(|&byte| byte == 0xa5));
}

fn step(model: &mut Model<'_, '_>, mix: &mut Mix) {
    let (wish, zone) = (mix.wish(), model.zone);
    match mix.rng.below(200) {
        0 => model.free_tag(wish.tag),
        1 => {
            let (to, mut count) = (mix.wish().tag, 0);
            for entry in model.entries.iter_mut().filter(|it| it.tag == wish.tag) {
                entry.tag = to;
                count += 1;
            }
            assert_eq!(zone.retag(wish.tag, to), count);
        }
        2 => {
            let done = zone.compact();
            assert_eq!((done.moved_bytes, done.is_done), (model.hear(None), true));
            assert_eq!((zone.compact().moved_blocks, model.hear(None)), (0, 0));
        }
        3..10 => {
            let moved = zone.compact_step(wish.size).moved_bytes;
            assert!(moved == model.hear(None) && moved <= wish.size);
        }
        10..20 if mix.has_frames => zone.end_frame(),
        20..70 => _ = model.allocate(wish, None),
        _ if model.entries.is_empty() => {}
        _ => {
            let index = mix.rng.below(model.entries.len());
            use_block(model, index, wish, &mut mix.rng);
        }
    }
    model.hear(None);
}

fn use_block(model: &mut Model<'_, '_>, index: usize, wish: Wish, rng: &mut Rng) {
    let (zone, entry) = (model.zone, &mut model.entries[index]);
    let (handle, resident) = (entry.handle, entry.resident().map(drop));
    match rng.below(20) {
        0..8 if resident.is_err() && rng.one_in(2) => _ = model.allocate(wish, Some(index)),
        0..8 => model.free(index),
        8..11 => model.resize(index, wish.size),
        11 => {
            assert_eq!(zone.pin(handle).map(|pin| entry.pins.push(pin)), resident);
        }
        12 if entry.locked.is_none() => {
            assert_eq!(
                zone.lock(handle).map(|it| entry.locked = Some(it)),
                resident
            );
        }
        13 => {
            assert_eq!(
                zone.set_keep(handle, wish.keep)
                    .map(|()| entry.keep = wish.keep),
                resident
            );
        }
        14 => {
            zone.set_tag(handle, wish.tag).unwrap();
            entry.tag = wish.tag;
        }
        15 => match zone.pin_mut(handle) {
            Ok(mut block) => {
                assert!(entry.pins.is_empty());
                block.reverse();
                entry.bytes.reverse();
            }
            Err(ZoneError::Pinned) => assert!(!entry.pins.is_empty()),
            Err(error) => assert_eq!(Err(error), resident),
        },
        _ => {
            entry.pins.pop();
            entry.locked = None;
            assert_eq!(zone.unlock(handle), resident);
        }
    }
}

#[test]
fn random_operations_agree_with_the_model() {
    let (mut rng, mut moves, mut purges, mut refusals) = (Rng::for_test(1), 0, 0, 0);
    for _ in 0..24 {
        let capacity = rng.log_uniform(16..=3000);
        let mut mix = Mix::new(&mut rng, capacity / 2);
        with_model(&mut rng, capacity, |model| {
            for _ in 0..700 {
                step(model, &mut mix);
                model.verify();
            }
            moves += model.zone.usage().moves;
            purges += model.zone.usage().purges;
            refusals += model.zone.stats().failures;
        });
    }
    assert!(moves.min(purges).min(refusals) > 100);
}

/// Asks for, or resizes a block to, one byte more than the oracle promises and then just that much.
fn try_the_limit(model: &mut Model<'_, '_>, mix: &mut Mix) {
    let index = mix.rng.below(model.entries.len().max(1));
    let loose = model.entries.get(index).filter(|it| it.loose().is_ok());
    let resized = loose.and_then(|entry| Some((entry.address?, entry.bytes.len())));
    let (oracle, wish, excess) = (model.oracle(), mix.wish(), mix.rng.below(2));
    if let Some((address, old_size)) = resized.filter(|_| mix.rng.one_in(2)) {
        let size = oracle.largest(|size| oracle.can_resize(address, size));
        for size in [size + excess, size, old_size] {
            model.resize(index, size);
            model.verify();
        }
    } else {
        let size = oracle.largest(|size| oracle.has_room(size, wish.align));
        for size in [size + excess, size] {
            if model.allocate(Wish { size, ..wish }, None) {
                model.verify();
                return model.free(model.entries.len() - 1);
            }
        }
    }
}

#[test]
fn only_what_no_stretch_could_hold_is_refused() {
    let mut rng = Rng::for_test(2);
    for _ in 0..400 {
        let capacity = rng.within(1..=600);
        let mut mix = Mix::new(&mut rng, capacity / 4);
        with_model(&mut rng, capacity, |model| {
            for _ in 0..6 {
                (0..60).for_each(|_| step(model, &mut mix));
                try_the_limit(model, &mut mix);
            }
        });
    }
}

#[test]
fn the_guarantee_holds_among_more_blocks_than_are_sampled() {
    let mut rng = Rng::for_test(3);
    for _ in 0..8 {
        let mut mix = Mix::new(&mut rng, 12);
        mix.max_align = mix.max_align.min(8);
        with_model(&mut rng, 4000, |model| {
            for _ in 0..700 {
                model.allocate(mix.wish(), None);
            }
            for _ in 0..15 {
                (0..30).for_each(|_| step(model, &mut mix));
                try_the_limit(model, &mut mix);
            }
        });
    }
}

/// The fuzz target.
pub fn steered(rng: &mut Rng) {
    let capacity = rng.log_uniform(8..=2000);
    let largest = capacity >> rng.within(1..=3);
    let mut mix = Mix::new(rng, largest);
    with_model(rng, capacity, |model| {
        while mix.rng.bytes_left() > 0 {
            match mix.rng.one_in(64) {
                true => try_the_limit(model, &mut mix),
                false => step(model, &mut mix),
            }
            model.verify();
        }
    });
}

#[test]
fn the_fuzz_target_passes_on_seeded_bytes() {
    Rng::rehearse(20, steered);
}
