//! Capacity over many frames, and what the tracker shows of it.

use larder::Scratch;
use larder::frame::FrameArenas;

use crate::*;

const SPIKE: usize = 4 * MIB;
const RESERVE: usize = 100 * KIB;

/// Plays one frame that takes so many bytes, and gives the pool's figures for it.
type Play<'a> = &'a mut dyn FnMut(usize) -> PoolStats;

/// Runs a test on a scratch pool, and then on a frame pool.
fn in_both(reserves: &[usize], patience: Option<u32>, test: impl Fn(Play)) {
    tracked(|| {
        for &bytes in reserves {
            Scratch::reserve(1, bytes).unwrap();
        }
        Scratch::give_back_after(patience);
        test(&mut |bytes| {
            take(&Scratch::open(), bytes);
            track::frame();
            assert_eq!(pool("Scratch"), Scratch::stats());
            pool("Scratch")
        });

        let mut arenas = FrameArenas::new("Frames");
        for &bytes in reserves {
            arenas.reserve(1, bytes).unwrap();
        }
        arenas.give_back_after(patience);
        test(&mut |bytes| {
            take(arenas.begin(), bytes);
            arenas.begin();
            assert_eq!(pool("Frames"), arenas.stats());
            pool("Frames")
        });
    });
}

#[test]
fn a_pool_shows_each_frames_peak_and_overflows() {
    in_both(&[0], None, |play| {
        let sizes = [2 * KIB, 500 * KIB, 500 * KIB, KIB, 0];
        let frames = sizes.map(play);
        assert_eq!(frames.map(|it| it.used as usize), sizes);
        assert_eq!(
            frames.map(|it| it.peak as usize / KIB),
            [2, 500, 500, 500, 500]
        );
        assert_eq!(
            frames.map(|it| it.frame_overflows > 0),
            [true, true, false, false, false]
        );
        assert_eq!(
            frames[4].overflows,
            frames[0].frame_overflows + frames[1].frame_overflows
        );
    });
}

#[test]
fn capacity_stays_at_the_high_water_mark() {
    in_both(&[0], None, |play| {
        let (capacity, calls) = (play(SPIKE).capacity, heap_calls());
        assert!((SPIKE..=3 * SPIKE).contains(&(capacity as usize)));
        (0..200).for_each(|_| assert_eq!(play(KIB).capacity, capacity));
        assert_eq!((play(SPIKE).capacity, heap_calls()), (capacity, calls));
    });
}

#[test]
fn a_reserve_can_be_used_to_the_byte_with_no_heap_call() {
    in_both(&[RESERVE], None, |play| {
        let calls = heap_calls();
        assert_eq!((play(RESERVE).overflows, heap_calls()), (0, calls));
        assert_eq!(play(RESERVE + KIB).overflows, 1);
    });
}

#[test]
fn capacity_is_given_back_after_a_spike_but_the_reserve_is_not() {
    in_both(&[RESERVE], Some(20), |play| {
        let capacity = play(SPIKE).capacity;
        for _ in 0..5 {
            (0..8).for_each(|_| assert_eq!(play(KIB).capacity, capacity));
            assert_eq!(play(SPIKE).frame_overflows, 0);
        }
        (0..22).for_each(|_| _ = play(KIB));
        let calls = heap_calls();
        assert!((RESERVE..2 * RESERVE).contains(&(play(RESERVE).capacity as usize)));
        (0..100).for_each(|_| _ = play(KIB));
        assert_eq!(heap_calls(), calls);
    });
}

#[test]
fn a_later_smaller_reserve_does_not_lower_the_floor() {
    in_both(&[MIB, KIB], Some(2), |play| {
        let spiked = play(SPIKE).capacity;
        (0..10).for_each(|_| _ = play(KIB));
        assert!((MIB as u64..spiked).contains(&play(KIB).capacity));
    });
}

#[test]
fn a_frames_use_is_summed_over_threads_and_depths() {
    tracked(|| {
        let mut arenas = FrameArenas::new("Frames");
        let frame = arenas.begin();
        let work = || {
            take(frame, 5 * KIB);
            let outer = Scratch::open();
            take(&outer, KIB);
            [2, 3, 1]
                .iter()
                .for_each(|size| take(&Scratch::open(), size * KIB));
        };
        work();
        on_a_thread(work);
        arenas.begin();
        track::frame();
        assert_eq!(
            ["Frames", "Scratch"].map(|name| pool(name).used as usize / KIB),
            [10, 8]
        );
        drop(arenas);
        Scratch::trim();
        assert_eq!((track::pools().len(), heap_blocks()), (1, 0));
    });
}

#[test]
fn scratch_is_reserved_at_each_depth() {
    fn nest(depth: usize) {
        let scratch = Scratch::open();
        take(&scratch, RESERVE);
        if depth > 1 {
            nest(depth - 1);
        }
    }

    tracked(|| {
        Scratch::reserve(3, RESERVE).unwrap();
        let calls = heap_calls();
        nest(3);
        assert_eq!(heap_calls(), calls);
        nest(4);
        assert!(heap_calls() > calls);
    });
}
