//! Times the frame of a game with 100 systems, with the plugin and without.
//!
//! `cargo run --release --example overhead -- [ENTITIES]`. Each system updates a tenth of the
//! entities, which are 30,000 by default, and every fifth system allocates.

use std::hint::black_box;
use std::process::Command;
use std::time::Instant;

use bevy_app::{App, TaskPoolPlugin, Update};
use bevy_ecs::prelude::*;
use larder_bevy::LarderPlugin;

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();

const ROUNDS: usize = 21;
const FRAMES: usize = 500;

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

/// The median frame, in microseconds.
fn play(entities: usize, with_plugin: bool) -> f64 {
    let mut app = App::new();
    if with_plugin {
        app.add_plugins(LarderPlugin::default());
    }
    app.add_plugins(TaskPoolPlugin::default());
    add_kinds(&mut app, entities / 10);
    app.finish();
    let frames = (0..FRAMES).map(|_| {
        let start = Instant::now();
        app.update();
        start.elapsed().as_secs_f64() * 1e6
    });
    median(frames.collect())
}

fn main() -> Result {
    let mut arguments = std::env::args().skip(1);
    let entities = arguments.next().unwrap_or("30000".into());
    if let Some(subject) = arguments.next() {
        print!("{}", play(entities.parse()?, subject == "plugin"));
        return Ok(());
    }

    // Tracking cannot be wholly undone, so each run has a process of its own.
    let run = |subject| -> Result<f64> {
        let mut command = Command::new(std::env::current_exe()?);
        let output = command.args([entities.as_str(), subject]).output()?;
        Ok(String::from_utf8(output.stdout)?.parse()?)
    };
    let rounds = (0..ROUNDS).map(|_| Ok((run("plain")?, run("plugin")?)));
    let rounds = rounds.collect::<Result<Vec<_>>>()?;
    let of = |figure: fn(&(f64, f64)) -> f64| median(rounds.iter().map(figure).collect());
    println!("without the plugin  {:8.1} µs a frame", of(|it| it.0));
    println!("with the plugin     {:8.1} µs a frame", of(|it| it.1));
    println!(
        "added               {:8.1} %",
        of(|it| 100. * (it.1 / it.0 - 1.))
    );
    Ok(())
}
