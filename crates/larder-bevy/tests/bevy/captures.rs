//! What the `larder` command says of an optimised game that was recorded with default settings.

use std::collections::HashMap;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs, mem};

use bevy_app::{App, Update};
use bevy_ecs::prelude::*;
use bevy_state::app::StatesPlugin;
use bevy_state::prelude::*;
use larder::track;
use serde_json::Value;

use crate::support::{Unit, app, output, rerun};

/// Runs a program with nothing but `LARDER_CAPTURE` set, and returns the capture.
fn record(name: &str, program: &mut Command) -> PathBuf {
    let capture = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.larder"));
    let _ = fs::remove_file(&capture);
    output(program.env("LARDER_CAPTURE", &capture));
    capture
}

/// `cargo test` builds it, unless it is told to build less.
fn swarm() -> PathBuf {
    let name = format!("../examples/swarm{}", env::consts::EXE_SUFFIX);
    env::current_exe().unwrap().parent().unwrap().join(name)
}

fn larder(command: &str, capture: &Path) -> Command {
    let mut larder = Command::new(env::var_os("LARDER").unwrap_or("larder".into()));
    larder.arg(command).arg(capture).args(["--top", "20"]);
    larder
}

fn json(command: &str, capture: &Path) -> Value {
    serde_json::from_str(&output(larder(command, capture).arg("--json")).0).unwrap()
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

/// What Bevy's executor holds and allocates depends on how its threads were scheduled.
fn is_games(caller: &&Value) -> bool {
    !["bevy_ecs/schedules", "(none)"].contains(&caller["category"].as_str().unwrap())
}

/// A caller's category, and the text of its line.
fn place(caller: &Value) -> (String, String) {
    let call = &caller["stack"][0];
    let source = call["file"]
        .as_str()
        .and_then(|it| fs::read_to_string(it).ok());
    let line = call["line"].as_u64().zip(source.as_ref());
    let text = line.and_then(|(line, source)| source.lines().nth(line as usize - 1));
    let category = caller["category"].as_str().unwrap();
    (category.into(), text.unwrap_or_default().trim().into())
}

#[test]
#[ignore = "needs the larder command"]
fn the_games_leak_is_named_with_its_system_and_line() {
    let capture = record("draft", &mut Command::new(swarm()));
    let report = json("report", &capture);
    assert_eq!(
        (&report["complete"], &report["frames"]),
        (&true.into(), &600.into())
    );
    let growth = Vec::from_iter(each(&report["growth"]).filter(is_games).map(place));
    let [(system, line)] = &growth[..] else {
        panic!("{growth:?}");
    };
    assert_eq!(system, "swarm/draft/record");
    assert!(line.contains("// The leak"), "{line}");

    let (text, warnings) = output(&mut larder("report", &capture));
    assert!(!warnings.contains("line numbers"), "{warnings}");
    for noise in ["core::ops::function", "::::", "at larder-bevy/src/"] {
        assert!(!text.contains(noise), "{noise} in {text}");
    }

    // The game's own changes come before any to Bevy.
    let plan = json("advise", &capture);
    let mut advice = each(&plan["advice"]).map(|it| (&it["kind"], place(&it["origins"][0])));
    for (kind, system, line) in [
        ("scratch", "swarm/draft/steer", "BEACONS.to_vec()"),
        ("scratch", "swarm/draft/label", "format!("),
        ("frame_arena", "swarm/draft/cull", "Vec::with_capacity("),
    ] {
        let (said, place) = advice.next().unwrap();
        assert!(
            place.0.starts_with(system) && place.1.contains(line),
            "{place:?}"
        );
        assert_eq!(said, kind);
    }
}

#[test]
#[ignore = "needs the larder command"]
fn after_the_advice_the_report_has_nothing_of_the_games() {
    let capture = record("tuned", Command::new(swarm()).arg("--tuned"));
    let report = json("report", &capture);
    assert_eq!(report["frames"], 600);
    assert_eq!(each(&report["growth"]).find(is_games), None);
    let plan = json("advise", &capture);
    let per_frame = each(&plan["advice"]).filter(|it| it["saves_per_frame"].as_f64() > Some(0.1));
    let mut callers = per_frame.map(|it| &it["origins"][0]);
    assert_eq!(callers.find(is_games), None);
}

#[test]
#[ignore = "needs the larder command and objcopy"]
#[cfg(target_os = "linux")]
fn without_lines_the_system_is_still_named_and_the_report_says_what_to_set() {
    let stripped = Path::new(env!("CARGO_TARGET_TMPDIR")).join("swarm-without-lines");
    output(
        Command::new("objcopy")
            .arg("-g")
            .arg(swarm())
            .arg(&stripped),
    );
    let report = json("report", &record("stripped", &mut Command::new(stripped)));
    assert_eq!(report["growth"][0]["category"], "swarm/draft/record");
    assert!(report["warnings"].to_string().contains("[profile.release]"));
}

#[derive(Event)]
struct Hit;

#[derive(Resource, Default)]
struct Names(HashMap<u64, String>);

fn in_a_local(mut paths: Local<Vec<Vec<u8>>>) {
    paths.push(vec![1; 4000]); // leak
}

fn in_a_map(mut names: ResMut<Names>) {
    let id = names.0.len() as u64;
    names.0.entry(id).or_insert_with(|| "name".repeat(1000)); // leak
}

fn in_batches(units: Query<&Unit>) {
    static KEPT: Mutex<Vec<Box<[u8]>>> = Mutex::new(Vec::new());
    units.par_iter().for_each(|_| {
        let path = Box::from([1; 100]); // leak
        KEPT.lock().unwrap().push(path);
    });
}

fn in_a_command(mut commands: Commands) {
    commands.queue(|_: &mut World| {
        mem::forget(black_box(vec![1u8; 4000])); // leak
    });
    commands.trigger(Hit);
}

fn in_an_observer(_: On<Hit>) {
    mem::forget(black_box((0..1000).collect::<Vec<u32>>())); // leak
}

fn in_an_exclusive_system(_: &mut World) {
    mem::forget(black_box(String::with_capacity(5000))); // leak
}

#[test]
#[ignore = "needs the larder command"]
fn leaks_are_named_wherever_a_system_works() {
    let Some(mut game) = rerun() else {
        let mut app = app();
        let leaks = (
            in_a_local,
            in_a_map,
            in_batches,
            in_a_command,
            in_an_exclusive_system,
        );
        app.init_resource::<Names>()
            .add_observer(in_an_observer)
            .add_systems(Update, leaks);
        return (0..200).for_each(|_| app.update());
    };
    let report = json("report", &record("leaks", &mut game));
    let growth: Vec<_> = each(&report["growth"]).map(place).collect();
    for system in [
        "in_a_local",
        "in_a_map",
        "in_batches/par_iter",
        "in_a_command/commands",
        "in_an_observer",
        "in_an_exclusive_system",
    ] {
        let is_it = |(category, line): &(String, String)| {
            *category == format!("bevy/captures/{system}") && line.ends_with("// leak")
        };
        assert!(growth.iter().any(is_it), "{system} in {growth:#?}");
    }
}

#[test]
#[ignore = "needs the larder command"]
fn each_change_of_state_is_marked_once_in_its_frame() {
    #[derive(States, Clone, Debug, Default, PartialEq, Eq, Hash)]
    enum Screen {
        #[default]
        Menu,
        Level(u32),
    }

    fn go(app: &mut App, screen: Screen) {
        app.world_mut()
            .resource_mut::<NextState<Screen>>()
            .set(screen);
        (0..10).for_each(|_| app.update());
    }

    let Some(mut game) = rerun() else {
        let mut app = app();
        app.add_plugins(StatesPlugin).init_state::<Screen>();
        // Only this state has a schedule.
        app.add_systems(OnEnter(Screen::Level(2)), || track::mark("the game's own"));
        (0..10).for_each(|_| app.update());
        use Screen::{Level, Menu};
        for screen in [Level(1), Level(2), Menu] {
            go(&mut app, screen);
        }
        let mut replacement = Schedule::new(OnEnter(Level(1)));
        replacement.add_systems(|| {});
        return go(app.add_schedule(replacement), Level(1));
    };
    let report = json("report", &record("states", &mut game));
    let marks = each(&report["marks"]).map(|it| format!("{} {}", it["frame"], it["name"]));
    let marks: Vec<_> = marks.filter(|it| it != r#"20 "the game's own""#).collect();
    let expected = [
        r#"0 "OnEnter(Menu)""#,
        r#"10 "OnEnter(Level(1))""#,
        r#"20 "OnEnter(Level(2))""#,
        r#"30 "OnEnter(Menu)""#,
        r#"40 "OnEnter(Level(1))""#,
    ];
    assert_eq!(marks, expected);
    assert_eq!(each(&report["marks"]).count(), 6);
}

#[test]
fn a_capture_that_cannot_be_written_is_reported_and_the_game_goes_on() {
    let Some(mut game) = rerun() else {
        return app().update();
    };
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("no such folder/game.larder");
    let (_, errors) = output(game.env("LARDER_CAPTURE", &path));
    assert!(
        errors.contains(&format!("cannot record to {}", path.display())),
        "{errors}"
    );
}
