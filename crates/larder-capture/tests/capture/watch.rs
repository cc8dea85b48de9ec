//! Following a capture's file while it is written, rewritten and replaced.

use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs};

use larder_capture::*;
use serde_json::{Value, json};

use crate::support::*;

const SPIKE: u64 = 777;
/// The sites of [`Game`]: busy in every frame, only in the spike, and leaking.
const BUSY: u32 = 0;
const SPIKY: u32 = 1;
const LEAKY: u32 = 2;

/// Its process is this test's, so it never seems to have gone, however slowly the test runs.
struct Game {
    run: u64,
    frames: u64,
    sites: [Counts; 3],
}

fn counts_in(frame: u64) -> [Counts; 3] {
    let temporaries = |blocks: u64| Counts::new(blocks, blocks, blocks * 100, blocks * 100);
    let spike = if frame == SPIKE { 5000 } else { 0 };
    [
        temporaries(10 + frame % 7),
        temporaries(spike),
        Counts::new(1, 0, 48, 0),
    ]
}

fn total(all: &[Counts]) -> Counts {
    let mut sum = Counts::default();
    all.iter().for_each(|it| sum.add(it));
    sum
}

impl Game {
    fn new(run: u64) -> Self {
        let (frames, sites) = Default::default();
        Self { run, frames, sites }
    }

    /// The update for so many more frames, of which each window has `merged`.
    fn play(&mut self, frames: u64, merged: u64) -> Update {
        let mut update = opening(if self.frames == 0 { 3 } else { 0 });
        match self.frames {
            0 => {
                update.process = Some(make!(Process {
                    pid: std::process::id(),
                    command: env::args().collect(),
                    run: self.run,
                }));
            }
            _ => update.modules.clear(),
        }
        for _ in 0..frames / merged {
            let numbers = self.frames..self.frames + merged;
            self.play_window(numbers, &mut update);
        }
        let stats = |counts| make!(SiteStats { counts: counts });
        update.site_stats = (0..).zip(self.sites.map(stats)).collect();
        update.totals.counts = total(&self.sites);
        update.totals.time_us = self.frames * FRAME_US;
        update.category_totals[0].counts = update.totals.counts;
        update
    }

    fn play_window(&mut self, numbers: Range<u64>, update: &mut Update) {
        let mut inside = [Counts::default(); 3];
        for frame in numbers.clone() {
            let counts = counts_in(frame);
            for sums in [&mut inside, &mut self.sites] {
                (sums.iter_mut().zip(&counts)).for_each(|(sum, it)| sum.add(it));
            }
            update.frames.push(make!(Frame {
                end_us: (frame + 1) * FRAME_US,
                counts: total(&counts),
                live_bytes: total(&self.sites).live_bytes(),
            }));
        }
        self.frames = numbers.end;
        let row = |id: u32, counts: Counts, all: Counts| {
            make!(Row {
                id: id,
                counts: counts,
                live_blocks: all.live_blocks(),
                live_bytes: all.live_bytes(),
                freed_in_frame: counts.frees,
            })
        };
        let sites =
            [BUSY, SPIKY, LEAKY].map(|id| row(id, inside[id as usize], self.sites[id as usize]));
        update.windows.push(make!(Window {
            start_us: numbers.start * FRAME_US,
            end_us: numbers.end * FRAME_US,
            frames: numbers,
            categories: vec![row(0, total(&inside), total(&self.sites))],
            sites: sites
                .into_iter()
                .filter(|it| it.counts.allocations > 0)
                .collect(),
        }));
    }
}

struct Watched {
    path: PathBuf,
    watch: Watch,
    _folder: tempfile::TempDir,
}

impl Watched {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("game.larder");
        Self {
            watch: Watch::new(&path, |_: &Path| Symbolizer::new(), &[]).unwrap(),
            path,
            _folder: folder,
        }
    }

    fn ask_for_bytes(&mut self, query: &str) -> Vec<u8> {
        let pairs = query.split('&').filter_map(|it| it.split_once('='));
        let (question, mut answer) = (Question::parse(pairs).unwrap(), Vec::new());
        (self.watch.write_update(&question, None, &mut answer)).unwrap();
        answer
    }

    fn ask(&mut self, query: &str) -> Value {
        serde_json::from_slice(&self.ask_for_bytes(query)).unwrap()
    }

    /// Puts another file in its place, as a rewrite does.
    fn replace(&self, update: Update) {
        let draft = self.path.with_extension("tmp");
        Writer::create(&draft).unwrap().append(update).unwrap();
        fs::rename(&draft, &self.path).unwrap();
    }
}

