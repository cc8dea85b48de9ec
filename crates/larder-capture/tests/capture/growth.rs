//! What counts as growth, and what does not.

use larder_capture::*;

use crate::script::{Script, function};
use crate::support::{make, sum};

fn growth(script: Script) -> Vec<Growth> {
    Report::new(&script.capture(), Rank::LiveBytes, 10).growth
}

fn of_one_site(mut step: impl FnMut(&mut Script, u32, u64)) -> Vec<Growth> {
    let mut script = Script::new();
    let site = script.site(&["subject@1"]);
    script.play(500, |it, frame| step(it, site, frame));
    growth(script)
}

#[test]
fn a_leak_is_found_though_all_is_freed_at_exit() {
    let found = of_one_site(|it, site, frame| {
        it.allocate(site, 50 * u64::from(frame % 100 == 0), 32);
        it.keep(site, if frame == 499 { 0 } else { 1000 });
    });
    assert_eq!(
        (found.len(), found[0].blocks, found[0].bytes),
        (1, 250, 8000)
    );
}

#[test]
fn a_leak_is_found_under_churn() {
    let mut rng = fastrand::Rng::with_seed(9);
    let found = of_one_site(|it, site, frame| {
        it.allocate(site, 40, 16);
        it.keep(site, frame as usize + rng.usize(..30));
    });
    assert!((470..=530).contains(&found[0].blocks), "{found:?}");
}

#[test]
#[ignore = "needs several seconds"]
fn particles_that_come_and_go_beside_two_loads_are_no_growth_and_hide_no_leak() {
    for (seed, leak) in (0..20).flat_map(|seed| [(seed, 0), (seed, 1)]) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (loads, mut count) = ([rng.u64(..500), rng.u64(..500)], 100);
        let mut script = Script::new();
        let [particles, level, lost] = ["a@1", "b@2", "c@3"].map(|it| script.site(&[it]));
        script.play(500, |it, frame| {
            count = count * 9 / 10 + rng.usize(..=20);
            it.allocate(particles, 200, 64);
            it.keep(particles, count);
            it.allocate(level, 20 * u64::from(loads.contains(&frame)), 100_000);
            it.allocate(lost, leak, 64);
        });
        let report = Report::new(&script.capture(), Rank::LiveBytes, 0);
        assert_eq!(
            report.growth_bytes > 0,
            leak > 0,
            "seed {seed}: {loads:?}, {}",
            report.growth_bytes
        );
    }
}

#[test]
fn levels_of_different_sizes_after_a_menu_are_no_growth() {
    let lists = [
        &[300, 100, 200, 250][..],
        &[288, 138, 127, 241, 229, 283, 288, 99],
    ];
    for sizes in lists {
        let found = of_one_site(|it, site, frame| {
            let frames = 490usize.div_ceil(sizes.len());
            if let Some(played) = (frame as usize)
                .checked_sub(10)
                .filter(|it| it % frames == 0)
            {
                it.keep(site, 0);
                it.allocate(site, sizes[played / frames], 10_000);
            }
        });
        assert!(found.is_empty(), "{found:?}");
    }
}

#[test]
fn a_buffer_that_keeps_doubling_is_found() {
    let found = of_one_site(|it, site, frame| {
        if frame.is_power_of_two() {
            it.keep(site, 0);
            it.allocate(site, 1, frame * 100);
        }
    });
    assert_eq!(found.len(), 1);
}

#[test]
fn what_levels_off_or_comes_and_goes_is_no_growth() {
    let fills = |it: &mut Script, site, _| {
        it.allocate(site, 1, 64);
        it.keep(site, 200);
    };
    let lasts_a_level = |it: &mut Script, site, frame| {
        it.allocate(site, 1, 64);
        it.keep(site, if frame % 100 == 99 { 0 } else { 100 });
    };
    let loads_once =
        |it: &mut Script, site, frame| it.allocate(site, 900 * u64::from(frame == 350), 8);
    let is_freed_midway = |it: &mut Script, site, frame| match frame {
        0..250 => it.allocate(site, 1, 8),
        _ => it.keep(site, 0),
    };
    let steps: [fn(&mut Script, u32, u64); 4] = [fills, lasts_a_level, loads_once, is_freed_midway];
    assert_eq!(steps.map(|step| of_one_site(step).len()), [0; 4]);

    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let found = of_one_site(|it, site, _| {
            it.allocate(site, rng.u64(..20), 8);
            it.keep(site, rng.usize(50..150));
        });
        assert!(found.is_empty(), "seed {seed}: {found:?}");
    }
}

