//! The split of resident memory, also at a peak that fell between two samples.

use larder_capture::*;

use crate::script::Script;
use crate::support::{make, opening, sum};

/// The parts at a peak of 1,000 that the second of two like samples follows.
fn split_after(change: fn(&mut Sample)) -> [u64; 4] {
    let before = make!(Sample {
        time_us: 1,
        resident_bytes: 100,
        peak_resident_bytes: 100,
        heap_bytes: 50,
        peak_heap_bytes: 50,
        resident_heap_bytes: 50,
        live_bytes: 40,
        peak_live_bytes: 40,
        resident_live_bytes: 40,
        resident_tracker_bytes: 20,
    });
    let (mut after, mut update) = (before, opening(0));
    (after.time_us, after.peak_resident_bytes) = (2, 1000);
    change(&mut after);
    update.samples = vec![before, after];
    let report = Report::new(&sum([update]), Rank::LiveBytes, 1);
    assert_eq!(report.peak_resident_bytes, 1000);
    let it = report.resident.unwrap();
    [
        it.live_bytes,
        it.kept_bytes,
        it.tracker_bytes,
        it.outside_bytes,
    ]
}

#[test]
fn memory_that_has_gone_is_charged_to_whoever_released_it() {
    assert_eq!(split_after(|_| {}), [40, 10, 20, 930]);
    let trimmed = split_after(|it| (it.peak_heap_bytes, it.peak_live_bytes) = (950, 940));
    assert_eq!(trimmed, [940, 10, 20, 30]);
    // That is no peak of the program's.
    assert_eq!(
        split_after(|it| it.released_tracker_bytes = 900),
        [40, 10, 20, 30]
    );
}

#[test]
fn resident_memory_is_split_into_parts_that_add_up() {
    let split = |resident_bytes| {
        let it = Resident::of(&make!(Sample {
            resident_bytes: resident_bytes,
            heap_bytes: 70,
            live_bytes: 50,
            tracker_bytes: 5
        }));
        [
            it.live_bytes,
            it.kept_bytes,
            it.tracker_bytes,
            it.outside_bytes,
        ]
    };
    assert_eq!([split(100), split(60)], [[50, 20, 5, 25], [50, 10, 0, 0]]);
}

#[test]
fn the_split_is_of_the_programs_peak_not_of_the_trackers() {
    let mut script = Script::new();
    for (time_us, live_bytes, tracker_bytes) in [(1, 10, 0), (2, 90, 50), (3, 5, 500)] {
        script.update.samples.push(make!(Sample {
            time_us: time_us,
            resident_bytes: 100 + time_us + tracker_bytes,
            heap_bytes: 95,
            live_bytes: live_bytes,
            tracker_bytes: tracker_bytes
        }));
    }
    let report = Report::new(&script.capture(), Rank::LiveBytes, 1);
    assert_eq!(report.peak_resident_bytes, 603);
    assert_eq!(report.resident.unwrap().time_us, 2);
}
