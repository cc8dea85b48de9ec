//! The layer that gives the spans of `tracing` categories.

use std::future::poll_fn;
use std::hint::black_box;
use std::pin::pin;
use std::sync::Barrier;
use std::task::{Context, Poll, Waker};
use std::thread;

use larder::tracing::CategoryLayer;
use larder::track::{self, Category, Level};
use tracing::{Instrument, debug_span, info_span};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

use crate::support::{at, at_each, on_a_thread};

/// The layer sees spans from `info` up. Another one keeps the rest alive.
fn install_layer() {
    let layer = CategoryLayer::new().with_name_field("name");
    let subscriber = tracing_subscriber::registry()
        .with(layer.with_filter(LevelFilter::INFO))
        .with(LevelFilter::TRACE);
    tracing::subscriber::set_global_default(subscriber).unwrap();
}

fn traced(test: impl FnOnce()) {
    at(Level::Categories, || {
        install_layer();
        test();
    });
}

fn current() -> &'static str {
    Category::current().name()
}

fn allocate(count: usize) {
    (0..count).for_each(|_| drop(black_box(Box::new(0u64))));
}

fn allocations(name: &str) -> u64 {
    Category::named(name).own_stats().allocations
}

#[test]
fn spans_nest_in_spans_and_in_scopes() {
    traced(|| {
        larder::scope!("Game");
        info_span!("physics").in_scope(|| {
            assert_eq!(
                info_span!("contacts").in_scope(current),
                "Game/physics/contacts"
            );
            let whole = info_span!("upload", larder.category = "Render/Textures");
            assert_eq!(whole.in_scope(current), "Render/Textures");
            let named = info_span!("job", other = 1, name = %"cull");
            assert_eq!(named.in_scope(current), "Game/physics/cull");
            let unset = info_span!("job", name = tracing::field::Empty);
            assert_eq!(unset.in_scope(current), "Game/physics/job");
            assert_eq!(current(), "Game/physics");
        });
        assert_eq!(current(), "Game");
    });
}

#[test]
fn an_explicit_parent_counts_and_a_filtered_one_is_passed_over() {
    traced(|| {
        let load = info_span!("load");
        let hidden = debug_span!(parent: &load, "hidden");
        assert!(!hidden.is_disabled());
        on_a_thread(|| {
            let _other = info_span!("other").entered();
            assert_eq!(
                info_span!(parent: &load, "read").in_scope(current),
                "load/read"
            );
            assert_eq!(
                info_span!(parent: &hidden, "parse").in_scope(current),
                "load/parse"
            );
            assert_eq!(info_span!(parent: None, "root").in_scope(current), "root");
            let _hidden = debug_span!("hidden").entered();
            assert_eq!(current(), "other");
            assert_eq!(info_span!("inner").in_scope(current), "other/inner");
        });
    });
}

#[test]
fn spans_may_be_entered_again_and_left_in_any_order() {
    traced(|| {
        let spans = [info_span!("a"), info_span!("b"), info_span!("c")];
        larder::scope!("Outer");
        for order in [
            [0, 1, 2],
            [0, 2, 1],
            [1, 0, 2],
            [1, 2, 0],
            [2, 0, 1],
            [2, 1, 0],
        ] {
            let mut guards = spans.each_ref().map(|it| Some(it.enter()));
            for index in order {
                guards[index] = None;
                let innermost = guards.iter().rposition(Option::is_some);
                assert_eq!(
                    current(),
                    innermost.map_or("Outer", |it| ["a", "b", "c"][it])
                );
            }
        }
        let [a, b, _] = &spans;
        let seen = a.in_scope(|| {
            [
                b.in_scope(|| a.in_scope(current)),
                b.in_scope(current),
                current(),
            ]
        });
        assert_eq!((seen, current()), (["a", "b", "a"], "Outer"));
    });
}

#[test]
fn a_task_is_counted_on_every_thread_that_polls_it_and_only_then() {
    traced(|| {
        let step = poll_fn(|_| {
            allocate(10);
            Poll::<()>::Pending
        });
        let mut task = pin!(step.instrument(info_span!("task")));
        for _ in 0..4 {
            on_a_thread(|| {
                let _executor = info_span!("executor").entered();
                let poll = task.as_mut().poll(&mut Context::from_waker(Waker::noop()));
                assert!(poll.is_pending());
                allocate(3);
            });
        }
        assert_eq!((allocations("task"), allocations("executor")), (40, 12));
    });
}

#[test]
fn one_span_may_be_entered_by_several_threads_at_once() {
    traced(|| {
        let (span, inside) = (&info_span!("shared"), &Barrier::new(3));
        thread::scope(|threads| {
            for name in ["A", "B", "C"] {
                threads.spawn(move || {
                    let _scope = Category::named(name).enter();
                    span.in_scope(|| {
                        inside.wait();
                        allocate(100);
                    });
                    assert_eq!(current(), name);
                });
            }
        });
        assert_eq!(allocations("shared"), 300);
    });
}

#[test]
fn recursion_makes_no_further_names() {
    fn visit(depth: usize) {
        let _node = info_span!("node").entered();
        assert_eq!(current(), "subnode/node");
        let _child = info_span!("child").entered();
        assert_eq!(current(), "subnode/node/child");
        if depth > 0 {
            visit(depth - 1);
        }
    }
    traced(|| {
        let before = track::categories().len();
        info_span!("subnode").in_scope(|| visit(100));
        assert_eq!(track::categories().len() - before, 3);
    });
}

#[test]
fn names_past_the_limit_count_under_their_parent() {
    traced(|| {
        let before = track::categories().len();
        let requests = info_span!("requests");
        let long = "é".repeat(200);
        assert_eq!(
            info_span!(parent: &requests, "job", name = long).in_scope(current),
            "requests"
        );
        let name = |id| {
            info_span!(parent: &requests, "job", name = %format_args!("{id}/body"))
                .in_scope(current)
        };
        assert_eq!(
            (0..3000).map(name).filter(|&it| it != "requests").count(),
            2047
        );
        assert_eq!(name(7), "requests/7/body");
        assert_eq!(info_span!("last").in_scope(current), "last");
        assert_eq!(info_span!("late").in_scope(current), "(overflow)");
        assert_eq!(track::categories().len() - before, 4096);
    });
}

#[test]
fn the_layer_allocates_in_no_figure() {
    at_each([Level::Categories], |_| {
        install_layer();
        let frame = |job: usize| {
            let _frame = info_span!("frame").entered();
            info_span!("job", name = job).in_scope(|| info_span!("step").in_scope(|| ()));
        };
        // The subscriber allocates for a thread's first spans. New names cost nobody anything.
        frame(0);
        larder::assert_no_alloc(|| (0..1000).for_each(|it| frame(it % 100)));
        let own = track::totals().tracker_bytes;
        (0..5000).for_each(|it| frame(it % 100));
        assert_eq!(track::totals().tracker_bytes, own);
    });
}
