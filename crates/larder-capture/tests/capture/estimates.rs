//! Errors of sampled figures, and peaks of several sites, against known truth.

use larder_capture::*;

use crate::script::{Script, function};

const INTERVAL: u64 = 64 << 10;

/// A program on paper, sampled as the tracker would.
struct Sampled {
    script: Script,
    rng: fastrand::Rng,
    /// For each frame, one in how many blocks is sampled. Zero is as in a capture that does not say.
    rates: Vec<u64>,
}

impl Sampled {
    fn new(seed: u64) -> Self {
        Self {
            script: Script::new(),
            rng: fastrand::Rng::with_seed(seed),
            rates: vec![0],
        }
    }

    /// Allocates a block and frees it at once, and gives the figures that it adds to the exact counts.
    fn touch(&mut self, site: u32, size: u64, rate: u64) -> Counts {
        let by_count = if rate == 0 { 0.0 } else { 1.0 / rate as f64 };
        let chance = -(-by_count.max(size as f64 / INTERVAL as f64)).exp_m1();
        if self.rng.f64() < chance {
            let weight = (1.0 / chance + self.rng.f64()) as u64;
            self.script.allocate(site, weight, size);
            self.script.keep(site, 0);
            self.script.stats(site).overlap.samples += u64::from(rate > 0);
        }
        Counts::new(1, 1, size, size)
    }

    fn frame(&mut self, rate: u64, blocks: impl IntoIterator<Item = (u32, u64)>) {
        let mut exact = Counts::default();
        for (site, size) in blocks {
            exact.add(&self.touch(site, size, rate));
        }
        self.script.frame();
        self.script.update.windows.last_mut().unwrap().categories[0].counts = exact;
        self.rates.push(rate);
    }

    fn capture(mut self) -> Capture {
        let update = &mut self.script.update;
        (update.level, update.sample_interval) = ("sampled".into(), INTERVAL);
        for (window, &rate) in update.windows.iter_mut().zip(&self.rates) {
            window.sampling = Sampling::new(INTERVAL * rate.min(1), rate);
        }
        self.script.capture()
    }
}

/// Start-up makes many blocks, of which few are sampled. `step` plays frames that are sampled whole.
fn after_a_big_load(step: impl Fn(&mut Script, u32, u64), has_samples: bool) -> Report {
    let mut program = Sampled::new(1);
    let [load, site] = ["load@1", "subject@2"].map(|it| program.script.site(&[it]));
    program.frame(4096, (0..20_000).map(|_| (load, 500)));
    program.script.stats(load).overlap.samples = 150;
    program.script.play(200, |it, frame| step(it, site, frame));
    program.script.stats(site).overlap.samples = 200 * u64::from(has_samples);
    program.rates.extend([1; 200]);
    Report::new(&program.capture(), Rank::LiveBytes, 5)
}

#[test]
fn a_small_leak_is_named_though_start_up_was_sampled_sparsely() {
    let report = after_a_big_load(|it, site, _| it.allocate(site, 1, 100), true);
    let row = &report.growth[0];
    assert_eq!(
        (function(&row.origin), row.bytes_error),
        ("subject".into(), 0)
    );
}

#[test]
fn a_block_from_a_spell_of_full_tracking_is_ranked() {
    let once = |it: &mut Script, site, frame| it.allocate(site, u64::from(frame == 9), 16_000);
    let report = after_a_big_load(once, false);
    let site = &report.sites[0];
    assert_eq!(
        (site.usage.live_bytes, site.errors.live_bytes_error),
        (16_000, 0)
    );
}

#[test]
fn the_truth_is_within_the_error_whether_or_not_a_capture_has_its_rates() {
    const FRAMES: u64 = 100;
    let (mut ranked, mut missed, mut errors) = (0, 0, 0.0);
    for seed in 0..24 {
        let mut program = Sampled::new(seed);
        // Each site's blocks in a frame, and its least size. A fifth of its blocks have three times that.
        let habits = (0..30).map(|it| (5 * (1 + it % 3 * 3), 64 << (it / 3)));
        let habits = Vec::from_iter(habits);
        for number in 0..habits.len() {
            program.script.site(&[&format!("{number}@1")]);
        }
        for frame in 0..FRAMES {
            let rate = [0, 16, if frame % 10 == 0 { 256 } else { 2 }][seed as usize % 3];
            let blocks = (0..).zip(&habits).flat_map(|(site, &(count, size))| {
                (0..count).map(move |it| (site, if it % 5 == 0 { 3 * size } else { size }))
            });
            program.frame(rate, blocks);
        }
        let report = Report::new(&program.capture(), Rank::Allocations, 100);
        for caller in report.per_frame.unwrap().callers {
            let (count, size) = habits[function(&caller.origin).parse::<usize>().unwrap()];
            let (blocks, bytes) = (count as f64, (count * size) as f64 * 1.4);
            let error = caller.errors.allocations_per_frame_error;
            assert!(error <= caller.allocations_per_frame);
            let is_right = (caller.allocations_per_frame - blocks).abs() <= error
                && (caller.bytes_per_frame - bytes).abs() <= caller.errors.bytes_per_frame_error;
            (ranked, missed) = (ranked + 1, missed + u32::from(!is_right));
            errors += error / blocks;
        }
    }
    assert!(ranked > 500 && missed * 100 <= ranked, "{missed} {ranked}");
    assert!(errors / f64::from(ranked) < 0.4, "{errors} {ranked}");
}

