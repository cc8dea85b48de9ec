//! Each system is charged what it allocated, and nothing else.

#![allow(
    clippy::extra_unused_type_parameters,
    reason = "they are in the systems' names"
)]

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, ThreadId};

use bevy_app::{App, AppLabel, PostUpdate, Startup, SubApp, Update};
use bevy_ecs::batching::BatchingStrategy;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{ScheduleLabel, SingleThreadedExecutor};
use bevy_ecs::system::{NonSendMarker, RunSystemOnce};
use bevy_tasks::ComputeTaskPool;
use larder::track::{Category, Context};
use larder_bevy::{LarderPlugin, category_of};

use crate::support::{
    Unit, WORKERS, allocate, alone, app, assert_each_frame, nested, plain_app, wait_until,
};

#[test]
fn a_vector_grows_under_the_system_that_fills_it() {
    #[derive(Resource)]
    struct Log(Vec<u8>);

    fn make(mut commands: Commands) {
        commands.insert_resource(Log(Vec::with_capacity(16)));
    }

    fn grow(mut log: ResMut<Log>) {
        let more = log.0.capacity() + 1024;
        log.0.reserve_exact(more);
    }

    let mut app = app();
    app.add_systems(Startup, make).add_systems(Update, grow);
    assert_each_frame(&mut app, &[(category_of(make), 0), (category_of(grow), 1)]);
    assert_eq!(category_of(grow).stats().live_blocks, 1);
}

// Each test has a `T` of its own, and so its own categories.
fn plain<T>() {
    allocate(3);
}

fn exclusive<T>(_: &mut World) {
    allocate(5);
}

fn on_main_thread<T>(_: NonSendMarker) {
    allocate(6);
}

fn condition<T>() -> bool {
    allocate(7);
    true
}

fn set_condition<T>() -> bool {
    allocate(8);
    true
}

fn commanding<T>(mut commands: Commands) {
    allocate(2);
    commands.queue(|_: &mut World| allocate(11));
}

fn parallel<T>(units: Query<&Unit>) {
    units.par_iter().for_each(|_| allocate(10));
}

fn add_all<T: 'static>(schedule: &mut Schedule) {
    let in_set = (on_main_thread::<T>, exclusive::<T>).run_if(set_condition::<T>);
    let ordered = (commanding::<T>, plain::<T>.run_if(condition::<T>)).chain();
    schedule.add_systems((in_set, ordered, parallel::<T>));
}

/// The last row is that of the batches.
fn truth<T>() -> [(Category, u64); 8] {
    [
        (category_of(plain::<T>), 3),
        (category_of(exclusive::<T>), 5),
        (category_of(on_main_thread::<T>), 6),
        (category_of(condition::<T>), 7),
        (category_of(set_condition::<T>), 8),
        (category_of(commanding::<T>), 2),
        (nested(category_of(commanding::<T>), "commands"), 11),
        (nested(category_of(parallel::<T>), "par_iter"), 3000),
    ]
}

#[test]
fn systems_added_after_the_plugin() {
    struct T;
    let mut app = app();
    app.edit_schedule(Update, add_all::<T>);
    assert_each_frame(&mut app, &truth::<T>());
}

#[test]
fn systems_added_before_the_plugin() {
    struct T;
    let mut app = plain_app();
    app.edit_schedule(Update, add_all::<T>);
    app.add_plugins(LarderPlugin::default());
    assert_each_frame(&mut app, &truth::<T>());
}

#[test]
fn systems_added_while_the_game_runs() {
    struct Early;
    struct Late;
    let mut app = app();
    app.add_systems(Startup, |mut schedules: ResMut<Schedules>| {
        add_all::<Early>(schedules.entry(Update));
    });
    assert_each_frame(&mut app, &truth::<Early>());
    app.edit_schedule(Update, add_all::<Late>);
    assert_each_frame(&mut app, &[truth::<Early>(), truth::<Late>()].concat());
}

#[test]
fn systems_of_a_schedule_that_replaces_another() {
    struct Old;
    struct New;
    let mut app = app();
    app.edit_schedule(Update, add_all::<Old>);
    assert_each_frame(&mut app, &truth::<Old>());
    let mut schedule = Schedule::new(Update);
    add_all::<New>(&mut schedule);
    assert_each_frame(app.add_schedule(schedule), &truth::<New>());
}

