//! Memory outside the heap, in generated programs that `larder run` records.

use std::fs::{self, File};
use std::process::Command;

use larder_capture::{
    Budget, Capture, Growth, MappingSummary, Origin, Rank, Report, child_captures,
};
use larder_testkit::Rng;
use tempfile::TempDir;

const LINES: usize = 6;
const MIB: u64 = 1 << 20;

fn page() -> u64 {
    // SAFETY: a plain query.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// The steps for `programs/mappings.c`, and what each of its lines then holds, in pages.
#[derive(Default)]
struct Script {
    text: String,
    slots: usize,
    mapped: [u64; LINES],
    resident: [u64; LINES],
}

impl Script {
    fn step(&mut self, word: &str, line: usize, first: u64, second: u64) {
        self.text += &format!("{word} {line} {} {first} {second}\n", self.slots);
    }

    fn bytes(&mut self, word: &str, bytes: u64) {
        self.step(word, 0, bytes / page(), 0);
    }

    fn hold(&mut self, line: usize, mapped: u64, resident: u64) {
        self.mapped[line] += mapped;
        self.resident[line] += resident;
    }

    /// Makes a mapping, and changes it in one of the ways that there are.
    fn add_mapping(&mut self, way: usize, rng: &mut Rng) {
        self.slots += 1;
        let (line, other) = (rng.below(LINES), rng.below(LINES));
        let [start, part, rest] = [0, 1, 0].map(|least| rng.within(least..=30) as u64);
        let all = start + part + rest;
        if way < 7 {
            self.step(rng.pick(&["mmap", "mmap64"]), line, all, all);
        }
        let (word, first, second, mapped, resident) = match way {
            0 => ("unmap", start, part, all - part, all - part),
            1 => ("rawunmap", start, part, all - part, all - part),
            2 => ("unmap", 0, all, 0, 0),
            3 => ("misalign", all, 0, all, all),
            4 => ("shrink", all, part, part, part),
            5 => {
                self.hold(other, part, part);
                ("replace", start, part, all - part, all - part)
            }
            6 => {
                self.hold(other, all + part, all + part);
                ("grow", all, all + part, 0, 0)
            }
            7 => ("mmap", 100 * all, part, 100 * all, part),
            8 => ("reserve", 100 * all, part, part, part),
            9 => ("shared", all, part, all, part),
            10 => ("sbrk", all, part, part, part),
            _ => ("brk", all, 0, all, all),
        };
        self.step(word, if way < 7 { other } else { line }, first, second);
        self.hold(line, mapped, resident);
    }
}

struct Subject(TempDir);

impl Subject {
    fn new() -> Self {
        let this = Self(tempfile::tempdir().unwrap());
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/mappings.c");
        let flags = [
            "-D_GNU_SOURCE",
            "-g",
            "-O0",
            "-fno-builtin",
            "-w",
            "-pthread",
        ];
        this.run(Command::new("cc").args(flags).args([source, "-o", "game"]));
        this
    }

    fn run(&self, command: &mut Command) {
        let command = command
            .current_dir(&self.0)
            .env("XDG_CACHE_HOME", self.0.path());
        let output = command.env_remove("LARDER_TRACK").output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    /// The capture of the last process to run the script.
    fn record(&self, script: &Script, flags: &[&str]) -> Capture {
        let (steps, path) = (
            self.0.path().join("steps"),
            self.0.path().join("game.larder"),
        );
        fs::write(&steps, &script.text).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_larder"));
        command
            .args(["run", "-o", "game.larder"])
            .args(flags)
            .arg("./game");
        self.run(command.stdin(File::open(steps).unwrap()));
        let capture = Capture::open(&path).unwrap();
        (child_captures(&path, &capture).first()).map_or(capture, |it| Capture::open(it).unwrap())
    }
}

fn report(capture: &Capture) -> Report {
    Report::new(capture, Rank::default(), 100)
}

fn is_from(origin: &Origin, line: usize) -> bool {
    let name = Some(format!("line_{line}"));
    origin.stack.iter().any(|call| call.function == name)
}

fn passes(capture: &Capture, budget: &str) -> bool {
    let budget = Budget::parse(budget.as_bytes()).unwrap();
    budget.check(capture, 0).unwrap().passed
}

#[test]
fn every_resident_page_has_its_true_owner() {
    let (subject, mut rng) = (Subject::new(), Rng::for_test(20));
    for (level, forks) in [("full", false), ("categories", true)] {
        let mut script = Script::default();
        // A child inherits the books, but no shared page that it has not touched.
        let ways = (0..60).map(|it| it % 12).filter(|&way| !forks || way != 9);
        ways.for_each(|way| script.add_mapping(way, &mut rng));
        if forks {
            script.bytes("fork", 0);
            script.bytes("heap", MIB);
        }
        let [raw, file, data, stack] = [(); 4].map(|()| rng.within(2..=5) as u64 * MIB);
        script.bytes("raw", raw);
        script.bytes("file", file);
        script.step("read", 0, 0, file / page());
        script.bytes("data", data);
        script.bytes("stack", stack);
        (0..2).for_each(|guard| script.step("thread", 0, stack / page(), guard));
        // So that the peak, and the start of its measurement, come after all that.
        script.bytes("settle", 0);
        script.bytes("heap", 32 * MIB);

        // Only a measurement is exact, and whether one falls on the peak is up to the scheduler.
        // A kernel that compacts memory takes pages from the process too, even locked ones: a file's
        // for good, and others while it moves them. Such a run does not hold what the script says.
        let record = || report(&subject.record(&script, &["--track", level]));
        let is_measured = |it: &Report| {
            let process = it.process.as_ref().unwrap();
            let (named, unnamed): (Vec<_>, Vec<_>) =
                (it.mappings.iter()).partition(|it| !it.origin.stack.is_empty());
            let sum =
                |rows: Vec<&MappingSummary>| rows.iter().map(|it| it.resident_bytes).sum::<u64>();
            let own = process.modules.iter().find(|it| it.path.ends_with("/game"));
            !process.estimated
                && sum(named) >= script.resident.iter().sum::<u64>() * page()
                && sum(unnamed) >= raw
                && own.unwrap().data_bytes >= data
                && process.file_bytes >= file
                && process.stack_bytes >= 3 * stack
        };
        let report = (0..4)
            .map(|_| record())
            .find(is_measured)
            .unwrap_or_else(record);
        let process = report.process.as_ref().unwrap();
        for line in 0..LINES {
            let rows = report
                .mappings
                .iter()
                .filter(|it| is_from(&it.origin, line));
            let pages = |of: fn(&MappingSummary) -> u64| rows.clone().map(of).sum::<u64>() / page();
            assert_eq!(
                pages(|it| it.live_bytes),
                script.mapped[line],
                "{level} {line}"
            );
            let error = pages(|it| it.resident_bytes).abs_diff(script.resident[line]);
            assert!(
                error <= if process.estimated { 64 } else { 0 },
                "{level} {line}: {error}"
            );
        }
        let unnamed = report.mappings.iter().find(|it| it.origin.stack.is_empty());
        let own = process.modules.iter().find(|it| it.path.ends_with("/game"));
        let asset = process
            .files
            .iter()
            .find(|it| it.path.ends_with("/asset.pak"));
        assert!(is_from(&asset.unwrap().origin, 0));
        let mut modules = process.modules.iter();
        assert!(!modules.any(|it| it.path.contains("liblarder_malloc")));
        for (found, truth) in [
            (unnamed.unwrap().resident_bytes, raw),
            (own.unwrap().data_bytes, data),
            (process.file_bytes, file),
            (process.stack_bytes, 3 * stack),
        ] {
            // The loader, the C library and the recording have a little of each.
            let least = truth - MIB * u64::from(process.estimated);
            assert!(
                (least..truth + MIB).contains(&found),
                "{found} for {truth}: {process:#?}"
            );
        }
        assert!(process.unexplained_bytes.unsigned_abs() < process.resident_bytes / 50);
    }
}

#[test]
fn a_peak_that_no_sample_saw_has_its_owner_and_breaks_a_limit() {
    let (subject, mut script, pages) = (Subject::new(), Script::default(), 64 * MIB / page());
    script.step("mmap", 1, 8 * pages, 0);
    script.step("unmap", 1, 0, 8 * pages);
    script.step("file", 3, pages, 0);
    script.step("cache", 3, 0, 0);
    script.step("unmap", 3, 0, pages);
    script.step("mmap", 2, pages, pages);
    script.step("unmap", 0, 0, pages);
    let capture = subject.record(&script, &[]);
    let report = report(&capture);
    let top = &report.mappings[0];
    assert!(
        is_from(&top.origin, 2) && top.resident_bytes > 48 * MIB,
        "{top:#?}"
    );
    let mut untouched = report.mappings.iter().filter(|it| is_from(&it.origin, 1));
    assert!(untouched.all(|it| (it.resident_bytes, it.peak_bytes) == (0, 512 * MIB)));

    let budget = Budget::parse(b"resident_bytes = '60M'").unwrap();
    let verdict = budget.check(&capture, 1).unwrap();
    assert!(
        is_from(&verdict.breaches[0].origins[0].origin, 2),
        "{verdict:#?}"
    );
    assert!(passes(&capture, "resident_bytes = '100M'"));
    let draft = Budget::draft(&capture, None, None, 20).unwrap();
    assert!(draft.contains("\nresident_bytes = "), "{draft}");
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs --frame-function")]
fn a_leak_of_mappings_is_growth_and_pages_that_creep_in_are_not() {
    const FRAMES: u64 = 200;
    let (subject, mut rng) = (Subject::new(), Rng::for_test(21));
    for leaks in [&[][..], &[("mmap", 3), ("file", 4), ("brk", 5)]] {
        let mut script = Script::default();
        script.step("file", 0, 8 * FRAMES, 0);
        for frame in 0..FRAMES {
            script.slots = 0;
            script.step("read", 0, 8 * frame, 1);
            script.step("stack", 0, 4 * frame, 0);
            // Line 1 replaces its buffer in every frame, and line 2 loads once.
            script.slots = 1;
            if frame > 0 {
                script.step("unmap", 1, 0, 50);
            }
            script.step("mmap", 1, 50, 1);
            script.slots = 2;
            if frame == FRAMES / 3 {
                script.step("mmap", 2, 4000, 1);
            }
            for &(word, line) in leaks {
                script.step(word, line, rng.within(7..=9) as u64, 1);
            }
            script.bytes("frame", 0);
        }
        let capture = subject.record(&script, &["--frame-function", "end_frame"]);
        let (report, leaked) = (report(&capture), 8 * FRAMES * page());
        assert_eq!(passes(&capture, "growth_bytes = 0"), leaks.is_empty());
        assert_eq!(report.possible_growth_bytes, 0);
        let is_near = |bytes: u64, truth: u64| bytes.abs_diff(truth) <= truth / 4;
        assert!(
            is_near(report.growth_bytes, leaks.len() as u64 * leaked),
            "{report:#?}"
        );
        assert_eq!(report.growth.len(), leaks.len(), "{:#?}", report.growth);
        for &(_, line) in leaks {
            let is_its = |row: &Growth| is_from(&row.origin, line) && is_near(row.bytes, leaked);
            assert!(report.growth.iter().any(is_its), "{:#?}", report.growth);
        }
    }
}

const FRAME_FUNCTION: &[&str] = &["--frame-function", "end_frame"];

/// Plays 128 frames after `start`, and has the pages measured after every eighth.
fn game(mut start: Script, mut step: impl FnMut(&mut Script, u64)) -> Script {
    for frame in 0..128 {
        if frame % 8 == 0 {
            start.bytes("settle", 0);
        }
        start.bytes("frame", 0);
        step(&mut start, frame);
    }
    start
}

fn script(word: &str, line: usize, first: u64, second: u64) -> Script {
    let mut script = Script::default();
    script.step(word, line, first, second);
    script
}

#[test]
#[ignore = "needs several seconds, and --frame-function"]
fn memory_that_is_committed_is_growth_unless_it_is_decommitted() {
    let (subject, part) = (Subject::new(), (64 << 10) / page());
    for (commit, decommit) in [
        ("commit", &[][..]),
        ("commit", &["discard"]),
        ("replace", &["discard", "close"]),
    ] {
        let script = game(script("reserve", 1, 256 * part, 0), |script, frame| {
            script.step(commit, 2, (frame + 1) * part, part);
            decommit
                .iter()
                .for_each(|word| script.step(word, 3, frame * part, part));
        });
        let capture = subject.record(&script, FRAME_FUNCTION);
        let (report, leaks) = (report(&capture), decommit.is_empty());
        assert_eq!(passes(&capture, "growth_bytes = 0"), !leaks);
        let mapped: u64 = report.mappings.iter().map(|it| it.live_bytes).sum();
        assert_eq!(mapped / page(), part * if leaks { 128 } else { 1 });
        assert!(!leaks || is_from(&report.growth[0].origin, 1));
    }
}

#[test]
#[ignore = "needs several seconds, and --frame-function"]
fn a_ring_beside_a_tiny_heap_is_judged_if_its_pages_were_seen_to_settle() {
    let (subject, ring) = (Subject::new(), 24 * MIB / page());
    let verdict = |start, filled_in, budget: &str| {
        let script = game(start, |script, frame| {
            if frame == filled_in {
                script.step("write", 1, 0, ring);
            }
        });
        let (capture, budget) = (
            subject.record(&script, FRAME_FUNCTION),
            Budget::parse(budget.as_bytes()),
        );
        budget.unwrap().check(&capture, 0).ok().map(|it| it.passed)
    };
    let (mapped, growth) = (|| script("mmap", 1, ring, 0), "growth_bytes = 0");
    assert_eq!(verdict(mapped(), 3, growth), Some(true));
    assert_eq!(verdict(mapped(), 100, growth), None);
    assert_eq!(verdict(script("raw", 1, ring, 0), u64::MAX, growth), None);
}

#[test]
#[ignore = "needs several seconds, and --frame-function"]
fn a_block_that_keeps_filling_is_growth_and_one_that_is_full_is_not() {
    let (subject, part) = (Subject::new(), (128 << 10) / page());
    // The first lies among other blocks, and the second has a mapping of its own.
    for (size, frames, level) in [
        (32, 128, "full"),
        (128, 128, "categories"),
        (32, 48, "full"),
    ] {
        let mut start = script("malloc", 4, size * MIB / page(), 0);
        start.bytes("heap", 8 * MIB);
        let script = game(start, |script, frame| {
            script.step("write", 5, frame % frames * part, part);
        });
        let capture = subject.record(&script, &[FRAME_FUNCTION, &["--track", level]].concat());
        let (report, leaks) = (report(&capture), frames == 128);
        assert_eq!(passes(&capture, "growth_bytes = 0"), !leaks);
        if leaks {
            assert!(
                (8 * MIB..=17 * MIB).contains(&report.growth_bytes),
                "{:#?}",
                report.growth
            );
            assert_eq!(is_from(&report.growth[0].origin, 4), level == "full");
        }
    }
}
