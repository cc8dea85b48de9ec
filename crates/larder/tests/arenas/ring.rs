//! Frames in flight.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, mpsc};

use larder::collections::FrameVec;
use larder::frame::{Contents, Frame, FrameArenas, FrameRing, OwnedFrame};
use rayon::prelude::*;

use crate::*;

struct Draws;

impl Contents for Draws {
    type Of<'f> = FrameVec<'f, &'f [u32]>;
}

fn draws(frame: Frame<'_>, number: u32) -> FrameVec<'_, &[u32]> {
    let mut lists = frame.vec();
    lists.resize(16, &[][..]);
    lists
        .par_iter_mut()
        .for_each(|list| *list = frame.alloc([number; 100]));
    lists
}

fn ring<C: Contents, const FRAMES: usize>() -> FrameRing<C> {
    FrameRing::new(["Render"; FRAMES].map(FrameArenas::new))
}

#[test]
fn a_render_thread_reads_and_extends_frames_while_later_ones_are_filled() {
    let ring = ring::<Draws, 3>();
    let (send, receive) = mpsc::channel::<OwnedFrame<Draws>>();
    let renderer = thread::spawn(move || {
        let render = |(mut frame, number): (OwnedFrame<Draws>, u32)| {
            frame.with_mut(|lists, frame| lists.push(frame.alloc([number; 100])));
            frame.with(|lists| assert_eq!(lists.concat(), [number; 1700]));
        };
        receive.iter().zip(0..).map(render).count()
    });
    for number in 0..300 {
        send.send(ring.begin(|frame| draws(frame, number))).unwrap();
    }
    drop(send);
    assert_eq!(renderer.join().unwrap(), 300);
}

#[test]
fn only_so_many_are_in_flight_and_they_may_outlive_the_ring() {
    let ring = ring::<Draws, 2>();
    let begin = |number| ring.try_begin(|frame| draws(frame, number));
    let [first, second] = [1, 2].map(|number| begin(number).unwrap());
    assert!(begin(3).is_none());
    drop(second);
    let third = begin(3).unwrap();
    drop(ring);
    assert_eq!(
        [first, third].map(|frame| frame.with(|lists| lists[15][99])),
        [1, 3]
    );
}

#[test]
fn contents_are_dropped_once_and_a_panic_loses_no_frame() {
    struct Token;

    impl Contents for Token {
        type Of<'f> = larder::arena::ArenaBox<'f, Arc<()>>;
    }

    let (ring, token) = (ring::<Token, 1>(), Arc::new(()));
    let failing = || ring.begin(|_| panic!("filling failed"));
    assert!(panic::catch_unwind(AssertUnwindSafe(failing)).is_err());
    let frame = ring
        .try_begin(|frame| frame.boxed(Arc::clone(&token)))
        .unwrap();
    assert_eq!(Arc::strong_count(&token), 2);
    on_a_thread(|| drop(frame));
    assert_eq!(Arc::strong_count(&token), 1);
}
