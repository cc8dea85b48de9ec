use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_tasks::{ComputeTaskPool, TaskPoolBuilder};
use larder::track::Category;
use larder_bevy::LarderPlugin;

pub const WORKERS: usize = 3;

#[derive(Component)]
pub struct Unit;

/// An app without the plugin, with 300 units, on a pool of the same size on every machine.
pub fn plain_app() -> App {
    ComputeTaskPool::get_or_init(|| TaskPoolBuilder::new().num_threads(WORKERS).build());
    let mut app = App::new();
    app.world_mut().spawn_batch((0..300).map(|_| Unit));
    app
}

pub fn app() -> App {
    let mut app = plain_app();
    app.add_plugins(LarderPlugin::default());
    app
}

pub fn allocate(times: u64) {
    (0..times).for_each(|it| drop(black_box(Box::new(it))));
}

pub fn nested(system: Category, part: &str) -> Category {
    Category::named(&format!("{}/{part}", system.name()))
}

/// Checks what each category allocates, without those nested in it, in each of 20 steady frames.
#[track_caller]
pub fn assert_each_frame(app: &mut App, truth: &[(Category, u64)]) {
    let counts = || truth.iter().map(|(it, _)| it.own_stats().allocations);
    (0..5).for_each(|_| app.update());
    for _ in 0..20 {
        let before: Vec<_> = counts().collect();
        app.update();
        let made = counts().zip(before).map(|(after, before)| after - before);
        let made: Vec<_> = truth.iter().map(|it| it.0).zip(made).collect();
        assert_eq!(made, truth);
    }
}

pub fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "waited in vain");
        thread::sleep(Duration::from_millis(1));
    }
}

/// The calling test again, in a process of its own. `None` in that process.
pub fn rerun() -> Option<Command> {
    if env::var_os("TEST_IS_ALONE").is_some() {
        return None;
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact"]);
    command.args(["--include-ignored", "--nocapture"]);
    command.env("TEST_IS_ALONE", "1");
    Some(command)
}

/// Standard output and standard error of a command that must succeed.
pub fn output(command: &mut Command) -> (String, String) {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [out, error] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{command:?}\n{out}\n{error}");
    (out, error)
}

/// For tests of what a process has only one of: frames, the pool, and the global subscriber.
pub fn alone(test: impl FnOnce()) {
    match rerun() {
        Some(mut command) => assert!(output(&mut command).0.contains("1 passed")),
        None => test(),
    }
}