fn frames(answer: &Value) -> &Value {
    &answer["figures"]["data"]["report"]["frames"]
}

/// What the sites allocate in these frames, if the answer's windows add up to just them.
fn allocations_in(answer: &Value, frames: Range<u64>) -> Option<u64> {
    let windows = &answer["figures"]["data"]["windows"];
    let numbers = |list: &Value| {
        Vec::<u64>::from_iter(list.as_array().unwrap().iter().flat_map(Value::as_u64))
    };
    let (firsts, counts) = (
        numbers(&windows["first_frame"]),
        numbers(&windows["frame_count"]),
    );
    let first = firsts.iter().position(|&it| it == frames.start)?;
    let last = (0..firsts.len()).find(|&at| firsts[at] + counts[at] == frames.end)?;
    let ends = [vec![0], numbers(&windows["sites"]["ends"])].concat();
    let rows = ends[first] as usize..ends[last + 1] as usize;
    Some(numbers(&windows["sites"]["allocations"])[rows].iter().sum())
}

#[track_caller]
fn assert_exact(answer: &Value, frames: Range<u64>) {
    let truth = frames.clone().map(|it| total(&counts_in(it)).allocations);
    assert_eq!(allocations_in(answer, frames), Some(truth.sum()));
}

#[track_caller]
fn assert_gains(answer: &Value, frames: u64) {
    let diff = &answer["figures"]["gains"]["diff"];
    let gain = |it: &Value| {
        it["after"]["live_bytes"].as_u64().unwrap() - it["before"]["live_bytes"].as_u64().unwrap()
    };
    let callers = diff["live_bytes"].as_array().unwrap();
    assert_eq!(Vec::from_iter(callers.iter().map(gain)), [48 * frames]);
    assert_eq!(gain(diff), 48 * frames);
}

#[test]
fn a_file_that_comes_in_any_pieces_ends_as_its_report() {
    let mut watched = Watched::new();
    assert_eq!(watched.ask("")["state"], "waiting");
    let mut game = Game::new(1);
    let mut updates = [game.play(10, 1), game.play(10, 1)];
    updates[1].finished = true;
    let bytes = file_bytes(updates);
    let (mut file, mut random) = (
        fs::File::create(&watched.path).unwrap(),
        fastrand::Rng::with_seed(5),
    );
    let (mut rest, mut seen) = (&bytes[..], 0);
    while !rest.is_empty() {
        let most = if rest.len() + 20 > bytes.len() {
            9
        } else {
            200
        };
        let piece = rest.split_off(..random.usize(1..most).min(rest.len()));
        file.write_all(piece.unwrap()).unwrap();
        let answer = watched.ask("");
        assert_eq!(answer["problem"], Value::Null);
        assert_eq!(answer["state"] == "ended", rest.is_empty());
        let now = frames(&answer).as_u64().unwrap_or(0);
        assert!(now >= seen);
        seen = now;
    }
    let answer = watched.ask("");
    let report = json!(Report::new(
        &Capture::open(&watched.path).unwrap(),
        Rank::default(),
        0
    ));
    for field in [
        "frames",
        "allocations",
        "live_bytes",
        "categories",
        "growth_bytes",
    ] {
        assert_eq!(
            answer["figures"]["data"]["report"][field], report[field],
            "{field}"
        );
    }
    let again = watched.ask(&format!("seen={}", answer["revision"]));
    assert_eq!(again["figures"], Value::Null);
}

#[test]
fn a_rewrite_that_merges_frames_loses_neither_a_range_nor_a_baseline() {
    const QUERY: &str = "baseline=33&held=12-15";
    for is_last in [false, true] {
        let mut watched = Watched::new();
        watched.replace(Game::new(1).play(70, 1));
        let before = watched.ask(QUERY);
        let mut rewritten = Game::new(1).play(100, 50);
        rewritten.finished = is_last;
        watched.replace(rewritten);
        let after = watched.ask(QUERY);
        assert_eq!(
            (&after["run"], frames(&after)),
            (&before["run"], &json!(100))
        );
        assert_gains(&after, 67);
        for range in [12..15, 33..50, 0..100] {
            assert_exact(&after, range);
        }
    }
}

#[test]
fn a_rewrite_in_place_is_not_shown_half_done() {
    let mut watched = Watched::new();
    watched.replace(Game::new(1).play(40, 1));
    let before = watched.ask("");
    let bytes = file_bytes([Game::new(1).play(60, 2)]);
    let (half, rest) = bytes.split_at(bytes.len() - 10);
    let mut file = fs::File::create(&watched.path).unwrap();
    file.write_all(half).unwrap();
    assert_eq!(watched.ask("")["revision"], before["revision"]);
    file.write_all(rest).unwrap();
    let after = watched.ask("");
    assert_eq!(
        (&after["run"], frames(&after)),
        (&before["run"], &json!(60))
    );
}

