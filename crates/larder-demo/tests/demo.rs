//! Plays both games for a few frames, and asks the Memory tool about them.

#[path = "../../larder-cli/tests/cli/contradictions.rs"]
mod contradictions;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use larder_capture::{Analysis, Budget, Capture, Change, Measure, Origin, Rank, Report, Verdict};

const LEVELS: u64 = 6;
const FRAMES: u64 = 30;
const CRATE: &str = env!("CARGO_MANIFEST_DIR");

struct Run {
    summary: String,
    capture: Capture,
    page: String,
}

static TUNED: LazyLock<Run> = LazyLock::new(|| Run::of("tuned", &[]));
static NAIVE: LazyLock<Run> = LazyLock::new(|| Run::of("naive", &["--naive"]));

fn demo(out: &Path, flags: &[&str]) -> Output {
    let mut demo = Command::new(env!("CARGO_BIN_EXE_larder-demo"));
    demo.arg("--out").arg(out).args(flags).output().unwrap()
}

impl Run {
    fn of(name: &str, flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let out = folder.path().join("not made yet");
        let output = demo(&out, &[flags, &["--frames", &FRAMES.to_string()]].concat());
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        assert!(output.status.success());
        Self {
            summary: String::from_utf8(output.stdout).unwrap(),
            capture: Capture::open(out.join(format!("{name}.larder"))).unwrap(),
            page: std::fs::read_to_string(out.join(format!("{name}.html"))).unwrap(),
        }
    }

    /// As the command line sees it when no frames are chosen.
    fn analysis(&self) -> Analysis<'_> {
        Analysis::new(&self.capture)
    }

    fn report(&self) -> Report {
        self.analysis().report(Rank::LiveBytes, 100)
    }

    fn check(&self) -> Verdict {
        let budget = Budget::parse(include_bytes!("../budget.toml")).unwrap();
        budget.check(&self.capture, 100).unwrap()
    }

    fn checksum(&self) -> u64 {
        let (_, rest) = self.summary.split_once("Checksum ").unwrap();
        u64::from_str_radix(rest.lines().next().unwrap(), 16).unwrap()
    }
}

/// A line of the naive game.
#[derive(Debug)]
struct Line {
    file: PathBuf,
    number: u32,
}

impl Line {
    fn with(code: &str, file: &str) -> Self {
        let file = Path::new("src/naive").join(file);
        let source = std::fs::read_to_string(Path::new(CRATE).join(&file)).unwrap();
        let index = source.lines().position(|it| it.contains(code)).unwrap();
        let number = index as u32 + 1;
        Self { file, number }
    }

    fn leak() -> Self {
        Self::with(".leak()", "minimap.rs")
    }

    fn is(&self, origin: &Origin) -> bool {
        origin.stack.first().is_some_and(|caller| {
            let file = Path::new(caller.file.as_deref().unwrap_or_default());
            file.ends_with(&self.file) && caller.line == Some(self.number)
        })
    }
}

#[test]
fn both_games_do_the_same_work() {
    assert_eq!(TUNED.checksum(), NAIVE.checksum());
    assert_ne!(TUNED.checksum(), 0);
}

