//! Memory outside the heap that is only measured now and then.

use larder_capture::*;

use crate::support::{FRAME_US, add_frame, file_bytes, make, opening, sum};

const MIB: u64 = 1 << 20;
const STEPS: u64 = 20;

/// An area of this kind has the given bytes, count and peak at each measurement.
fn measured(kind: AreaKind, row: impl Fn(u64) -> [u64; 3]) -> Update {
    let mut update = opening(1);
    update.totals.counts.allocations = 1;
    update.finished = true;
    update.areas.list.push(make!(Area { kind: kind }));
    (0..30 * STEPS).for_each(|number| add_frame(&mut update, number, [(0, 1)]));
    for step in 0..STEPS {
        let [bytes, count, peak] = row(step);
        update.areas.resident.push(make!(AreaRecord {
            time_us: 30 * step * FRAME_US + 1,
            rows: vec![make!(AreaRow {
                bytes: bytes,
                count: count,
                peak_bytes: peak
            })],
        }));
    }
    update
}

fn growth_mib(kind: AreaKind, row: impl Fn(u64) -> [u64; 3]) -> u64 {
    let bytes = file_bytes([measured(kind, row)]);
    let report = Report::new(&Capture::read(&bytes[..]).unwrap(), Rank::default(), 5);
    assert_eq!(report.growth.len(), usize::from(report.growth_bytes > 0));
    report.growth_bytes.max(report.possible_growth_bytes) / MIB
}

#[test]
fn resident_memory_that_keeps_rising_is_growth_where_the_program_holds_it() {
    let rising = |step| [step * MIB, 1, 0];
    for kind in [AreaKind::Mapping, AreaKind::Unnamed, AreaKind::Data] {
        assert!((15..STEPS).contains(&growth_mib(kind, rising)), "{kind:?}");
        assert_eq!(growth_mib(kind, |step| [step * MIB / 8, 1, 0]), 0);
        assert_eq!(growth_mib(kind, |step| [step.min(8) * MIB, 1, 0]), 0);
        // A buffer that is mapped anew in every frame is caught fuller each time, by chance.
        assert_eq!(
            growth_mib(kind, |step| [step * MIB, 1, (step + 20) * MIB]),
            0
        );
    }
    for kind in [AreaKind::Code, AreaKind::File, AreaKind::Stacks] {
        assert_eq!(growth_mib(kind, rising), 0, "{kind:?}");
    }
    assert!(growth_mib(AreaKind::Stacks, |step| [step * MIB, step, 0]) >= 15);
}

fn record(time_us: u64, rows: &[[u64; 2]]) -> AreaRecord {
    let row = |(area, &[bytes, peak]): (u32, &[u64; 2])| {
        make!(AreaRow {
            area: area,
            bytes: bytes * MIB,
            count: 1,
            peak_bytes: peak * MIB
        })
    };
    make!(AreaRecord {
        time_us: time_us,
        rows: (0..).zip(rows).map(row).collect()
    })
}

#[test]
fn mappings_that_gain_no_resident_memory_are_not_certain_growth() {
    let growth = |each: u64| {
        let mut update = measured(AreaKind::Mapping, |step| [MIB + step * each, 1, 0]);
        let held = |frame| record((frame + 1) * FRAME_US, &[[frame, frame]]);
        update.areas.held = (0..30 * STEPS).map(held).collect();
        let report = Report::new(&sum([update]), Rank::default(), 5);
        [report.growth_bytes, report.possible_growth_bytes].map(|it| it > 0)
    };
    assert_eq!(growth(0), [false, true]);
    assert_eq!(growth(30 * 4096), [true, false]);
}

/// In MiB: the heap, two mappings and the unexplained rest, at a peak of 64 between two samples.
/// The heap has `live` bytes and resident ones at the second, and the mappings have `mapped`.
fn parts_of_peak(rows: [[[u64; 2]; 2]; 2], live: [u64; 2], mapped: [u64; 2]) -> [u64; 4] {
    let mut update = opening(0);
    update.areas.list = vec![
        make!(Area {
            kind: AreaKind::Mapping
        });
        2
    ];
    update.areas.held = vec![record(1, &mapped.map(|it| [it, it]))];
    for (time_us, rows, [live, written]) in [(1, rows[0], [4, 4]), (2, rows[1], live)] {
        let resident = (written + rows[0][0] + rows[1][0]) * MIB;
        update.areas.resident.push(record(time_us, &rows));
        update.samples.push(make!(Sample {
            time_us: time_us,
            resident_bytes: resident,
            peak_resident_bytes: if time_us == 1 { resident } else { 64 * MIB },
            live_bytes: live * MIB,
            peak_live_bytes: live * MIB,
            resident_live_bytes: written * MIB,
            resident_heap_bytes: written * MIB,
        }));
    }
    let report = Report::new(&sum([update]), Rank::default(), 5);
    let process = report.process.unwrap();
    assert!(process.estimated && process.resident_bytes == 64 * MIB);
    let mapping = |it: usize| report.mappings.get(it).map_or(0, |it| it.resident_bytes);
    let rest = u64::try_from(process.unexplained_bytes).unwrap();
    [process.heap_bytes, mapping(0), mapping(1), rest].map(|it| it / MIB)
}

