//! Times the frame of a game with 100 systems, with the plugin and without.
//!
//! `cargo run --release --example overhead -- [ENTITIES]`. Each system updates a tenth of the
//! entities, which are 5,000 by default, and every fifth system allocates.

use std::hint::black_box;
use std::io::{BufRead, BufReader, Write, stdin};
use std::process::{Command, Stdio};
use std::time::Instant;

use bevy_app::{App, TaskPoolPlugin, Update};
use bevy_ecs::prelude::*;
use larder_bevy::LarderPlugin;

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();

const PAIRS: usize = 6;
const TURNS: usize = 100;
/// The frames of a turn. The machine's speed changes little in so short a time.
const FRAMES: usize = 9;

#[derive(Component)]
struct Body<const KIND: usize> {
    position: [f32; 3],
    velocity: [f32; 3],
}

fn update<const KIND: usize, const STEP: usize>(mut bodies: Query<&mut Body<KIND>>) {
    for mut body in &mut bodies {
        let speed = body.velocity.iter().map(|it| it * it).sum::<f32>().sqrt();
        body.position = [0, 1, 2].map(|axis| body.position[axis] + body.velocity[axis] / speed);
    }
    if STEP.is_multiple_of(5) {
        (0..10).for_each(|size| drop(black_box(Vec::<u64>::with_capacity(8 + size))));
    }
}

fn add_kinds(app: &mut App, each: usize) {
    macro_rules! kinds {
        ($($kind:literal)*) => {$(
            app.world_mut().spawn_batch((0..each).map(|_| Body::<$kind> {
                position: [0.; 3],
                velocity: [1., 2., 3.],
            }));
            app.add_systems(Update, steps!($kind: 0 1 2 3 4 5 6 7 8 9));
        )*};
    }
    macro_rules! steps {
        ($kind:literal: $($step:literal)*) => { ($(update::<$kind, $step>),*) };
    }
    kinds!(0 1 2 3 4 5 6 7 8 9);
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Plays a turn for each line of input, and prints its median frame in microseconds.
fn play(entities: usize, with_plugin: bool) {
    let mut app = App::new();
    if with_plugin {
        app.add_plugins(LarderPlugin::default());
    }
    app.add_plugins(TaskPoolPlugin::default());
    add_kinds(&mut app, entities / 10);
    app.finish();
    for _ in stdin().lines() {
        let frames = (0..FRAMES).map(|_| {
            let start = Instant::now();
            app.update();
            start.elapsed().as_secs_f64() * 1e6
        });
        println!("{}", median(frames.collect()));
    }
}

/// Tracking cannot be wholly undone, so each game has a process of its own.
fn take_turns(entities: &str) -> Result<Vec<[f64; 2]>> {
    let start = |subject| -> Result<_> {
        let mut command = Command::new(std::env::current_exe()?);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        Ok(command.args([entities, subject]).spawn()?)
    };
    let mut games = [start("plain")?, start("plugin")?];
    let mut turns = vec![[0.; 2]; TURNS];
    for turn in &mut turns {
        for (game, time) in games.iter_mut().zip(turn) {
            writeln!(game.stdin.as_mut().ok_or("no input")?)?;
            let mut line = String::new();
            BufReader::new(game.stdout.as_mut().ok_or("no output")?).read_line(&mut line)?;
            *time = line.trim().parse()?;
        }
    }
    for mut game in games {
        game.wait()?;
    }
    Ok(turns)
}

fn main() -> Result {
    let mut arguments = std::env::args().skip(1);
    let entities = arguments.next().unwrap_or("5000".into());
    if let Some(subject) = arguments.next() {
        play(entities.parse()?, subject == "plugin");
        return Ok(());
    }

    let pairs = (0..PAIRS).map(|_| take_turns(&entities));
    let turns = pairs.collect::<Result<Vec<_>>>()?.concat();
    let of = |figure: fn(&[f64; 2]) -> f64| median(turns.iter().map(figure).collect());
    let added = of(|[without, with]| 100. * (with / without - 1.));
    println!("without the plugin  {:8.1} µs a frame", of(|it| it[0]));
    println!("with the plugin     {:8.1} µs a frame", of(|it| it[1]));
    println!("added               {added:8.1} %");
    Ok(())
}
