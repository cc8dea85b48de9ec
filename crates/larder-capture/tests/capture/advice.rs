//! Which change each habit calls for.

use larder_capture::*;

use crate::script::{Script, function};
use crate::support::make;

fn advise(script: Script) -> Plan {
    Analysis::new(&script.capture()).advise(20)
}

fn summary(advice: &Advice) -> String {
    let (caller, saves) = (function(&advice.origins[0]), advice.saves_per_frame);
    format!("{caller}: {} ({saves})", advice.action)
}

#[test]
fn each_habit_gets_its_change_in_order_of_saving() {
    let mut script = Script::new();
    let [path, cull, events, handed, bullets, loader, leak] = [
        "path", "cull", "events", "handed", "bullets", "loader", "leak",
    ]
    .map(|it| script.site(&[it]));
    script.play(100, |it, frame| {
        for _ in 0..50 {
            it.allocate(path, 1, 300);
            it.keep(path, 0);
        }
        it.allocate(cull, 40, if frame == 7 { 2032 } else { 100 });
        it.keep(cull, 0);
        it.keep(events, 0);
        it.allocate(events, 30, 16);
        it.allocate(handed, 1, 1000);
        it.keep(handed, 0);
        it.stats(handed).freed_on_thread = 0;
        it.keep(bullets, 70);
        it.allocate(bullets, 10, 44);
        it.allocate(loader, 9000 * u64::from(frame == 50), 8);
        it.keep(loader, 0);
        it.allocate(leak, 5, 24);
    });
    let plan = advise(script);
    let expected = [
        "path: Move to scratch memory (50)",
        "cull: Move to a frame arena of 80.0 KiB (40)",
        "events: Move to a ring of two frame arenas of 1.0 KiB each (30)",
        "bullets: Pool 90 blocks of 48 bytes (10)",
        "handed: Move to a frame arena of 1.0 KiB (1)",
    ];
    assert_eq!(Vec::from_iter(plan.advice.iter().map(summary)), expected);
    assert_eq!(plan.region_layout.unwrap(), "[PoolSpec::new(48, 90)]");
    assert_eq!(
        (plan.allocations_per_frame, plan.warnings.len()),
        (226.0, 0)
    );
}

#[test]
fn one_block_that_outlives_an_arena_rules_it_out() {
    let changes = |frames_kept: u64| {
        let mut script = Script::new();
        let site = script.site(&["label"]);
        script.play(100, |it, frame| {
            let kept = usize::from((50..50 + frames_kept).contains(&frame));
            if kept == 0 || frame == 50 {
                it.keep(site, 0);
                for _ in 0..50 {
                    it.allocate(site, 1, 64);
                    it.keep(site, kept);
                }
            }
        });
        Vec::from_iter(advise(script).advice.into_iter().map(|it| it.change))
    };
    assert!(matches!(changes(0)[..], [Change::Scratch { .. }]));
    let ring = changes(1);
    assert!(matches!(
        ring[..],
        [Change::FrameArena {
            frames_in_flight: 2,
            ..
        }]
    ));
    assert_eq!([changes(2), changes(1000)], [[], []]);
}

#[test]
fn gathered_lists_belong_in_a_frame_arena_even_if_they_grow_in_steps() {
    let mut script = Script::new();
    let cull = script.site(&["cull"]);
    script.play(10, |it, _| {
        for size in [16, 32, 64] {
            it.keep(cull, 0);
            it.allocate(cull, 20, size);
        }
        it.keep(cull, 0);
        it.stats(cull).reallocs += 40;
    });
    let change = &advise(script).advice[0].change;
    assert!(matches!(change, Change::FrameArena { .. }), "{change:?}");
}

#[test]
fn buffers_that_grow_in_steps_are_reserved() {
    let mut script = Script::new();
    let in_c = script.site(&["realloc", "append@1"]);
    let in_cpp = script.site(&[
        "void std::vector<int>::_M_realloc_insert<int>(int)",
        "push@2",
    ]);
    script.play(10, |it, _| {
        for size in [16, 32, 64, 128] {
            for site in [in_c, in_cpp] {
                it.keep(site, 0);
                it.allocate(site, 1, size);
            }
        }
        it.stats(in_c).reallocs += 3;
        it.stats(in_c).longest_realloc_chain = 3;
    });
    let plan = advise(script);
    let reserves =
        (plan.advice.iter()).filter(|it| matches!(it.change, Change::Reserve { bytes: 128, .. }));
    let expected =
        ["append", "push"].map(|it| format!("{it}: Reserve 128 B before filling the buffer (3)"));
    assert_eq!(Vec::from_iter(reserves.map(summary)), expected);
}

#[test]
fn zones_get_the_budget_that_they_need() {
    let mut script = Script::new();
    for (id, name, capacity, enough) in [
        (0, "Roomy", 64, 8),
        (1, "Right", 9, 8),
        (2, "Tight", 4, 8),
        (3, "No zone", 9, 0),
    ] {
        script.update.pools.push(make!(Pool {
            id: id,
            name: name.into(),
            capacity: capacity << 20,
            enough: enough << 20
        }));
    }
    let plan = advise(script);
    let expected =
        ["Tight", "Roomy"].map(|it| format!("Give the zone \"{it}\" a budget of 9.0 MiB"));
    assert_eq!(
        Vec::from_iter(plan.advice.into_iter().map(|it| it.action)),
        expected
    );
    assert!(plan.warnings[0].contains("no sites were recorded"));
}