/// `label` and `upload` have enough samples, and `rare` does not.
#[cfg(feature = "page")]
pub fn sampled_game() -> Capture {
    let mut program = Sampled::new(3);
    let sites = ["label", "rare", "upload"].map(|it| program.script.site(&[it, "main"]));
    for frame in 0..200 {
        let blocks = [(sites[0], 50); 100]
            .into_iter()
            .chain([(sites[2], 20_000)]);
        let rare = (frame % 4 == 0).then_some((sites[1], 50));
        program.frame(if frame < 20 { 64 } else { 16 }, blocks.chain(rare));
    }
    program.capture()
}

#[test]
fn a_few_samples_are_not_ranked_and_one_live_block_is_not_said_to_gather() {
    let mut program = Sampled::new(1);
    let [label, rare, upload] = ["label", "rare", "upload"].map(|it| program.script.site(&[it]));
    for _ in 0..3000 {
        let blocks = [(label, 50); 100].into_iter();
        program.frame(0, blocks.chain([(rare, 50), (upload, 8 << 10)]));
    }
    let capture = program.capture();
    assert!(capture.site_stats()[label as usize].peak_blocks > 1000);
    assert!(capture.site_stats()[rare as usize].counts.allocations > 0);

    let per_frame = Report::new(&capture, Rank::default(), 10)
        .per_frame
        .unwrap();
    let ranked = Vec::from_iter(per_frame.callers.iter().map(|it| function(&it.origin)));
    assert_eq!(ranked, ["label", "upload"]);
    let rest = per_frame.unranked_callers;
    assert!(rest.count == 1 && rest.at_most > 1.0, "{rest:?}");

    // Nothing in such a capture tells scratch from a frame arena.
    let plan = Analysis::new(&capture).advise(10);
    assert!(plan.advice.is_empty(), "{plan:#?}");
}

#[test]
fn a_burst_that_sampling_may_have_missed_is_in_the_error() {
    let mut program = Sampled::new(2);
    let [steady, loader] = ["steady", "loader"].map(|it| program.script.site(&[it]));
    let burst = [(steady, 32); 300].into_iter();
    program.frame(1024, burst.chain(vec![(loader, 32); 20_000]));
    (0..499).for_each(|_| program.frame(2, [(steady, 32); 40]));
    let capture = program.capture();
    let error_from = |frame| {
        let mut analysis = Analysis::new(&capture);
        analysis.select(Some(frame), None).unwrap();
        let per_frame = analysis.report(Rank::default(), 10).per_frame.unwrap();
        let mut sites = per_frame.sites.iter();
        let errors = sites.find(|it| it.id == steady).unwrap().errors;
        errors.allocations_per_frame_error * per_frame.frames as f64
    };
    assert!(error_from("1") > 6000.0 && error_from("2") < 700.0);
}

#[test]
fn small_blocks_that_were_missed_beside_a_few_large_ones_are_in_the_error() {
    for seed in 0..10 {
        let mut program = Sampled::new(seed);
        let [buffer, loader] = ["buffer", "loader"].map(|it| program.script.site(&[it]));
        let blocks = [(buffer, 32); 120]
            .into_iter()
            .chain([(buffer, 1 << 20); 5]);
        program.frame(4096, blocks.chain(vec![(loader, 32); 20_000]));
        let callers = Report::new(&program.capture(), Rank::AllocatedBytes, 1).callers;
        let (said, error) = (
            callers[0].usage.allocations,
            callers[0].errors.allocations_error,
        );
        assert_eq!(function(&callers[0].origin), "buffer");
        assert!(said.abs_diff(125) <= error, "{said} ± {error}");
    }
}

#[test]
fn a_callers_peak_is_not_the_sum_of_its_sites_peaks() {
    let mut script = Script::new();
    let levels = ["forest@2", "cave@3", "town@4"].map(|it| script.site(&["load@1", it]));
    let halves = ["left@6", "right@7"].map(|it| script.site(&["hold@5", it]));
    for level in levels {
        script.allocate(level, 1, 1000);
        script.frame();
        script.keep(level, 0);
        script.frame();
    }
    halves.iter().for_each(|&it| script.allocate(it, 1, 800));
    script.frame();
    halves.iter().for_each(|&it| script.keep(it, 0));
    let callers = Report::new(&script.capture(), Rank::PeakBytes, 10).callers;
    let peak = |it: &CallerSummary| (it.usage.peak_bytes, it.peak_bytes_at_most);
    let peaks = Vec::from_iter(callers.iter().map(|it| (function(&it.origin), peak(it))));
    let expected = [("hold".into(), (1600, 1600)), ("load".into(), (1000, 1000))];
    assert_eq!(peaks, expected);
}
