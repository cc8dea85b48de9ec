//! The commands that read a capture, on captures made up here.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Output;

use larder_capture::*;
use serde_json::Value;

const STEERING: &str = "evil\u{1b}[2J\u{9b}\u{202e}\nname";

fn update(name: &str) -> Update {
    let mut update = Update::default();
    update.level = "full".into();
    update.totals.counts = Counts::new(1234, 1200, 1 << 20, 1 << 19);
    update.totals.peak_bytes = 3 << 20;
    update.category_totals = vec![Category::default()];
    update.category_totals[0].name = name.into();
    update.category_totals[0].counts = update.totals.counts;
    update.modules = vec![Module::default()];
    update.modules[0].path = format!("/no/such/{name}");
    for (id, counts) in [
        (0, Counts::new(1000, 1000, 4000, 4000)),
        (1, Counts::new(5, 0, 9000, 0)),
    ] {
        let mut stats = SiteStats::default();
        stats.counts = counts;
        update
            .sites
            .push(0, [Address::new(Some(0), 0x100 + u64::from(id))]);
        update.site_stats.push((id, stats));
    }
    update.frames = vec![Frame::default(); 3];
    update.marks = vec![Mark::default()];
    update.marks[0].name = name.into();
    update.pools = vec![Pool::default()];
    update.pools[0].name = name.into();
    update.faults = vec![Fault::default()];
    update.faults[0].kind = name.into();
    update.process = Some(Process::default());
    update.process.as_mut().unwrap().command = vec![name.into()];
    update.finished = true;
    update
}

fn larder(command: &str, file: &Path, flags: &[&str]) -> Output {
    let mut larder = larder_testkit::launcher(env!("CARGO_BIN_EXE_larder").as_ref());
    larder.arg(command).arg(file).args(flags).output().unwrap()
}

/// The standard output and error of a report that succeeds.
fn report(update: Update, flags: &[&str]) -> (String, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    Writer::create(&file).unwrap().append(update).unwrap();
    let output = larder("report", file.path(), flags);
    assert!(output.status.success(), "{output:?}");
    (
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn json(update: Update, flags: &[&str]) -> Value {
    serde_json::from_str(&report(update, &[flags, &["--json"]].concat()).0).unwrap()
}

#[test]
fn the_text_has_every_part() {
    let (text, errors) = report(update("game"), &[]);
    for part in [
        "1,234 (1.0 MiB)",
        "3.0 MiB",
        "Categories",
        "Pools",
        "Marks",
        "Faults",
        "Per frame",
        "game+0x101",
    ] {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
    assert!(!text.contains("warning"), "{text}");
    assert!(errors.contains("no names from /no/such/game"), "{errors}");
}

#[test]
fn the_json_has_the_promised_fields() {
    let report = json(update("game"), &[]);
    assert_eq!(report["allocations"], 1234);
    assert_eq!(report["frames"], 3);
    assert_eq!(report["frame_kind"], "marks");
    assert_eq!(report["peak_bytes"], 3 << 20);
    assert_eq!(report["untracked"], 0);
    assert_eq!(report["categories"][0]["name"], "game");
    assert_eq!(report["sites"][0]["allocated_bytes"], 9000);
    assert_eq!(report["sites"][0]["stack"][0]["offset"], 0x101);
}

#[test]
fn sites_are_ranked_and_cut_as_asked() {
    let report = json(update("game"), &["--by", "allocations", "--top", "1"]);
    assert_eq!(report["sites"].as_array().unwrap().len(), 1);
    assert_eq!(report["sites"][0]["allocations"], 1000);
}

#[test]
fn every_output_says_what_is_missing_or_estimated() {
    let mut update = update("game");
    (update.totals.untracked, update.level, update.finished) = (7, "sampled".into(), false);
    let (text, _) = report(update.clone(), &[]);
    let (json, errors) = report(update, &["--json"]);
    for output in [text, json, errors] {
        for warning in ["7 events are untracked", "estimates", "truncated"] {
            assert!(output.contains(warning), "{warning:?} is not in:\n{output}");
        }
    }
}

#[test]
fn names_stay_text() {
    for flags in [&[][..], &["--json"]] {
        let (out, errors) = report(update(STEERING), flags);
        let all = out + &errors;
        assert!(all.contains("evil"));
        assert!(
            !all.contains(['\u{1b}', '\u{9b}', '\u{202e}']) && !all.contains("\nname"),
            "{all:?}"
        );
    }
    assert_eq!(
        json(update(STEERING), &[])["categories"][0]["name"],
        STEERING
    );
}

#[test]
fn bad_files_are_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    Writer::create(path("damaged"))
        .unwrap()
        .append(update("game"))
        .unwrap();
    let mut bytes = fs::read(path("damaged")).unwrap();
    bytes[20] ^= 1;
    fs::write(path("damaged"), bytes).unwrap();
    fs::write(path("foreign"), "a letter to the editor").unwrap();
    for (name, cause) in [
        ("damaged", "damaged at byte 16"),
        ("foreign", "not a Larder capture"),
        ("missing", "os error 2"),
    ] {
        for command in ["report", "advise", "symbolize"] {
            let before = fs::read(path(name)).ok();
            let output = larder(command, &path(name), &[]);
            let errors = String::from_utf8_lossy(&output.stderr);
            assert_eq!(output.status.code(), Some(1));
            assert!(errors.contains(name) && errors.contains(cause), "{errors}");
            assert!(output.stdout.is_empty());
            assert_eq!(fs::read(path(name)).ok(), before);
        }
    }
}

#[test]
fn symbolize_says_which_modules_it_lacks() {
    let file = tempfile::NamedTempFile::new().unwrap();
    Writer::create(&file)
        .unwrap()
        .append(update("game"))
        .unwrap();
    let output = larder("symbolize", file.path(), &[]);
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success());
    assert!(
        errors.contains("/no/such/game") && errors.contains("0 of 2 addresses"),
        "{errors}"
    );
}

fn saved(name: &str) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("game.larder");
    Writer::create(&file).unwrap().append(update(name)).unwrap();
    (folder, file)
}