#[test]
fn a_brief_peak_is_not_shared_with_what_came_later() {
    let (none, spike) = ([0, 0], [0, 60]);
    for (rows, heap) in [
        ([[none, none], [spike, none]], 44),
        ([[[50, 0], none], [spike, none]], 24),
        ([[none, none], [spike, [0, 50]]], 4),
        ([[none, none], [spike, [40, 0]]], 4),
    ] {
        assert_eq!(
            parts_of_peak(rows, [heap; 2], [0; 2]),
            [4, 60, 0, 0],
            "{rows:?}"
        );
    }
    let together = [[none, none], [[0, 40], [0, 20]]];
    assert_eq!(parts_of_peak(together, [4; 2], [0; 2]), [4, 40, 20, 0]);
}

#[test]
fn pages_that_were_given_back_keep_their_owner_if_it_can_be_told() {
    let unseen = [[[0; 2]; 2]; 2];
    let caught = [[[30, 0], [0, 0]], [[0; 2]; 2]];
    assert_eq!(parts_of_peak(caught, [4; 2], [500, 500]), [4, 60, 0, 0]);
    assert_eq!(parts_of_peak(unseen, [4; 2], [60, 500]), [4, 60, 0, 0]);
    assert_eq!(parts_of_peak(unseen, [64, 4], [0, 500]), [64, 0, 0, 0]);
    assert_eq!(parts_of_peak(unseen, [4; 2], [0, 500]), [4, 0, 0, 60]);
}

#[test]
#[cfg(feature = "budget")]
fn a_first_budget_allows_for_a_rise_that_a_rerun_may_take_for_growth() {
    let run = |each: u64| sum([measured(AreaKind::Unnamed, |step| [step * each, 1, 0])]);
    let draft = Budget::draft(&run(MIB / 5), None, None, 20).unwrap();
    let budget = Budget::parse(draft.as_bytes()).unwrap();
    let passes = |each| budget.check(&run(each), 0).unwrap().passed;
    assert!(passes(MIB / 3) && !passes(MIB), "{draft}");
}

#[test]
#[cfg(feature = "budget")]
fn a_limit_on_resident_memory_is_never_passed_unmeasured_nor_broken_by_the_tracker() {
    let verdict = |samples: &[[u64; 4]]| {
        let mut update = measured(AreaKind::Unnamed, |_| [0; 3]);
        let sample = |(index, &[resident, peak, tracker, released]): (u64, &[u64; 4])| {
            make!(Sample {
                time_us: index,
                resident_bytes: resident,
                peak_resident_bytes: peak,
                resident_heap_bytes: 1,
                resident_tracker_bytes: tracker,
                released_tracker_bytes: released,
            })
        };
        update.samples = (1..).zip(samples).map(sample).collect();
        let budget = Budget::parse(b"resident_bytes = 100").unwrap();
        budget.check(&sum([update]), 1).ok().map(|it| it.passed)
    };
    assert_eq!(verdict(&[[150, 150, 50, 0]]), Some(true));
    assert_eq!(verdict(&[[150, 150, 49, 0]]), Some(false));
    assert_eq!(verdict(&[[50, 50, 0, 0], [50, 200, 0, 0]]), Some(false));
    assert_eq!(verdict(&[[50, 50, 0, 150], [50, 200, 0, 150]]), None);
    assert_eq!(verdict(&[[50, 0, 0, 0]]), None);
    assert_eq!(verdict(&[]), None);
}

#[test]
fn an_older_capture_has_none_of_this_and_says_so() {
    let capture = Capture::read(&include_bytes!("version-1.larder")[..]).unwrap();
    let report = Report::new(&capture, Rank::default(), 5);
    assert!(report.process.is_none() && report.device_memory.is_none());
    assert!(report.mappings.is_empty() && report.unseen[0].contains("does not say"));
}

#[test]
fn a_row_of_an_area_that_does_not_exist_is_refused() {
    let mut update = measured(AreaKind::Unnamed, |_| [0; 3]);
    update.areas.list.clear();
    let error = Capture::default().apply(update).unwrap_err();
    assert!(error.to_string().contains("area 0 does not exist"));
}