#[test]
fn a_new_run_takes_over_though_its_file_is_all_but_the_same() {
    let mut watched = Watched::new();
    let mut runs = Vec::new();
    for (run, length) in [(1, 20), (2, 20), (3, 5), (4, 30)] {
        let mut writer = Writer::create(&watched.path).unwrap();
        writer.append(Game::new(run).play(length, 1)).unwrap();
        let answer = watched.ask("");
        assert_eq!(frames(&answer), length);
        assert!(!runs.contains(&answer["run"]));
        runs.push(answer["run"].clone());
    }
}

#[test]
fn trouble_with_the_file_is_told_and_the_figures_stay() {
    let mut watched = Watched::new();
    watched.replace(Game::new(1).play(20, 1));
    let good = fs::read(&watched.path).unwrap();
    watched.ask("");
    for (bytes, problem) in [
        (Some([&good[..], &[7; 40]].concat()), "damaged at byte"),
        (Some(b"some notes, and no capture".to_vec()), "not a Larder"),
        (None, "deleted"),
    ] {
        match bytes {
            Some(bytes) => fs::write(&watched.path, bytes).unwrap(),
            None => fs::remove_file(&watched.path).unwrap(),
        }
        let answer = watched.ask("");
        assert!(answer["problem"].as_str().unwrap().contains(problem));
        assert_eq!(frames(&answer), 20);
    }
    watched.replace(Game::new(2).play(9, 1));
    let answer = watched.ask(&format!("baseline={0}&held={0}-0&held=0-{0}", u64::MAX));
    assert_eq!(
        (&answer["problem"], frames(&answer)),
        (&Value::Null, &json!(9))
    );
}

#[test]
fn a_light_stack_is_listed_once_it_is_searched_for_or_held() {
    let mut update = Game::new(1).play(10, 1);
    let stack = |id: u64| vec![Address::new(Some(0), 0xabc_0000 + id)];
    update.sites = sites_of((0..4300).map(stack));
    let heavy = |id| {
        (
            id,
            make!(SiteStats {
                counts: Counts::new(99, 99, 9900, 9900)
            }),
        )
    };
    update.site_stats.extend((3..4299).map(heavy));
    add_frame(&mut update, 10, (3..4299).map(|id| (id, 99)));
    add_frame(&mut update, 11, [(4299, 1)]);
    let mut watched = Watched::new();
    watched.replace(update);
    let mut seen = json!(0);
    for (query, is_listed) in [
        ("", false),
        ("search=RENDER +0xabc10cb", true),
        ("held=11-12", true),
    ] {
        let answer = watched.ask(&format!("seen={seen}&{query}"));
        let texts = answer["figures"]["data"]["sites"]["tree"]["texts"].as_array();
        assert_eq!(texts.unwrap().contains(&json!("game+0xabc10cb")), is_listed);
        seen = answer["revision"].clone();
    }
}

/// Ten minutes, or with `LARDER_TEST_LONG` an hour.
#[test]
#[ignore = "needs several seconds"]
fn updates_stay_small_and_what_matters_stays_exact() {
    const QUERY: &str = "baseline=1001&held=1500-1503";
    let minutes = env::var_os("LARDER_TEST_LONG").map_or(10, |_| 60);
    let (mut watched, mut game) = (Watched::new(), Game::new(1));
    let mut writer = Writer::create(&watched.path).unwrap();
    let mut sizes = Vec::new();
    for _ in 0..minutes {
        writer.append(game.play(3600, 1)).unwrap();
        sizes.push(watched.ask_for_bytes(QUERY).len());
    }
    assert!(sizes.iter().all(|&it| it < sizes[1] * 5 / 4), "{sizes:?}");

    let (answer, end) = (watched.ask(QUERY), game.frames);
    assert_eq!(answer["figures"]["ranked"], json!(end - 120..end));
    assert_gains(&answer, end - 1001);
    for range in [end - 120..end - 119, 1500..1503, SPIKE..SPIKE + 1, 0..end] {
        assert_exact(&answer, range);
    }
    let per_frame = &answer["figures"]["data"]["report"]["per_frame"];
    assert_eq!(per_frame["worst_frame"], SPIKE);

    // Frames that have merged come back from the file once they are held.
    assert_eq!(allocations_in(&answer, 5001..5002), None);
    let answer = watched.ask("baseline=1001&held=5001-5002");
    assert_exact(&answer, 5001..5002);
    assert_gains(&answer, end - 1001);
}