#[test]
fn systems_that_ran_before_the_plugin_keep_their_state_and_their_access() {
    struct T;
    #[derive(Resource, Default)]
    struct Runs([u32; 2]);

    fn count(mut own: Local<u32>, mut runs: ResMut<Runs>, added: Query<(), Added<Unit>>) {
        *own += 1 + added.iter().count() as u32;
        runs.0[0] = *own;
    }
    fn count_exclusively(world: &mut World, mut own: Local<u32>) {
        *own += 1;
        world.resource_mut::<Runs>().0[1] = *own;
    }

    let mut app = plain_app();
    app.edit_schedule(Update, add_all::<T>)
        .init_resource::<Runs>()
        .add_systems(Update, (count, count_exclusively, |_: Res<Runs>| {}));
    let conflicts = |app: &App| {
        app.get_schedule(Update)
            .unwrap()
            .graph()
            .conflicting_systems()
            .len()
    };
    app.update();
    let conflicts_before = conflicts(&app);
    app.add_plugins(LarderPlugin::default());
    // Their queries are older than the plugin, so their batches have no row.
    assert_each_frame(&mut app, &truth::<T>()[..7]);
    assert_eq!(app.world().resource::<Runs>().0, [300 + 26, 26]);
    assert_eq!(conflicts(&app), conflicts_before);
}

#[test]
fn the_single_threaded_executor_is_kept() {
    struct T;
    let mut app = plain_app();
    let main = thread::current().id();
    app.add_systems(Update, move || assert_eq!(thread::current().id(), main));
    app.edit_schedule(Update, |schedule| {
        add_all::<T>(schedule.set_executor(SingleThreadedExecutor::new()));
    });
    app.add_plugins(LarderPlugin::default());
    assert_each_frame(&mut app, &truth::<T>());
}

#[test]
fn a_schedule_that_leaves_its_commands_unapplied_still_does() {
    let mut app = plain_app();
    app.add_systems(Update, |mut commands: Commands| {
        commands.spawn(Unit);
    });
    app.edit_schedule(Update, |schedule| {
        schedule.set_apply_final_deferred(false);
    });
    app.add_plugins(LarderPlugin::default()).update();
    let world = app.world_mut();
    assert_eq!(world.query::<&Unit>().iter(world).count(), 300);
    world.schedule_scope(Update, |world, schedule| schedule.apply_deferred(world));
    assert_eq!(world.query::<&Unit>().iter(world).count(), 301);
}

#[test]
fn sub_apps_from_before_and_after_the_plugin() {
    #[derive(AppLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
    struct Before;
    #[derive(AppLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
    struct After;

    fn sub_app<T: 'static>() -> SubApp {
        let mut sub_app = SubApp::new();
        sub_app.update_schedule = Some(Update.intern());
        sub_app.world_mut().spawn_batch((0..300).map(|_| Unit));
        sub_app.edit_schedule(Update, add_all::<T>);
        sub_app
    }

    let mut app = plain_app();
    app.insert_sub_app(Before, sub_app::<Before>());
    app.add_plugins(LarderPlugin::default());
    app.insert_sub_app(After, sub_app::<After>());
    app.finish();
    assert_each_frame(&mut app, &[truth::<Before>(), truth::<After>()].concat());
}

#[test]
fn a_schedule_that_a_system_runs_is_not_charged_to_it() {
    struct T;
    #[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
    struct Inner;

    fn outer(world: &mut World) {
        allocate(1);
        world.run_schedule(Inner);
    }

    let mut app = app();
    app.edit_schedule(Inner, add_all::<T>)
        .add_systems(Update, outer);
    assert_each_frame(
        &mut app,
        &[&truth::<T>()[..], &[(category_of(outer), 1)]].concat(),
    );
}

#[test]
fn observers_and_one_shot_systems() {
    #[derive(Event)]
    struct Hit;

    fn observer(_: On<Hit>) {
        allocate(13);
    }
    fn observer_from_a_worker(_: On<Hit>) {
        allocate(14);
    }
    fn registered() {
        allocate(17);
    }
    fn cached() {
        allocate(19);
    }
    fn once() {
        allocate(23);
    }
    #[derive(Resource)]
    struct Registered(bevy_ecs::system::SystemId);
    fn caller(mut commands: Commands, id: Res<Registered>) {
        commands.trigger(Hit);
        commands.run_system(id.0);
        commands.run_system_cached(cached);
    }

    let mut app = app();
    let id = app.register_system(registered);
    app.insert_resource(Registered(id))
        .add_observer(observer)
        .add_systems(Startup, |mut commands: Commands| {
            commands.add_observer(observer_from_a_worker);
        })
        .add_systems(Update, caller)
        .add_systems(PostUpdate, |world: &mut World| {
            world.run_system_once(once).unwrap()
        });
    let truth = [
        (category_of(observer), 13),
        (category_of(observer_from_a_worker), 14),
        (category_of(registered), 17),
        (category_of(cached), 19),
        (category_of(once), 23),
        (category_of(caller), 0),
    ];
    assert_each_frame(&mut app, &truth);
}

