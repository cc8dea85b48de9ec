//! Frame numbers and the end of start-up.

use larder_capture::*;

use crate::script::Script;
use crate::support::{make, sum};

/// A game that loads for `slices` time slices, and has a mark and a spike in its frame 7.
fn game(slices: usize) -> Update {
    let mut script = Script::new();
    let (load, spike) = (script.site(&["load"]), script.site(&["spike"]));
    script.mark("loading");
    script.play(slices as u64, |script, _| script.allocate(load, 10, 100));
    script.play(6, |_, _| {});
    script.mark("boss");
    script.allocate(spike, 50, 100);
    script.play(3, |_, _| {});
    let mut update = script.update;
    (update.frames[..slices].iter_mut()).for_each(|it| it.is_slice = true);
    update.faults = vec![make!(Fault {
        frame: slices as u64 + 7
    })];
    update
}

#[track_caller]
fn assert_numbered(capture: &Capture, slices: usize) {
    let allocations = Vec::from_iter(capture.frames().iter().map(|it| it.counts.allocations));
    assert_eq!(
        allocations,
        [10 * slices as u64, 0, 0, 0, 0, 0, 0, 50, 0, 0]
    );
    let marks = Vec::from_iter(capture.marks().iter().map(|it| it.frame));
    assert_eq!((&*marks, capture.faults()[0].frame), (&[0, 7][..], 7));
    for window in capture.windows().iter().filter(|it| !it.sites.is_empty()) {
        let frame = [0, 7][window.sites[0].id as usize];
        assert_eq!(window.frames, frame..frame + 1);
    }
}

#[test]
fn frame_numbers_do_not_depend_on_how_long_start_up_took() {
    for slices in [1, 2, 40] {
        assert_numbered(&sum([game(slices)]), slices);
    }
}

#[test]
fn numbers_hold_when_the_file_is_rewritten_at_any_time() {
    for cut in [3, 5, 6, 9] {
        let mut early = game(5);
        let late = make!(Update {
            frames: early.frames.split_off(cut),
            windows: early.windows.split_off(cut + 1),
            marks: early.marks.split_off(1),
            faults: std::mem::take(&mut early.faults),
        });
        let (before, mut file) = (sum([early]), Vec::new());
        before.clone().write(&mut file).unwrap();
        let mut capture = Capture::read(&*file).unwrap();
        assert_eq!(capture, before);
        capture.apply(late).unwrap();
        assert_numbered(&capture, 5);
    }
}

/// Plays phases of so many slices, each keeping and churning so many blocks, with no frame marks.
/// Gives the number of the first slice after start-up.
fn settles_at(phases: &[(u64, u64, u64)]) -> u64 {
    let mut script = Script::new();
    let (kept, churned) = (script.site(&["keep"]), script.site(&["churn"]));
    let mut random = fastrand::Rng::with_seed(1);
    for &(slices, keeps, churns) in phases {
        script.play(slices, |script, _| {
            script.allocate(kept, random.u64(keeps / 2..=keeps), 4096);
            script.allocate(churned, random.u64(churns / 2..=churns), 64);
            script.keep(churned, 0);
        });
    }
    (script.update.frames.iter_mut()).for_each(|it| it.is_slice = true);
    let report = Report::new(&script.capture(), Rank::LiveBytes, 1);
    report.per_frame.unwrap().ranges[0].start
}

#[test]
fn without_frames_start_up_lasts_until_the_program_settles() {
    let (load, parse, wait) = ((15, 100, 0), (10, 0, 1000), (3, 0, 0));
    let (play, leak, idle) = ((30, 0, 100), (30, 10, 100), (30, 0, 0));
    assert_eq!(settles_at(&[load, play]), 16);
    assert_eq!(settles_at(&[load, (12, 0, 100)]), 16);
    assert_eq!(settles_at(&[load, idle]), 16);
    assert_eq!(settles_at(&[parse, wait, load, play, wait]), 29);
    assert_eq!(settles_at(&[load, leak]), 16);
}

#[test]
fn a_slow_climb_is_start_up_though_later_loads_are_steeper() {
    let (climb, play, load) = ((14, 10, 100), (5, 0, 100), (1, 100, 100));
    let levels = [climb, play, load, play, load, play, load, play];
    assert_eq!(settles_at(&levels), 15);
}

#[test]
fn a_leak_or_a_later_load_is_not_start_up() {
    let (play, leak, load) = ((30, 0, 100), (30, 100, 0), (5, 100, 0));
    assert_eq!(settles_at(&[play]), 1);
    assert_eq!(settles_at(&[leak]), 1);
    assert_eq!(settles_at(&[leak, (20, 0, 0)]), 1);
    assert_eq!(settles_at(&[play, leak]), 1);
    assert_eq!(settles_at(&[(10, 0, 100), load, play]), 1);
}
