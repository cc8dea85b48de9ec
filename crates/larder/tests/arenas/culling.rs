//! The culling example, and what it asks of the heap and the OS.

#[cfg(target_os = "linux")]
use std::sync::OnceLock;

#[cfg(target_os = "linux")]
use larder::Heap;
use larder::frame::FrameArenas;
#[cfg(target_os = "linux")]
use larder_testkit::{isolated, syscalls};

use crate::example::{self, Camera, FRAMES, Object};
use crate::*;

#[cfg(target_os = "linux")]
const SIDE: u32 = 48;

fn visible(scene: &[Object], number: u32) -> Vec<u32> {
    let camera = Camera::at(number);
    let seen = (0..).zip(scene).filter(|(_, object)| camera.sees(object));
    seen.map(|(id, _)| id).collect()
}

#[cfg(target_os = "linux")]
fn all_visible(scene: &[Object]) -> usize {
    (0..FRAMES).map(|number| visible(scene, number).len()).sum()
}

#[test]
fn the_draw_list_has_each_visible_object_once() {
    let (scene, mut arenas) = (example::scene(128), FrameArenas::new("Culling"));
    for number in (0..FRAMES).step_by(97) {
        let mut drawn = example::draw_list(&scene, &Camera::at(number), arenas.begin()).to_vec();
        drawn.sort_unstable();
        assert_eq!(drawn, visible(&scene, number));
        assert!((scene.len() / 20..scene.len() / 4).contains(&drawn.len()));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn with_a_reserve_the_arenas_call_neither_the_heap_nor_the_os() {
    static DRAWN: OnceLock<usize> = OnceLock::new();

    tracked(|| {
        let (scene, workers) = (example::scene(SIDE), workers(3));
        let expected = all_visible(&scene);
        let mut arenas = workers.install(example::prepare).unwrap();
        // For rayon, whose queues allocate now and then.
        Heap::new().reserve(8 * MIB).unwrap();
        workers.broadcast(|_| Heap::new().warm_thread().unwrap());
        let before = heap_calls();
        assert!(before > 0);

        workers.broadcast(|_| syscalls::forbid_memory_calls());
        workers.spawn(move || {
            DRAWN.set(example::play(&scene, &mut arenas)).unwrap();
            std::mem::forget((scene, arenas));
        });
        std::mem::forget(workers);

        assert_eq!(syscalls::wait_for(|| DRAWN.get()), Ok(&expected));
        assert_eq!(heap_calls(), before);
        assert_eq!(track::totals().frames, u64::from(FRAMES));
        assert_eq!(pool("Culling").capacity, 4 * example::FRAME_BYTES as u64);
        for stats in ["Culling", "Scratch"].map(pool) {
            assert!(
                stats.peak > 0 && (stats.overflows, stats.failures) == (0, 0),
                "{stats:?}"
            );
        }
    });
}

#[test]
fn without_a_reserve_the_tracker_sees_the_heap_calls() {
    tracked(|| {
        let mut arenas = FrameArenas::new("Culling");
        example::play(&example::scene(8), &mut arenas);
        assert!(heap_calls() > 0);
        assert!(pool("Culling").overflows > 0 && pool("Scratch").overflows > 0);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn the_filter_sees_an_arena_that_needs_the_os() {
    isolated(|| {
        let worker = thread::spawn(|| {
            let mut arenas = FrameArenas::new("Greedy");
            syscalls::forbid_memory_calls();
            arenas.reserve(1, 256 * MIB).unwrap();
        });
        let call = syscalls::wait_for(|| worker.is_finished().then_some(()));
        assert_eq!(call, Err(syscalls::SystemCall(syscalls::MAP)));
    });
}
