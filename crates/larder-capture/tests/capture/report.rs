//! What a report finds.

use larder_capture::*;

use crate::support::*;

/// Site 0 loads in frames 0 and 1, site 1 plays in the next five, and site 2 shuts down.
fn game(slices: usize) -> Report {
    let mut update = opening(3);
    let steps = [
        (0, 900),
        (0, 800),
        (1, 3),
        (1, 0),
        (1, 10),
        (1, 4),
        (1, 3),
        (2, 700),
    ];
    for (number, step) in (0..).zip(steps) {
        add_frame(&mut update, number, [step]);
    }
    update.frames.pop();
    update.frames[..slices]
        .iter_mut()
        .for_each(|frame| frame.is_slice = true);
    Report::new(&sum([update]), Rank::Allocations, 10)
}

#[test]
fn frames_leave_out_start_up_and_shutdown() {
    let report = game(1);
    assert_eq!((report.frames, report.frame_kind), (6, FrameKind::Marks));
    let per_frame = report.per_frame.unwrap();
    assert_eq!((per_frame.frames, per_frame.allocating_frames), (5, 4));
    assert_eq!(
        (per_frame.median_allocations, per_frame.median_bytes),
        (3, 300)
    );
    assert_eq!(
        (per_frame.worst_allocations, per_frame.worst_frame),
        (10, 3)
    );
    let [site] = &per_frame.sites[..] else {
        panic!("{:?}", per_frame.sites)
    };
    assert_eq!(
        (site.id, site.allocations_per_frame, site.freed_in_frame),
        (1, 4.0, 1.0)
    );
}

#[test]
fn without_frame_marks_slices_count() {
    let report = game(7);
    assert_eq!((report.frames, report.frame_kind), (7, FrameKind::Slices));
    assert_eq!(report.per_frame.unwrap().worst_allocations, 800);
}

#[test]
fn figures_taken_with_tracking_off_carry_a_warning() {
    let warnings = |level: &str, allocations| {
        let mut update = opening(0);
        (update.level, update.finished) = (level.into(), true);
        update.totals.counts.allocations = allocations;
        Report::new(&sum([update]), Rank::Allocations, 1).warnings
    };
    assert!(warnings("off", 0)[0].contains("nothing was counted"));
    assert!(warnings("off", 5)[0].contains("off at the end"));
    assert_eq!(warnings("categories", 0), [""; 0]);
}

#[test]
fn only_larders_frames_on_top_are_hidden() {
    let names = [
        "larder::track::record",
        "core::ops::function::FnOnce::call_once",
        "<larder::global::Heap as core::alloc::global::GlobalAlloc>::alloc",
        "alloc::vec::Vec<T>::push",
        "game::load",
        "larder::track::Category::run",
    ];
    let mut update = opening(1);
    update.modules.push(make!(Module {
        path: "/cache/liblarder_malloc-12ab.so".into()
    }));
    let site = update.sites.get(0).unwrap();
    let mut stack: Vec<_> = site.stack().take(names.len() + 1).collect();
    for (&address, name) in stack.iter().zip(names) {
        let locations = vec![make!(Location {
            function: Some(name.into())
        })];
        update.symbols.push(make!(Symbol {
            address: address,
            locations: locations
        }));
    }
    stack.insert(0, Address::new(Some(1), 5));
    update.sites = sites_of([stack]);
    update.site_stats = vec![(0, make!(SiteStats { peak_bytes: 1 }))];
    let report = Report::new(&sum([update]), Rank::PeakBytes, 1);
    let shown: Vec<_> = report.sites[0]
        .stack
        .iter()
        .map(ToString::to_string)
        .collect();
    let expected = [
        "alloc::vec::Vec<T>::push in game",
        "game::load in game",
        "larder::track::Category::run in game",
        "game+0x400006",
    ];
    assert_eq!(shown, expected);
}
