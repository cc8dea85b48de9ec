//! Gather-then-merge: small jobs on two threads sort objects into lists, and one thread joins those.

use bench_kit::clock;
use bench_kit::requests::Rng;
use bench_kit::worker::{Case, Figures};
use bump_scope::{BumpPool, BumpVec};
use larder::{Arena, frame::FrameArenas};
use rayon::prelude::*;
use std::array;
use std::hint::black_box;

const JOBS: usize = 4096;
const OBJECTS_PER_JOB: usize = 32;
const PASSES: usize = 4;
const FRAMES: usize = 100;

struct Object {
    id: u32,
    /// The list that it belongs in. A fifth of the objects are in none.
    pass: u32,
}

type Lists<L> = [L; PASSES];

/// The parallel half of a frame. Its arguments make a thread's handle on the memory, an empty list
/// from that handle, and what a job returns for a list.
macro_rules! gather {
    ($scene:expr, $lease:expr, |$handle:pat_param| $empty:expr, $finish:expr) => {
        ($scene.par_chunks(OBJECTS_PER_JOB))
            .map_init($lease, |$handle, objects| {
                let mut lists: Lists<_> = array::from_fn(|_| $empty);
                for object in objects {
                    if let Some(list) = lists.get_mut(object.pass as usize) {
                        list.push(object.id);
                    }
                }
                lists.map($finish)
            })
            .collect()
    };
}

/// Joins the jobs' lists into one for each pass, and returns their total length.
fn merge<L: AsRef<[u32]>, M: AsRef<[u32]>>(
    gathered: Vec<Lists<L>>,
    with_room: impl Fn(usize) -> M,
    append: impl Fn(&mut M, usize, &[u32]),
) -> usize {
    let total = |pass: usize| {
        gathered
            .iter()
            .map(|lists| lists[pass].as_ref().len())
            .sum()
    };
    let mut merged: Lists<_> = array::from_fn(|pass| (with_room(total(pass)), 0));
    for lists in gathered {
        for ((all, len), list) in merged.iter_mut().zip(&lists) {
            append(all, *len, list.as_ref());
            *len += list.as_ref().len();
        }
    }
    merged
        .iter()
        .map(|(all, _)| black_box(all.as_ref()).len())
        .sum()
}

pub const LARDER: Case = Case {
    name: "gather-merge",
    run: |scale| {
        let mut arenas = FrameArenas::new("Culling");
        time(scale, |scene| {
            let frame = arenas.begin();
            // A slice, because `allocator_api2`'s `extend_from_slice` copies one value at a time.
            merge(
                gather!(
                    scene,
                    || frame.local(),
                    |local| local.vec::<u32>(),
                    |list| &*list.leak()
                ),
                |len| frame.alloc_slice_with(len, |_| 0),
                |all, at, ids| all[at..][..ids.len()].copy_from_slice(ids),
            )
        })
    },
};

pub const BUMP_POOL: Case = Case {
    name: "gather-merge",
    run: |scale| {
        let mut pool: BumpPool = BumpPool::new();
        time(scale, |scene| {
            pool.reset();
            let gathered = gather!(
                scene,
                || pool.get(),
                |bump| BumpVec::<u32, _>::new_in(&**bump),
                |list| &*list.into_fixed_vec().into_slice()
            );
            let bump = pool.get();
            merge(
                gathered,
                |len| BumpVec::with_capacity_in(len, &*bump),
                |all, _, ids| all.extend_from_slice_copy(ids),
            )
        })
    },
};

pub const HEAP: Case = Case {
    name: "gather-merge",
    run: |scale| {
        time(scale, |scene| {
            merge(
                gather!(scene, || (), |_| Vec::<u32>::new(), |list| list),
                Vec::with_capacity,
                |all, _, ids| all.extend_from_slice(ids),
            )
        })
    },
};

/// `frame` returns how many objects it merged. It runs on one of the two threads.
fn time(scale: usize, mut frame: impl FnMut(&[Object]) -> usize + Send) -> Figures {
    let mut rng = Rng::with_seed(1);
    let object = |id| Object {
        id,
        pass: rng.u32(0..=PASSES as u32),
    };
    let scene: Vec<Object> = (0..(JOBS * OBJECTS_PER_JOB) as u32).map(object).collect();
    let visible = scene.iter().filter(|it| it.pass < PASSES as u32).count();
    let threads = rayon::ThreadPoolBuilder::new().num_threads(2).build();
    let ns = (threads.expect("two threads"))
        .install(|| clock::time_rounds(scale * FRAMES, || assert_eq!(frame(&scene), visible)));
    vec![("ns", ns / JOBS as f64)]
}