#[test]
fn one_step_among_ripples_is_no_growth() {
    let found = of_one_site(|it, site, frame| match frame {
        100 | 200 => it.allocate(site, 5, 8),
        400 => it.allocate(site, 90, 8),
        _ => {}
    });
    assert!(found.is_empty(), "{found:?}");
}

#[test]
fn a_long_wait_hides_no_leak_and_makes_none_of_loading() {
    for (start, leaks) in [(0, 0), (460, 1)] {
        let found = of_one_site(|it, site, frame| {
            it.allocate(
                site,
                10 * u64::from((start..start + 30).contains(&frame)),
                8,
            );
        });
        assert_eq!(found.len(), leaks, "from frame {start}");
    }
}

#[test]
fn the_floors_of_a_late_leak_show_its_rise() {
    let found = of_one_site(|it, site, frame| {
        it.allocate(site, u64::from(frame >= 470), 1000);
    });
    let Growth { frames, floors, .. } = &found[0];
    assert!((460..=472).contains(&frames.start), "{frames:?}");
    assert!(floors.is_sorted() && floors[8] > floors[0], "{floors:?}");
}

#[test]
fn marks_find_a_leak_in_levels_of_unequal_length() {
    let mut script = Script::new();
    let site = script.site(&["load@1"]);
    for frames in [5, 5, 5, 5, 5, 900] {
        script.mark("level");
        script.allocate(site, 10, 8);
        script.play(frames, |_, _| {});
    }
    let found = growth(script);
    assert_eq!((found[0].across, found[0].blocks), (Across::Marks, 50));
}

#[test]
fn a_leak_spread_over_many_stacks_is_found_at_its_caller() {
    let mut script = Script::new();
    script.play(100, |it, frame| {
        let site = it.site(&["leak@1", &format!("user@{frame}")]);
        it.allocate(site, 1, 8);
    });
    let found = growth(script);
    assert_eq!(
        (function(&found[0].origin), found[0].origin.site_count),
        ("leak".into(), 99)
    );
}

#[test]
fn what_was_live_before_the_recording_is_no_growth() {
    for has_sites in [true, false] {
        let rise = |loaded| {
            let mut script = Script::new();
            let site = script.site(&["leak@1"]);
            script.allocate(site, loaded, 8);
            script.frame();
            script.update.windows.clear();
            script.frame();
            // The tracker writes no row for what did not change.
            script.update.windows.clear();
            script.play(320, |it, _| it.allocate(site, 1, 8));
            let mut capture = script.capture();
            if !has_sites {
                let mut windows = capture.windows().to_vec();
                windows.iter_mut().for_each(|it| it.sites.clear());
                capture = sum([make!(Update {
                    category_totals: capture.categories().to_vec(),
                    frames: capture.frames().to_vec(),
                    windows: windows,
                    finished: true
                })]);
            }
            let found = Report::new(&capture, Rank::LiveBytes, 10).growth;
            (found[0].bytes, found[0].floors[0] - loaded * 8)
        };
        // The larger would also hide the leak, as one step.
        assert_eq!([rise(100), rise(10_000)], [rise(0); 2]);
    }
}

fn summary(script: Script) -> (u64, Vec<String>, Option<u64>) {
    let report = Report::new(&script.capture(), Rank::LiveBytes, 100);
    let callers = report.growth.iter().map(|it| function(&it.origin));
    (
        report.growth_bytes,
        callers.collect(),
        report.least_visible_growth_bytes,
    )
}

#[test]
fn memory_that_moves_between_lines_is_no_growth_and_hides_no_leak() {
    let play = |leaked| {
        let mut script = Script::new();
        let [load, respawn, leak] = ["load@1", "respawn@2", "leak@3"].map(|it| script.site(&[it]));
        script.allocate(load, 1000, 128);
        script.play(200, |it, frame| {
            it.keep(load, 995 - 5 * frame as usize);
            it.allocate(respawn, 5, 128);
            it.allocate(leak, leaked, 16);
        });
        summary(script)
    };
    assert_eq!(play(0), (0, vec![], Some(64)));
    assert_eq!(play(1), (198 * 16, vec!["leak".into()], None));
}

