//! Hitches and threads.

use larder_capture::*;

use crate::support::*;

/// A game that spends a third of every frame on memory.
fn usual() -> FrameTime {
    make!(FrameTime {
        is_measured: true,
        cpu_us: 12_000,
        heap_us: 3000,
        page_faults: 2000,
        page_fault_us: 2000,
        tracker_us: 1000,
    })
}

/// Frames that take these times, and in which site 0 allocates.
fn timed(frames: impl IntoIterator<Item = (u64, FrameTime)>) -> Capture {
    let (mut update, mut now_us) = (opening(1), 0);
    for (number, (duration_us, time)) in (0..).zip(frames) {
        add_frame(&mut update, number, [(0, 1)]);
        let (frame, window) = (update.frames.last_mut(), update.windows.last_mut());
        let (frame, window) = (frame.unwrap(), window.unwrap());
        (window.start_us, window.end_us) = (now_us, now_us + duration_us);
        now_us += duration_us;
        (frame.end_us, frame.time) = (now_us, time);
    }
    update.finished = true;
    Capture::read(&file_bytes([update])[..]).unwrap()
}

fn timing(capture: &Capture) -> Timing {
    Report::new(capture, Rank::Allocations, 20).timing.unwrap()
}

#[test]
fn a_hitch_is_blamed_on_memory_only_if_memory_took_the_extra_time() {
    use HitchCause::*;
    type Change = fn(&mut FrameTime);
    // Each is 10 ms late.
    let planted: [(Change, HitchCause); 11] = [
        (|it| it.heap_us += 8000, Memory),
        (|it| it.page_fault_us += 6000, Memory),
        (|_| {}, NotMemory),
        (|it| it.cpu_us += 10_000, NotMemory),
        (|it| it.heap_us += 1000, NotMemory),
        (|it| it.heap_wait_us += 10_000, PossiblyMemory),
        (|it| it.other_threads_us += 50_000, PossiblyMemory),
        (|it| it.major_faults += 3, PossiblyMemory),
        // The heap may have made those faults itself.
        (
            |it| (it.heap_us, it.page_fault_us) = (6000, 5000),
            PossiblyMemory,
        ),
        (|it| it.tracker_us += 9000, Tracker),
        (|it| *it = FrameTime::default(), Unmeasured),
    ];
    let mut frames = vec![(16_000, usual()); 300];
    frames[0].0 = 5_000_000;
    for (index, (change, _)) in planted.iter().enumerate() {
        let (duration_us, time) = &mut frames[20 + 25 * index];
        *duration_us += 10_000;
        change(time);
    }
    let timing = timing(&timed(frames));
    let found = timing.hitches.iter().map(|it| (it.frame, it.cause));
    let expected = (20..).step_by(25).zip(planted.map(|it| it.1));
    assert_eq!(Vec::from_iter(found), Vec::from_iter(expected));
    assert_eq!(
        (timing.median_us, timing.worst_us, timing.worst_frame),
        (16_000, 26_000, 20)
    );
    assert_eq!((timing.hitch_count, timing.memory_hitch_count), (11, 2));
    assert_eq!(
        timing.hitches[0].evidence,
        "10.0 ms longer than usual: about 8.0 ms in the heap's slow paths"
    );
    for hitch in timing.hitches {
        let may_be_memory = [Memory, PossiblyMemory].contains(&hitch.cause);
        assert_eq!(hitch.origin.is_some(), may_be_memory);
    }
}

#[test]
fn a_busy_machine_neither_hides_a_cause_nor_is_taken_for_one() {
    use HitchCause::*;
    // Each is 200 ms late. The figures are its extra time running, in page faults and in the tracker.
    for (us, sleeps, cause) in [
        ([40_000, 36_000, 0], 0, Memory),
        ([40_000, 0, 36_000], 0, Tracker),
        ([40_000, 0, 0], 0, NotMemory),
        ([1000, 1000, 0], 0, NotMemory),
        ([20_000, 18_000, 0], 0, PossiblyMemory),
        ([10_000, 10_000, 0], 1, PossiblyMemory),
    ] {
        let mut frames = vec![(16_000, usual()); 9];
        let (duration_us, time) = &mut frames[5];
        *duration_us += 200_000;
        time.cpu_us += us[0];
        time.page_fault_us += us[1];
        time.tracker_us += us[2];
        (time.sleeps, time.preemptions) = (sleeps, 12);
        assert_eq!(timing(&timed(frames)).hitches[0].cause, cause, "{us:?}");
    }
}

#[test]
fn the_tracker_is_a_cause_however_long_the_thread_waited_for_a_core() {
    let mut frames = vec![(16_000, usual()); 9];
    let (duration_us, time) = &mut frames[5];
    *duration_us += 2_600_000;
    time.cpu_us += 150_000;
    time.heap_us += 9000;
    (time.tracker_us, time.preemptions) = (126_000, 60);
    let hitch = &timing(&timed(frames)).hitches[0];
    assert!(hitch.cause == HitchCause::Tracker && hitch.origin.is_none());
    assert!(hitch.evidence.contains("125 ms in the tracker"));
}

