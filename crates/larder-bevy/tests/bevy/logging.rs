//! The game's own subscriber, as `LogPlugin` sets one, gets all that it would without the plugin.

use std::sync::Mutex;

use bevy_app::{App, Update};
use bevy_ecs::prelude::*;
use larder::track;
use larder_bevy::{LarderPlugin, category_of};
use tracing::span::{Attributes, Id};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::support::{Unit, allocate, alone, assert_each_frame, nested, plain_app};

static LOG: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn note(what: &str, name: &str) {
    track::uncounted(|| LOG.lock().unwrap().push(format!("{what} {name}")));
}

fn count(line: &str) -> usize {
    LOG.lock().unwrap().iter().filter(|it| *it == line).count()
}

struct Logger;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Logger {
    fn on_new_span(&self, span: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
        note("new", span.metadata().name());
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        note("enter", context.metadata(id).unwrap().name());
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        note("close", context.metadata(&id).unwrap().name());
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        note(
            "event in",
            context.event_span(event).map_or("nothing", |it| it.name()),
        );
    }
}

fn logger() -> impl Subscriber {
    let level = tracing::level_filters::LevelFilter::DEBUG;
    tracing_subscriber::registry().with(level).with(Logger)
}

fn log_plugin(_: &mut App) {
    tracing::subscriber::set_global_default(logger()).unwrap();
    tracing::debug!("started");
    tracing::trace!("filtered out");
}

fn talk(units: Query<&Unit>) {
    let _span = tracing::info_span!("talk").entered();
    tracing::info!("hello");
    units.par_iter().for_each(|_| allocate(1));
}

fn play(app: &mut App) {
    let truth = [(nested(category_of(talk), "par_iter"), 300)];
    assert_each_frame(app.add_systems(Update, talk), &truth);
    for line in ["new talk", "enter talk", "event in talk", "close talk"] {
        assert_eq!(count(line), 25, "{line}");
    }
}

fn play_untraced(app: &mut App) {
    assert_eq!(count("event in nothing"), 1);
    play(app);
    for line in ["new schedule", "new check_conditions", "enter par_for_each"] {
        assert_eq!(count(line), 0, "{line}");
    }
}

#[test]
fn a_logger_from_before_the_plugin() {
    alone(|| play_untraced(plain_app().add_plugins((log_plugin, LarderPlugin::default()))));
}

#[test]
fn a_logger_from_after_the_plugin() {
    alone(|| play_untraced(plain_app().add_plugins((LarderPlugin::default(), log_plugin))));
}

#[test]
fn a_logger_that_is_only_the_threads_default() {
    let test = || play(plain_app().add_plugins(LarderPlugin::default()));
    alone(|| tracing::subscriber::with_default(logger(), test));
}

#[test]
fn a_logger_that_becomes_global_long_after_it_was_made() {
    alone(|| {
        let mut app = plain_app();
        app.add_plugins(LarderPlugin::default());
        let logger = tracing::Dispatch::new(logger());
        tracing::info!("too early");
        tracing::dispatcher::set_global_default(logger).unwrap();
        play(&mut app);
    });
}

#[test]
fn a_profiler_gets_bevys_spans_when_bevy_is_traced() {
    alone(|| {
        let mut app = plain_app();
        app.add_plugins((LarderPlugin::default(), log_plugin));
        // As Bevy's feature `trace` does for each plugin.
        tracing::info_span!(target: "bevy_app::app", "plugin build");
        play(&mut app);
        for line in [
            "enter system",
            "enter par_for_each",
            "new schedule",
            "close schedule",
        ] {
            assert!(count(line) >= 25, "{line}");
        }
    });
}
