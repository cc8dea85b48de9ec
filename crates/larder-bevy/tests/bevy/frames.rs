//! What the plugin does in each frame, and what that costs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Barrier;
use std::thread;

use bevy_app::{App, Last, Update};
use bevy_diagnostic::{DiagnosticPath, DiagnosticsStore};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::SingleThreadedExecutor;
use bevy_ecs::system::RunSystemOnce;
use bevy_tasks::ComputeTaskPool;
use larder::track;
use larder::{HandleError, Handles, SharedHandle};
use larder_bevy::{FrameMemory, LarderPlugin, category_of};

use crate::support::{Unit, allocate, alone, app, output, plain_app, rerun};

fn diagnostic(app: &App, path: DiagnosticPath) -> u64 {
    let store = app.world().resource::<DiagnosticsStore>();
    store.get_measurement(&path).unwrap().value as u64
}

/// The multi-threaded executor allocates by itself, and this one does not.
fn single_threaded(app: &mut App) -> &mut App {
    app.init_schedule(Update);
    for (_, schedule) in app.world_mut().resource_mut::<Schedules>().iter_mut() {
        schedule.set_executor(SingleThreadedExecutor::new());
    }
    app
}

#[test]
fn the_plugin_allocates_nothing_in_a_steady_frame() {
    alone(|| {
        let mut app = app();
        app.add_plugins(crate::game::plugin);
        for _ in 0..100 {
            app.add_systems(Update, (|_: Commands| {}).run_if(|| true));
        }
        single_threaded(&mut app);
        (0..5).for_each(|_| app.update());
        let before = track::totals();
        // Longer than the history of a diagnostic.
        larder::assert_no_alloc(|| (0..300).for_each(|_| app.update()));
        assert_eq!(track::totals().frames, before.frames + 300);
    });
}

#[test]
fn diagnostics_have_the_frames_figures() {
    #[derive(Resource, Default)]
    struct Wanted {
        kept: usize,
        passing: usize,
    }
    fn hoard(wanted: Res<Wanted>, mut kept: Local<Vec<u8>>) {
        allocate(40_000);
        drop(std::hint::black_box(vec![1u8; wanted.passing]));
        *kept = vec![1; wanted.kept];
    }

    alone(|| {
        let mut app = app();
        single_threaded(app.init_resource::<Wanted>().add_systems(Update, hoard));
        category_of(hoard).set_budget(Some(1 << 20));
        let mut frame = |kept, passing| {
            *app.world_mut().resource_mut() = Wanted { kept, passing };
            app.update();
            let paths = [
                LarderPlugin::ALLOCATIONS_PER_FRAME,
                LarderPlugin::LIVE_BYTES,
                LarderPlugin::BROKEN_BUDGETS,
            ];
            let [allocations, live, broken] = paths.map(|path| diagnostic(&app, path));
            let frame = track::last_frame().unwrap();
            assert_eq!([allocations, live], [frame.allocations, frame.live_bytes]);
            // Other threads may still be starting, so leave out the last digits.
            [allocations / 1000, live / (4 << 20), broken]
        };
        for _ in 0..5 {
            frame(0, 0);
        }
        assert_eq!(frame(0, 0), [40, 0, 0]);
        assert_eq!(frame(4 << 20, 0), [40, 1, 1]);
        assert_eq!(frame(0, 0), [40, 0, 1]);
        assert_eq!(frame(0, 0), [40, 0, 0]);
        assert_eq!(frame(0, 4 << 20), [40, 0, 1]);
        assert_eq!(frame(0, 0), [40, 0, 0]);
    });
}

#[test]
fn the_users_level_stands() {
    let Some(mut command) = rerun() else {
        app().update();
        return println!("level {}", track::level());
    };
    for (asked, level) in [("", "categories"), ("off", "off"), ("full", "full")] {
        let (printed, _) = output(command.env("LARDER_TRACK", asked));
        assert!(printed.contains(&format!("level {level}\n")), "{printed}");
    }
}

#[test]
fn a_handle_reaches_a_later_system_and_is_stale_in_the_next_frame() {
    #[derive(Component)]
    struct Route(SharedHandle<[u32]>);
    #[derive(Resource, Default)]
    struct Seen(Vec<Result<u32, HandleError>>);

    fn plan(frame: Res<FrameMemory>, mut commands: Commands) {
        commands.spawn(Route(frame.store_slice(&[1, 2, 3]).share()));
    }
    fn follow(frame: Res<FrameMemory>, route: Single<&Route>, mut seen: ResMut<Seen>) {
        seen.0.push(frame.get(&route.0).map(|it| it.iter().sum()));
    }

    let mut app = app();
    app.init_resource::<Seen>()
        .add_systems(Update, plan.run_if(run_once))
        .add_systems(Last, follow);
    app.update();
    app.update();
    let seen = &app.world().resource::<Seen>().0;
    assert!(
        matches!(seen[..], [Ok(6), Err(HandleError::Stale)]),
        "{seen:?}"
    );
}

fn busy<const EACH: u64>(units: Query<&Unit>, mut commands: Commands) {
    allocate(100 * EACH);
    units.par_iter().for_each(|_| allocate(EACH));
    commands.queue(|_: &mut World| allocate(100 * EACH));
}

/// Bevy's executor and its batches allocate some tens of blocks.
#[track_caller]
fn assert_measures(truth: u64, work: impl FnOnce()) {
    let counted = larder::measure(work).allocations;
    assert!((truth..truth + 300).contains(&counted), "{counted}");
}

#[test]
fn a_measurement_takes_in_its_own_apps_workers_and_no_others() {
    fn play<const EACH: u64>(start: &Barrier) {
        let mut app = app();
        app.add_systems(Update, (busy::<EACH>, busy::<EACH>));
        (0..3).for_each(|_| app.update());
        start.wait();
        (0..50).for_each(|_| assert_measures(1000 * EACH, || app.update()));
        assert_measures(1000 * EACH, || app.world_mut().run_schedule(Update));
        assert_measures(500 * EACH, || {
            app.world_mut().run_system_once(busy::<EACH>).unwrap()
        });
    }

    fn play_with_bare_tasks(start: &Barrier) {
        let mut app = app();
        app.add_systems(Update, || {
            ComputeTaskPool::get().scope(|scope| {
                (0..20).for_each(|_| scope.spawn(async { allocate(1000) }));
            });
        });
        start.wait();
        (0..50).for_each(|_| app.update());
    }

    // The apps share the pool, whose waiting threads run anybody's tasks.
    alone(|| {
        drop(plain_app());
        let start = Barrier::new(3);
        thread::scope(|scope| {
            scope.spawn(|| play::<10>(&start));
            scope.spawn(|| play::<30>(&start));
            scope.spawn(|| play_with_bare_tasks(&start));
        });
    });
}

#[test]
fn a_panicking_system_leaves_its_thread_in_no_category() {
    alone(|| {
        let mut app = app();
        app.add_systems(Update, |_: &mut World| -> () { panic!("as planned") });
        assert!(catch_unwind(AssertUnwindSafe(|| app.update())).is_err());
        assert_eq!(track::Category::current(), track::Category::NONE);
    });
}