#[test]
fn a_large_unmapping_may_be_the_cause_and_no_allocation_is_blamed_for_it() {
    let mut frames = vec![(16_000, usual()); 9];
    for number in [3, 5] {
        frames[number].0 += 40_000;
        frames[number].1.cpu_us += 40_000;
    }
    let (mut capture, mut update) = (timed(frames), Update::default());
    update.areas.list.push(make!(Area {
        kind: AreaKind::Mapping
    }));
    for (frame, bytes) in [(0, 400 << 20), (5, 0)] {
        update.areas.held.push(make!(AreaRecord {
            time_us: capture.frames()[frame].end_us,
            rows: vec![make!(AreaRow { bytes: bytes })],
        }));
    }
    capture.apply(update).unwrap();
    let hitches = timing(&capture).hitches;
    let found = Vec::from_iter(hitches.iter().map(|it| (it.frame, it.cause)));
    assert_eq!(
        found,
        [(3, HitchCause::NotMemory), (5, HitchCause::PossiblyMemory)]
    );
    assert!(hitches[1].evidence.ends_with("unmapping 400.0 MiB") && hitches[1].origin.is_none());
}

#[test]
fn a_change_of_pace_is_no_hitch_but_the_last_frame_can_be_one() {
    for menu in 40..104 {
        let durations = (0..=menu + 100).map(|number| match number {
            _ if number == menu + 100 => 40_000,
            _ if number < menu => 2000,
            _ => 16_000,
        });
        let timing = timing(&timed(durations.map(|it| (it, usual()))));
        let found = Vec::from_iter(timing.hitches.iter().map(|it| (it.frame, it.usual_us)));
        assert_eq!(found, [(menu + 100, 16_000)]);
    }
}

fn thread(name: &str, allocations: u64) -> NamedThread {
    make!(NamedThread {
        name: name.into(),
        count: 1,
        allocations: allocations,
        allocated_bytes: allocations * 100,
    })
}

fn row(id: u32, allocations: u64) -> ThreadRow {
    make!(ThreadRow {
        id: id,
        allocations: allocations,
        allocated_bytes: allocations * 100,
    })
}

#[test]
fn threads_add_up_by_name_and_keep_a_name_that_comes_late() {
    let (mut first, mut second) = (opening(2), Update::default());
    first.named_threads = vec![(0, thread("loader", 50)), (1, thread("", 0))];
    add_frame(&mut first, 0, [(0, 50)]);
    first.windows[0].threads = vec![row(0, 50)];
    first.thread_sites = vec![(0, row(0, 50))];
    for number in 1..=10 {
        let blocks = if number == 7 { 5 } else { number % 2 };
        add_frame(&mut second, number, [(1, 2 * blocks)]);
        second.windows.last_mut().unwrap().threads = vec![row(2, blocks), row(1, blocks)];
    }
    second.named_threads = vec![(1, thread("audio", 9)), (2, thread("audio", 9))];
    second.thread_sites = vec![(1, row(1, 4)), (1, row(2, 9)), (1, row(1, 5))];
    let capture = Capture::read(&file_bytes([first, second])[..]).unwrap();
    let mut rewritten = Vec::new();
    capture.clone().write(&mut rewritten).unwrap();
    assert_eq!(Capture::read(&rewritten[..]).unwrap(), capture);

    let threads = Report::new(&capture, Rank::Allocations, 5).threads;
    let figures = threads.iter().map(|it| {
        let (frames, callers) = (it.per_frame, it.callers.iter().map(|it| it.allocations));
        let worst = frames.worst_frame.map(|at| (at, frames.worst_allocations));
        let in_frames = (frames.allocating_frames, frames.allocations_per_frame);
        (
            &*it.name,
            it.count,
            it.allocations,
            in_frames,
            worst,
            callers.sum(),
        )
    });
    let expected = [
        ("audio", 2, 18, (5, 1.8), Some((7, 10)), 18u64),
        ("loader", 1, 50, (0, 0.0), None, 50),
    ];
    assert_eq!(Vec::from_iter(figures), expected);
}

#[test]
fn a_thread_that_does_not_exist_is_refused() {
    let changes: [fn(&mut Update); 4] = [
        |it| it.named_threads.push((2, thread("gap", 1))),
        |it| it.windows[0].threads.push(row(1, 1)),
        |it| it.thread_sites.push((0, row(1, 1))),
        |it| it.thread_sites.push((1, row(0, 1))),
    ];
    for change in changes {
        let mut update = opening(1);
        update.named_threads.push((0, thread("main", 1)));
        add_frame(&mut update, 0, [(0, 1)]);
        change(&mut update);
        let error = Capture::default().apply(update).unwrap_err();
        assert!(error.to_string().contains("does not exist"), "{error}");
    }
}