#[track_caller]
fn assert_refused(output: Output, status: i32, cause: &str) {
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{errors}");
    assert!(
        errors.contains(cause) && output.stdout.is_empty(),
        "{errors}"
    );
}

#[test]
fn a_point_that_is_not_there_is_refused() {
    let (_folder, file) = saved("level one");
    for command in ["report", "advise", "diff"] {
        let between = |from, to| larder(command, &file, &["--from", from, "--to", to]);
        assert_refused(between("level on", "2"), 1, "did you mean \"level one\"?");
        assert_refused(between("0", "3"), 1, "game.larder: there is no frame 3");
    }
    assert_refused(larder("diff", &file, &["--from", "1"]), 2, "<AFTER>");
}

#[test]
fn names_stay_text_in_advice_and_differences() {
    let [(_a, evil), (_b, other)] = [STEERING, "game"].map(saved);
    let outputs = [
        larder("diff", &other, &[evil.to_str().unwrap(), "--stacks"]),
        larder("diff", &evil, &["--from", "evil", "--to", STEERING]),
        larder("advise", &evil, &[]),
        larder("report", &evil, &["--sites"]),
    ];
    for output in outputs {
        let all = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(all.contains("evil"), "{all}");
        assert!(!all.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{all:?}");
    }
}

#[test]
fn a_page_replaces_an_older_one_but_never_a_capture() {
    let (folder, file) = saved("game");
    let (page, other) = (folder.path().join("a.html"), folder.path().join("b.larder"));
    let write = |out: &Path, flags: &[&str]| {
        let flags = [&["--html", out.to_str().unwrap()], flags].concat();
        larder("report", &file, &flags)
    };
    fs::write(&page, "old").unwrap();
    assert_refused(write(&page, &["--from", "9"]), 1, "no frame 9");
    assert_refused(write(&page, &["--json"]), 2, "cannot be used with");
    assert_eq!(fs::read(&page).unwrap(), b"old");
    assert!(write(&page, &[]).status.success());
    assert!(fs::read_to_string(&page).unwrap().contains("</html>"));

    let capture = fs::read(&file).unwrap();
    fs::hard_link(&file, &other).unwrap();
    for out in [&file, &other] {
        assert_refused(write(out, &[]), 1, "it is a capture");
        assert_eq!(fs::read(out).unwrap(), capture);
    }
    assert_refused(write(&folder.path().join("no/a.html"), &[]), 1, "no/a.html");
    assert_refused(write(folder.path(), &[]), 1, "cannot write");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);
}

#[test]
fn a_capture_without_its_peak_says_so_and_shows_other_moments() {
    assert!(
        report(update("game"), &[])
            .0
            .contains("does not say what was live at its peak")
    );
    assert!(json(update("game"), &[])["at_peak"].is_null());
    let moment = &json(update("game"), &["--at", "end"])["at_peak"];
    let rows = moment["callers"].as_array().unwrap().iter();
    let sum: i64 = rows.map(|row| row["live_bytes"].as_i64().unwrap()).sum();
    assert_eq!((moment["kind"].as_str(), sum), (Some("end"), 1 << 19));
    for flags in [&["--at", "end"][..], &["--at", "end", "--sites"]] {
        let (text, _) = report(update("game"), flags);
        assert!(
            text.contains("Live at the end: 512.0 KiB in 34 blocks"),
            "{text}"
        );
        assert!(
            text.contains("blocks from before stacks were recorded"),
            "{text}"
        );
    }
}