#[test]
fn advice_names_the_lines_that_the_tuned_game_moved() {
    let plan = NAIVE.analysis().advise(100);
    let changes = |code: &str, file: &str| {
        let line = Line::with(code, file);
        let on_line = (plan.advice.iter()).filter(|it| it.origins.iter().any(|it| line.is(it)));
        let mut kinds = Vec::from_iter(on_line.map(|advice| match advice.change {
            Change::Scratch { .. } => "scratch",
            Change::FrameArena { .. } => "frame arena",
            Change::Pool { .. } => "pool",
            Change::Reserve { .. } => "reserve",
            Change::Untouched { .. } => "untouched",
            Change::Unreachable { .. } => "unreachable",
            _ => "other",
        }));
        kinds.sort_unstable();
        kinds
    };
    assert_eq!(changes("let mut distances", "paths.rs"), ["scratch"]);
    assert_eq!(changes("let mut queue", "paths.rs"), ["scratch"]);
    assert_eq!(changes("Box::new", "shots.rs"), ["pool"]);
    let culled = changes("camera.see(prop)", "render.rs");
    assert_eq!(culled, ["frame arena", "reserve"]);
    let merged = changes("extend_from_slice", "render.rs");
    assert_eq!(merged, ["reserve", "scratch"]);
    if cfg!(target_os = "linux") {
        assert_eq!(changes(".leak()", "minimap.rs"), ["unreachable"]);
        assert_eq!(changes("with_capacity", "shots.rs"), ["untouched"]);
        for kind in ["unreachable", "untouched"] {
            assert!(NAIVE.page.contains(&format!(r#""kind":"{kind}""#)));
        }
    }
}

#[test]
fn growth_names_the_leak() {
    let growth = NAIVE.report().growth;
    let leak = growth.iter().find(|it| Line::leak().is(&it.origin));
    let leak = leak.unwrap_or_else(|| panic!("{growth:#?}"));
    // One block leaks in each frame. Those of the last period are above its floor.
    let leaked = LEVELS * FRAMES;
    assert!((leaked / 2..=leaked).contains(&leak.blocks), "{leak:#?}");
    assert_eq!(leak.bytes, leak.blocks * 1024);
    assert_eq!(leak.origin.category, "Interface");
}

#[test]
fn nothing_that_samples_say_contradicts_full_tracking() {
    let answers = |run: &Run, top| contradictions::Answers {
        report: serde_json::json!(run.analysis().report(Rank::default(), top)),
        plan: serde_json::json!(run.analysis().advise(top)),
    };
    let sampled = answers(&Run::of("naive", &["--naive", "--track=sampled"]), 20);
    let found = contradictions::contradictions(&sampled, &answers(&NAIVE, 1000));
    assert!(found.is_empty(), "{found:#?}");
    assert!(sampled.report["per_frame"]["callers"][0].is_object());
}

#[test]
fn the_tool_finds_nothing_in_the_tuned_game() {
    let (report, plan) = (TUNED.report(), TUNED.analysis().advise(100));
    assert!(report.growth.is_empty(), "{:#?}", report.growth);
    assert!(plan.advice.is_empty(), "{:#?}", plan.advice);
    assert!(report.warnings.is_empty(), "{:#?}", report.warnings);
    assert_eq!(report.fault_count, 0);
    assert!(!report.categories.iter().any(|it| it.over_budget));
}

#[test]
fn the_tuned_game_keeps_to_the_budget() {
    let verdict = TUNED.check();
    assert!(verdict.passed, "{verdict:#?}");
    assert_eq!(verdict.frames, LEVELS * FRAMES);
    let mut kept = verdict.kept.iter();
    assert!(kept.any(|it| it.measure == Measure::FrameAllocations && it.measured == 0));
}

#[test]
fn the_naive_game_breaks_the_budget_and_its_lines_are_named() {
    let verdict = NAIVE.check();
    assert!(!verdict.passed);
    for (measure, line) in [
        (
            Measure::FrameAllocations,
            Line::with("Box::new", "shots.rs"),
        ),
        (Measure::GrowthBytes, Line::leak()),
        (Measure::CategoryBytes, Line::leak()),
    ] {
        let breaches = verdict.breaches.iter().filter(|it| it.measure == measure);
        let mut blamed = breaches.flat_map(|it| &it.origins);
        assert!(blamed.any(|it| line.is(&it.origin)), "{measure:?} {line:?}");
    }
}

#[test]
fn the_tuned_game_uses_each_pool_and_shows_it() {
    let pools = TUNED.capture.pools();
    let mut names = Vec::from_iter(pools.iter().map(|pool| pool.name.as_str()));
    names.sort_unstable();
    let expected = ["Audio", "Frame", "Meshes", "Scratch", "Shots", "Textures"];
    assert_eq!(names, expected);
    for pool in pools {
        assert!(pool.peak > 0 && pool.failures == 0, "{}", pool.name);
    }
}

#[test]
fn the_summary_and_the_page_say_what_was_found() {
    let leak = format!("src/naive/minimap.rs:{}", Line::leak().number);
    for words in [&leak, "Move to scratch", "naive.html", " advise '"] {
        assert!(NAIVE.summary.contains(words), "{}", NAIVE.summary);
    }
    for words in ["and 0 in the worst", "Growth       none", "-- --naive"] {
        assert!(TUNED.summary.contains(words), "{}", TUNED.summary);
    }
    assert!(NAIVE.page.contains("minimap.rs"));
    assert!(TUNED.page.contains("Textures") && !TUNED.page.contains("minimap.rs"));
}

#[test]
fn a_folder_that_cannot_be_made_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let output = demo(file.path(), &[]);
    let error = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1));
    assert!(error.contains(file.path().to_str().unwrap()), "{error}");
}