#[test]
fn a_line_that_also_makes_lasting_blocks_is_pointed_out() {
    let mut script = Script::new();
    let [brief, lasting] = ["draw@2", "load@3"].map(|it| script.site(&["copy@1", it]));
    script.allocate(lasting, 1, 64);
    script.play(20, |it, _| {
        it.allocate(brief, 1, 64);
        it.keep(brief, 0);
    });
    assert!(advise(script).advice[0].evidence.contains("1 other stack"));
}

#[test]
fn a_block_that_outlasts_its_frame_needs_a_ring_but_not_one_that_a_slice_cuts() {
    for (is_slice, expected) in [(false, "ring"), (true, "scratch")] {
        let mut script = Script::new();
        let [usual, cut] = ["a@2", "b@3"].map(|it| script.site(&["copy@1", it]));
        script.play(100, |it, frame| {
            it.allocate(usual, 1, 64);
            it.keep(usual, 0);
            it.keep(cut, 0);
            it.allocate(cut, u64::from(frame == 50), 64);
        });
        (script.update.frames.iter_mut()).for_each(|it| it.is_slice = is_slice);
        let action = advise(script).advice.remove(0).action;
        assert!(action.contains(expected), "{action}");
    }
}

#[test]
fn the_users_own_code_comes_before_a_dependency() {
    let mut script = Script::new();
    let sites = ["ui::paint@1", "game::cull@2"].map(|it| script.site(&[it]));
    let file = "/home/me/.cargo/registry/src/index-1/ui-1.0.0/src/lib.rs";
    script.update.symbols[0].locations[0].file = Some(file.into());
    script.play(20, |it, _| {
        for site in [sites[0], sites[0], sites[0], sites[1]] {
            it.allocate(site, 1, 300);
            it.keep(site, 0);
        }
    });
    let plan = advise(script);
    let files = plan
        .advice
        .iter()
        .map(|it| it.origins[0].stack[0].short_file.clone().unwrap());
    assert_eq!(Vec::from_iter(files), ["game.rs", "ui-1.0.0/src/lib.rs"]);
    assert_eq!(plan.language, Language::Rust);
}

#[test]
fn code_with_lines_comes_before_the_programs_code_without() {
    let mut script = Script::new();
    let sites = ["executor::spawn@1", "game::cull@2"].map(|it| script.site(&[it]));
    let location = &mut script.update.symbols[0].locations[0];
    (location.file, location.line) = (None, None);
    script.play(20, |it, _| {
        for site in [sites[0], sites[0], sites[0], sites[1]] {
            it.allocate(site, 1, 300);
            it.keep(site, 0);
        }
    });
    let plan = advise(script);
    let callers = plan.advice.iter().map(|it| it.origins[0].stack[0].name());
    assert_eq!(Vec::from_iter(callers), ["game::cull", "executor::spawn"]);
}

#[test]
fn eastls_containers_regrow_as_the_standard_ones_do() {
    for (grower, is_regrowth) in [
        (
            "void eastl::vector<int, eastl::allocator>::DoInsertValueEnd<int const&>(int const&)",
            true,
        ),
        (
            "eastl::basic_string<char, eastl::allocator>::append(char const*, char const*)",
            true,
        ),
        (
            "eastl::vector<int, eastl::allocator>::vector(unsigned long)",
            false,
        ),
    ] {
        let mut script = Script::new();
        let site = script.site(&[grower, "cull@1"]);
        script.play(20, |it, _| {
            for step in 0..6 {
                it.allocate(site, 1, 16 << step);
                it.keep(site, 0);
            }
        });
        let reserves = |it: &Advice| matches!(it.change, Change::Reserve { bytes: 512, .. });
        assert_eq!(
            advise(script).advice.iter().any(reserves),
            is_regrowth,
            "{grower}"
        );
    }
}

#[test]
fn what_a_scan_found_survives_a_file_and_a_freed_block_was_not_lost() {
    use larder_capture::{Capture, Scan, SiteStats, Update, Waste};

    let waste = |site, bytes| {
        let mut waste = Waste::default();
        (waste.site, waste.blocks, waste.block_bytes, waste.bytes) = (site, 10, bytes, bytes);
        waste
    };
    let (mut update, mut scan) = (Update::default(), Scan::default());
    update.category_totals.push(Default::default());
    update.sites.push(0, []);
    let mut stats = SiteStats::default();
    stats.counts = larder_capture::Counts::new(10, 8, 1_000_000, 800_000);
    update.site_stats.push((0, stats));
    scan.unreachable.push(waste(0, 1_000_000));
    scan.fragmentation.push(waste(0, 3 << 20));
    scan.gaps.push("a gap".into());
    scan.withheld.push(waste(0, 6 << 20));
    update.scan = Some(scan.clone());
    let (mut capture, mut file) = (Capture::default(), Vec::new());
    capture.apply(update).unwrap();

    let mut of_no_site = Update::default();
    scan.duplicate.push(waste(1, 1));
    of_no_site.scan = Some(scan);
    assert!(capture.apply(of_no_site).is_err());

    capture.write(&mut file).unwrap();
    let plan = Analysis::new(&Capture::read(&file[..]).unwrap()).advise(10);
    let saved = Vec::from_iter(plan.advice.iter().map(|it| it.saves_bytes));
    assert_eq!(saved, [3 << 20, 200_000]);
    assert!(plan.warnings.contains(&"a gap".into()));
    let caller = &plan.advice[0].origins[0].caller;
    let named = format!("6.0 MiB of what may be lost is from {caller}");
    assert!(plan.warnings.contains(&named), "{:?}", plan.warnings);
}