#[test]
fn a_leak_is_found_beside_a_load_a_cache_or_an_unload_and_leaves_them_out() {
    let others: [fn(&mut Script, u32, u64); 4] = [
        |it, site, frame| it.allocate(site, u64::from((300..305).contains(&frame)), 1 << 20),
        |it, site, frame| it.allocate(site, u64::from(frame < 100), 1 << 16),
        |it, site, frame| {
            it.allocate(site, u64::from(frame == 100), 1 << 20);
            it.keep(site, usize::from(frame < 280));
        },
        |it, site, frame| {
            it.allocate(site, 1, 1 << 14);
            it.keep(site, if frame % 70 == 69 { 0 } else { 70 });
        },
    ];
    for (index, other) in others.into_iter().enumerate() {
        let play = |leaked| {
            let mut script = Script::new();
            let [site, leak] = ["other@1", "leak@2"].map(|it| script.site(&[it]));
            script.play(500, |it, frame| {
                other(it, site, frame);
                it.allocate(leak, leaked, 100);
            });
            summary(script)
        };
        let (bytes, callers, _) = play(1);
        assert!((35_000..=50_000).contains(&bytes), "{index}: {bytes}");
        assert_eq!((callers, play(0).0), (vec!["leak".into()], 0), "{index}");
    }
}

/// The certain bytes, the most that may be growth, and the callers of either.
fn bounds(script: Script) -> (u64, u64, Vec<String>) {
    let report = Report::new(&script.capture(), Rank::LiveBytes, 100);
    let rows = report.growth.iter().chain(&report.possible_growth);
    let mut callers = Vec::from_iter(rows.map(|it| function(&it.origin)));
    callers.dedup();
    let certain = report.growth_bytes;
    (certain, certain.max(report.possible_growth_bytes), callers)
}

#[test]
fn levels_that_are_swapped_in_one_frame_hide_no_leak_and_add_nothing_to_it() {
    for seed in 0..12 {
        let play = |at_each_load: u64, in_each_frame: u64| {
            let (mut script, mut rng) = (Script::new(), fastrand::Rng::with_seed(seed));
            let [level, leak] = ["level@1", "leak@2"].map(|it| script.site(&[it]));
            script.play(360, |it, frame| {
                if frame % 30 == 0 {
                    it.keep(level, 0);
                    it.allocate(level, rng.u64(10..30), 160 << 10);
                    it.allocate(leak, at_each_load, 1024);
                }
                it.allocate(leak, in_each_frame, 1024);
            });
            bounds(script)
        };
        assert_eq!(play(0, 0), (0, 0, vec![]), "seed {seed}");
        for (at_each_load, in_each_frame) in [(1024, 0), (4, 0), (0, 3)] {
            let leaked = (at_each_load * 11 + in_each_frame * 359) << 10;
            let (certain, most, callers) = play(at_each_load, in_each_frame);
            let case = format!("seed {seed}: {certain} to {most} of {leaked}, by {callers:?}");
            assert!(
                certain <= leaked * 4 / 3 && most >= leaked * 3 / 4,
                "{case}"
            );
            assert!(certain > 0 || at_each_load < 1024, "{case}");
            assert_eq!(callers[0], "leak", "{case}");
        }
    }
}

#[test]
fn equal_steps_count_whole_though_half_is_from_a_line_that_also_frees() {
    // Live blocks as Godot's went over five short levels, each of which leaks 80.
    let levels: [&[usize]; 5] = [
        &[2276, 2279, 2275, 2276],
        &[2033, 2333, 2356, 2356, 2358, 2355, 2356, 2355],
        &[2023, 2443, 2442, 2442, 2441],
        &[2366, 2508, 2514, 2515, 2515, 2515, 2515, 2514],
        &[2593, 2594, 2594],
    ];
    let mut script = Script::new();
    let [sprites, nodes] = ["sprites@1", "nodes@2"].map(|it| script.site(&[it]));
    script.allocate(nodes, 2300, 1000);
    for (count, level) in (1..).zip(levels) {
        script.allocate(sprites, 42, 1000);
        for live in level {
            script.allocate(nodes, 450, 1000);
            script.keep(nodes, live - 42 * count);
            script.frame();
        }
    }
    let (certain, ..) = bounds(script);
    assert!((310_000..=325_000).contains(&certain), "{certain}");
}

#[test]
fn a_leak_of_tiny_blocks_counts_with_their_rounding_which_is_no_caller() {
    let mut script = Script::new();
    let [leak, ring] = ["leak@1", "ring@2"].map(|it| script.site(&[it]));
    script.play(200, |it, frame| {
        it.allocate(leak, 100, 4);
        it.allocate(ring, 20, 64);
        it.keep(ring, 20 + frame as usize % 2);
    });
    for row in (script.update.windows.iter_mut()).flat_map(|it| &mut it.categories) {
        row.live_bytes += row.live_blocks.saturating_sub(20) * 12;
    }
    script.update.totals.counts.allocated_bytes += 200 * 100 * 12;
    script.update.totals.peak_bytes += 200 * 100 * 12;
    let (certain, _, callers) = bounds(script);
    assert!((300_000..=325_000).contains(&certain), "{certain}");
    assert_eq!(callers, ["leak"]);
}