#[test]
fn a_scope_in_a_system_lasts_no_longer_than_it_should() {
    fn scoped() {
        allocate(1);
        Category::named("Pathfinding").run(|| allocate(4));
        allocate(1);
    }

    let truth = [
        (category_of(scoped), 2),
        (Category::named("Pathfinding"), 4),
    ];
    assert_each_frame(app().add_systems(Update, scoped), &truth);
    assert_eq!(Category::current(), Category::NONE);
}

#[test]
fn batches_of_a_query_with_no_system_have_a_row_of_their_own() {
    alone(|| {
        let mut app = app();
        app.add_systems(Update, |world: &mut World| {
            world
                .query::<&Unit>()
                .par_iter(world)
                .for_each(|_| allocate(2));
        });
        assert_each_frame(&mut app, &[(Category::named("bevy_ecs/par_iter"), 600)]);
    });
}

#[test]
fn batches_of_a_lens_go_to_its_system() {
    fn narrowing(mut units: Query<(Entity, &Unit)>) {
        let mut lens = units.transmute_lens::<&Unit>();
        lens.query().par_iter().for_each(|_| allocate(2));
    }

    let truth = [(nested(category_of(narrowing), "par_iter"), 600)];
    let mut app = app();
    assert_each_frame(app.add_systems(Update, narrowing), &truth);
    app.edit_schedule(Update, |schedule| {
        schedule.set_executor(SingleThreadedExecutor::new());
    });
    assert_each_frame(&mut app, &truth);
}

#[test]
fn tasks_that_carry_their_system() {
    fn spawning() {
        let context = Context::current().with_category(Category::named("Carried tasks"));
        ComputeTaskPool::get().scope(|scope| {
            (0..8).for_each(|_| scope.spawn(context.carry(async { allocate(50) })));
        });
    }

    let truth = [(Category::named("Carried tasks"), 400)];
    assert_each_frame(app().add_systems(Update, spawning), &truth);
}

/// Holds every other worker in a batch of `waiter`, so that its thread must run the other systems.
fn waiting_system_is_not_charged_for_others(is_plugin_first: bool) {
    const OTHERS: u64 = 300;
    static WAITER: OnceLock<ThreadId> = OnceLock::new();
    static HELD: AtomicUsize = AtomicUsize::new(0);
    static IS_DONE: AtomicBool = AtomicBool::new(false);

    let are_all_held = || HELD.load(SeqCst) >= WORKERS - 1;
    let is_waiter = || WAITER.get() == Some(&thread::current().id());

    let waiter = move |units: Query<&Unit>| {
        WAITER.set(thread::current().id()).unwrap();
        let batches = units
            .par_iter()
            .batching_strategy(BatchingStrategy::fixed(30));
        batches.for_each(|_| {
            allocate(10);
            if is_waiter() {
                wait_until(are_all_held);
            } else {
                HELD.fetch_add(1, SeqCst);
                wait_until(|| IS_DONE.load(SeqCst));
            }
        });
        allocate(1000);
    };
    fn other() {
        assert_eq!(WAITER.get(), Some(&thread::current().id()));
        allocate(1);
    }
    let others = (0..OTHERS).map(|_| other.into_configs());
    let others = others.reduce(|all, next| (all, next).chain()).unwrap();
    let in_turn = (
        move |_: NonSendMarker| wait_until(are_all_held),
        others,
        parallel::<()>.run_if(condition::<()>),
        || IS_DONE.store(true, SeqCst),
    );

    let mut app = if is_plugin_first { app() } else { plain_app() };
    app.add_systems(
        Update,
        (
            IntoSystem::into_system(waiter).with_name("waiter"),
            in_turn.chain(),
        ),
    );
    if !is_plugin_first {
        app.add_plugins(LarderPlugin::default());
    }
    app.update();

    let count = |category: Category| category.own_stats().allocations;
    assert_eq!(count(Category::named("waiter/par_iter")), 3000);
    assert_eq!(count(category_of(other)), OTHERS);
    assert_eq!(count(category_of(condition::<()>)), 7);
    assert_eq!(count(nested(category_of(parallel::<()>), "par_iter")), 3000);
    // Bevy allocates a task for each of its ten batches, and a few queues.
    let own = count(Category::named("waiter"));
    assert!((1010..1050).contains(&own), "{own}");
}

#[test]
fn waiting_system_from_after_the_plugin() {
    alone(|| waiting_system_is_not_charged_for_others(true));
}

#[test]
fn waiting_system_from_before_the_plugin() {
    alone(|| waiting_system_is_not_charged_for_others(false));
}
