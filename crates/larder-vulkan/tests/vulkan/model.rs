//! Random use, on one thread and on several.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use ash::vk::Handle;
use larder_testkit::Rng;
use larder_vulkan::Usage::{Device, Readback, Upload};
use larder_vulkan::{Allocation, Config, Error, Move};

use crate::mock::{Card, Mock, Resource, buffer, image};
use crate::{KIB, MIB};

/// Each allocation has a resource, so that the mock judges its place, and a byte that fills it.
struct Model {
    mock: Mock,
    rng: Rng,
    live: Vec<Allocation>,
    resources: HashMap<Allocation, (u64, u8)>,
    /// Those whose copies have not been retired.
    arriving: Vec<Allocation>,
    moved: usize,
    refused: usize,
}

impl Model {
    fn add(&mut self) {
        let rng = &mut self.rng;
        let kind = [buffer, image][rng.below(2)];
        let handle = self.mock.create(Resource {
            prefers_dedicated: rng.one_in(20),
            requires_dedicated: rng.one_in(40),
            ..kind(rng.log_uniform(1..=200_000) as u64, 1 << rng.below(13))
        });
        match self
            .mock
            .bind(handle, [Device, Upload, Readback][rng.below(3)])
        {
            Ok((allocation, at)) => {
                let fill = rng.next_u64() as u8;
                self.mock.gpu_write(at, &vec![fill; at.size() as usize]);
                self.live.push(allocation);
                self.resources.insert(allocation, (handle, fill));
            }
            Err(Error::OverBudget { .. } | Error::TooManyAllocations(_)) => self.refused += 1,
            Err(error) => panic!("{error}"),
        }
    }

    fn remove(&mut self, frame: u64) {
        let allocation = self.live.swap_remove(self.rng.below(self.live.len()));
        let (handle, fill) = self.resources.remove(&allocation).unwrap();
        let at = self.mock.placement(allocation).unwrap();
        let mut contents = self.mock.gpu_read(at);
        if at.mapped().is_some() && !self.arriving.contains(&allocation) {
            self.mock.read(allocation, 0, &mut contents).unwrap();
        }
        assert!(contents == vec![fill; at.size() as usize]);
        self.mock.driver().resources.remove(&handle);
        match self.rng.one_in(2) {
            true => self.mock.free(allocation).unwrap(),
            false => self.mock.free_after(allocation, frame + 2).unwrap(),
        }
    }

    fn commit(&mut self, moves: &[Move], frame: u64) {
        for step in moves {
            if let Some(&(handle, _)) = self.resources.get(&step.allocation) {
                let mut driver = self.mock.driver();
                driver.resources.get_mut(&handle).unwrap().bound_at = None;
                driver.bind(handle, step.to.memory().as_raw(), step.to.offset());
                self.arriving.push(step.allocation);
                self.moved += 1;
            }
        }
        self.mock.commit_moves_after(frame + 1);
    }

    fn play(&mut self, frame: u64) {
        let budget = self.rng.log_uniform(1000..=4_000_000) as u64;
        let moves = self.mock.plan_moves(budget).unwrap();
        assert!(moves.iter().map(|step| step.to.size()).sum::<u64>() <= budget);
        for step in &moves {
            self.mock.gpu_write(step.to, &self.mock.gpu_read(step.from));
        }
        let is_growing = frame % 20 < 10;
        for _ in 0..50 {
            match self.live.is_empty() || self.rng.one_in(4) != is_growing {
                true => self.add(),
                false => self.remove(frame),
            }
        }
        self.mock.check().unwrap();
        self.arriving.clear();
        match self.rng.one_in(4) {
            true => self.mock.cancel_moves(),
            false => self.commit(&moves, frame),
        }
        self.mock.retire(frame);
        assert!(
            self.mock
                .heaps()
                .iter()
                .all(|heap| heap.peak <= heap.budget)
        );
    }
}

#[test]
fn contents_survive_allocating_and_freeing_between_plan_and_commit() {
    for card in [Card::discrete(), Card::integrated()] {
        let heaps = 0..card.heaps.len() as u32;
        let share = 6 * MIB / heaps.len() as u64;
        let config = heaps.fold(Config::new(), |config, heap| {
            config.with_heap_limit(heap, share)
        });
        let mut model = Model {
            mock: Mock::with(
                Card {
                    max_objects: 64,
                    ..card
                },
                config,
            )
            .unwrap(),
            rng: Rng::for_test(6),
            live: Vec::new(),
            resources: HashMap::new(),
            arriving: Vec::new(),
            moved: 0,
            refused: 0,
        };
        (0..40).for_each(|frame| model.play(frame));
        assert!(model.moved > 0 && model.refused > 0);
    }
}

fn small_chunks() -> Mock {
    Mock::with(Card::discrete(), Config::new().with_heap_limit(1, 16 * MIB)).unwrap()
}

#[test]
fn threads_allocate_write_and_free_while_another_defragments() {
    let (mock, is_done) = (small_chunks(), AtomicBool::new(false));
    let work = |fill: u8| {
        let (contents, mut seen) = (vec![fill; 100_000], vec![0; 100_000]);
        for _ in 0..30 {
            let batch = [(); 20].map(|()| mock.alloc(100_000, Upload).unwrap().0);
            for allocation in batch {
                while let Err(error) = mock.write(allocation, 0, &contents) {
                    assert_eq!(error, Error::MovesPending);
                    thread::yield_now();
                }
            }
            for allocation in batch {
                mock.read(allocation, 0, &mut seen).unwrap();
                assert!(seen == contents);
                mock.free(allocation).unwrap();
            }
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                for step in mock.plan_moves(MIB).unwrap() {
                    mock.gpu_write(step.to, &mock.gpu_read(step.from));
                }
                mock.commit_moves();
                thread::yield_now();
            }
        });
        let results = [1, 2, 3]
            .map(|fill| scope.spawn(move || work(fill)))
            .map(|worker| worker.join());
        is_done.store(true, Relaxed);
        assert!(results.iter().all(Result::is_ok));
    });
    assert_eq!(mock.stats().used, 0);
}

#[test]
fn threads_that_race_on_one_allocation_take_turns() {
    const SIZE: usize = 1100 * KIB as usize;
    let mock = &small_chunks();
    for _ in 0..20 {
        // It has a memory object to itself, which its free releases.
        let (allocation, _) = mock.alloc(SIZE as u64, Upload).unwrap();
        thread::scope(|scope| {
            let writers = [1, 2].map(|fill| {
                scope.spawn(move || {
                    let contents = vec![fill; SIZE];
                    (0..30).try_for_each(|_| mock.write(allocation, 0, &contents))
                })
            });
            let mut seen = vec![0; SIZE];
            for _ in 0..10 {
                mock.read(allocation, 0, &mut seen).unwrap();
                assert!(seen == vec![seen[0]; SIZE]);
            }
            mock.free(allocation).unwrap();
            for writer in writers {
                assert!(matches!(
                    writer.join().unwrap(),
                    Ok(()) | Err(Error::StaleHandle)
                ));
            }
        });
    }
}