#[test]
fn a_late_burst_does_not_shorten_the_row_of_an_older_leak() {
    let mut script = Script::new();
    let [leak, burst] = ["leak@1", "burst@2"].map(|it| script.site(&[it]));
    script.play(200, |it, frame| {
        it.allocate(leak, 1, 4000);
        it.allocate(burst, u64::from(frame >= 180), 1 << 20);
    });
    let rows = growth(script);
    let row = rows.iter().find(|it| function(&it.origin) == "leak");
    assert!(row.is_some_and(|it| it.blocks >= 190), "{rows:#?}");
}

#[test]
fn a_leak_that_slows_may_be_all_of_its_rise_but_a_full_cache_is_none_of_it() {
    let play = |faster: &str| {
        let mut script = Script::new();
        let [leak, faster] = ["leak@1", faster].map(|it| script.site(&[it, "main@9"]));
        script.play(400, |it, frame| {
            it.allocate(leak, 1, 1000);
            it.allocate(faster, u64::from(frame < 280), 7000);
        });
        bounds(script)
    };
    for (faster, truth) in [("leak@1", 2_360_000), ("cache@2", 400_000)] {
        let (certain, most, callers) = play(faster);
        assert!(
            (380_000..=420_000).contains(&certain),
            "{faster}: {certain}"
        );
        assert!(most.abs_diff(truth) < truth / 8, "{faster}: {most}");
        assert_eq!(callers, ["leak"]);
    }
}

#[test]
fn what_one_line_gains_from_a_buffer_that_shrinks_is_no_growth() {
    let mut script = Script::new();
    let [pending, done] = ["pending@1", "done@2"].map(|it| script.site(&[it]));
    script.play(300, |it, frame| {
        it.keep(pending, 0);
        it.allocate(pending, 1, (300 - frame) * 100);
        it.allocate(done, 1, 100);
    });
    assert_eq!(bounds(script), (0, 0, vec![]));
}

#[test]
fn a_leak_of_the_size_that_would_have_shown_does_show() {
    for seed in 0..5 {
        let play = |leak: u64| {
            let (mut script, mut rng) = (Script::new(), fastrand::Rng::with_seed(seed));
            let [churn, site] = ["churn@1", "leak@2"].map(|it| script.site(&[it]));
            script.play(256, |it, _| {
                it.keep(churn, 0);
                it.allocate(churn, 1, rng.u64(1..1 << 20));
                it.allocate(site, 1, leak / 256);
            });
            summary(script)
        };
        let least = play(0).2.unwrap();
        assert!((16 << 10..=4 << 20).contains(&least), "{least}");
        assert!(play(least).0 >= least / 2);
    }
}

#[test]
fn the_marks_of_a_loading_screen_are_no_levels() {
    let mut script = Script::new();
    let site = script.site(&["load@1"]);
    for asset in 0..20 {
        script.mark(&format!("asset {asset}"));
        script.allocate(site, 1, 1000);
        script.play(5, |_, _| {});
    }
    script.play(400, |_, _| {});
    assert_eq!(summary(script).0, 0);
}

#[test]
fn without_sites_categories_are_judged() {
    let mut script = Script::new();
    script.play(100, |_, _| {});
    for (bytes, window) in (0..).zip(&mut script.update.windows) {
        window.categories = vec![make!(Row {
            counts: Counts::new(1, 0, 1, 0),
            live_bytes: bytes
        })];
    }
    assert_eq!(growth(script)[0].origin.category, "Render");
}

#[test]
fn a_load_in_one_category_is_not_added_to_the_steps_of_another() {
    let mut script = Script::new();
    let name = "Arenas".into();
    (script.update.category_totals).push(make!(Category { name: name }));
    script.play(200, |_, _| {});
    for (frame, window) in (0..).zip(&mut script.update.windows) {
        let live = [frame / 40 * 100_000, u64::from(frame > 20) * 200_000];
        let row = |(id, bytes)| {
            make!(Row {
                id: id,
                live_bytes: bytes
            })
        };
        window.categories = (0..).zip(live).map(row).collect();
    }
    let report = Report::new(&script.capture(), Rank::LiveBytes, 10);
    let rows = Vec::from_iter(report.growth.iter().map(|it| &*it.origin.category));
    assert_eq!(rows, ["Render"]);
    assert!(report.growth_bytes <= 500_000, "{}", report.growth_bytes);
}
