//! What was live at one moment.

use larder_capture::*;

use crate::script::Script;
use crate::support::{FRAME_US, make, opening, sum};

/// Each frame keeps 100 bytes more, and a menu is open for a moment in two of them.
fn game() -> Script {
    let mut script = Script::new();
    let [world, menu] = ["world", "menu"].map(|name| script.site(&[name, "main"]));
    script.play(10, |script, frame| {
        script.allocate(world, 1, 100);
        if frame == 2 || frame == 6 {
            script.allocate(menu, frame, 1000);
            script.mark("menu");
            script.keep(menu, 0);
        }
    });
    script
}

fn rows(moment: &Moment) -> Vec<(Part, i64)> {
    let rows = moment.callers.iter().map(|it| it.holding);
    let rows = Vec::from_iter(rows.map(|it| (it.part, it.live_bytes)));
    let categories = moment.categories.iter().map(|it| it.holding.live_bytes);
    let sums = [rows.iter().map(|it| it.1).sum::<i64>(), categories.sum()];
    assert_eq!(sums, [moment.live_bytes as i64; 2]);
    rows
}

#[test]
fn a_moment_is_a_frame_a_mark_a_time_or_the_end() {
    let capture = game().capture();
    let analysis = Analysis::new(&capture);
    for (text, bytes, frame, notes) in [
        ("0", 0, Some(0), 0),
        ("3", 300, Some(3), 0),
        ("menu#1", 2300, Some(3), 0),
        ("menu", 6700, Some(7), 1),
        ("me*#2", 6700, Some(7), 0),
        ("83.335ms", 400, Some(4), 0),
        ("0.085 s", 400, Some(4), 1),
        ("end", 1000, None, 0),
    ] {
        let moment = analysis.at(text, 5).unwrap();
        rows(&moment);
        let found = (moment.live_bytes, moment.frame, moment.notes.len());
        assert_eq!(found, (bytes, frame, notes), "{text}");
    }
    let top = analysis.at("menu#1", 1).unwrap();
    assert_eq!(rows(&top), [(Part::Named, 2000), (Part::Others, 300)]);
    for (text, words) in [
        ("11", "no frame 11"),
        ("menu#3", "from #1 to #2"),
        ("mneu", "did you mean \"menu\""),
        ("1min", "ends at 0.183 s"),
        ("-1s", "no mark"),
        ("peak", "does not say"),
    ] {
        let error = analysis.at(text, 5).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    assert!(analysis.report(Rank::LiveBytes, 5).at_peak.is_none());
}

#[test]
fn a_frame_among_merged_windows_says_which_figures_it_shows() {
    let mut script = game();
    let windows = &mut script.update.windows;
    let earlier = windows.drain(5..7).next().unwrap();
    (windows[5].frames.start, windows[5].start_us) = (earlier.frames.start, earlier.start_us);
    let capture = script.capture();
    let moment = Analysis::new(&capture).at("5", 5).unwrap();
    assert_eq!((moment.frame, moment.live_bytes), (Some(6), 600));
    assert!(moment.notes[0].contains("merged"), "{:?}", moment.notes);
}

fn held(id: u32, serial: u64, blocks: u64, bytes: u64) -> Held {
    make!(Held {
        id: id,
        serial: serial,
        blocks: blocks,
        bytes: bytes
    })
}

/// Two sites that hold 100 bytes each at the end, and one category that holds all of the peak.
fn with_peak(serial: u64, (blocks, bytes): (u64, u64), sites: Vec<Held>) -> Update {
    let mut update = opening(if serial == 1 { 2 } else { 0 });
    update.modules.truncate(usize::from(serial == 1));
    let stats = make!(SiteStats {
        counts: Counts::new(9, 8, 900, 800)
    });
    update.site_stats = vec![(0, stats.clone()), (1, stats)];
    update.category_totals[0].counts.allocations = 18 + blocks.saturating_sub(9);
    (update.totals.peak_bytes, update.at_peak.sites) = (bytes, sites);
    update.at_peak.categories = vec![held(0, serial, blocks, bytes)];
    update.at_peak.peak = Some(make!(Peak {
        serial: serial,
        bytes: bytes,
        frames: 0..1,
        time_us: FRAME_US,
        is_exact: true,
    }));
    update
}

#[test]
fn a_new_peak_voids_the_old_ones_sites_and_survives_a_rewrite() {
    let first = || with_peak(1, (6, 640), vec![held(0, 1, 5, 500)]);
    let at_peak = |updates: Vec<Update>| {
        let mut file = Vec::new();
        sum(updates).write(&mut file).unwrap();
        let capture = Capture::read(&file[..]).unwrap();
        rows(&Analysis::new(&capture).at("peak", 5).unwrap())
    };
    let named = |bytes| (Part::Named, bytes);
    let expected = [named(500), named(100), (Part::Rounding, 40)];
    assert_eq!(at_peak(vec![first()]), expected);
    let second = with_peak(2, (12, 2000), vec![held(1, 2, 7, 700)]);
    let expected = [named(700), named(100), (Part::NoStack, 1200)];
    assert_eq!(at_peak(vec![first(), second]), expected);

    let unknown_site = with_peak(2, (12, 2000), vec![held(2, 2, 7, 700)]);
    assert!(sum([first()]).apply(unknown_site).is_err());
}
