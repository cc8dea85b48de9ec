//! Scopes, and categories that jobs and futures carry.

use std::cell::RefCell;
use std::future::poll_fn;
use std::panic;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use larder::track::{self, Category, Level};

use crate::support::*;

fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

async fn yield_once() {
    let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
    poll_fn(|_| polls.next().unwrap()).await;
}

#[test]
fn scopes_nest_and_end_with_their_block_or_a_panic() {
    at_each(COUNTING_LEVELS, |_| {
        larder::scope!("Outer");
        let _before = Block::new(16);
        let _inside = {
            larder::scope!("Inner");
            Block::new(32)
        };
        let _after = Block::new(64);
        assert_eq!(live(Category::named("Outer")), (2, 80));
        assert_eq!(live(Category::named("Inner")), (1, 32));
        let unwind = || Category::named("Inner").run(|| panic::resume_unwind(Box::new(())));
        assert!(panic::catch_unwind(unwind).is_err());
        assert_eq!(Category::current().name(), "Outer");
    });
}

#[test]
fn a_scope_that_was_opened_before_tracking_began_counts() {
    at(Level::Off, || {
        larder::scope!("Early");
        set_level(Level::Categories);
        let _block = Block::new(64);
        assert_eq!(live(Category::named("Early")), (1, 64));
    });
}

#[test]
fn a_scope_is_one_threads_unless_a_job_carries_it() {
    at_each(COUNTING_LEVELS, |_| {
        let (ours, jobs) = (Category::named("Ours"), Category::named("Jobs"));
        assert_eq!(ours.run(|| on_a_thread(Category::current)), Category::NONE);
        let _block = on_a_thread(|| jobs.run(|| Block::new(128)));
        assert_eq!(live(jobs), (1, 128));
    });
}

#[test]
fn a_future_carries_its_category_to_each_thread_that_polls_it() {
    at_each(COUNTING_LEVELS, |_| {
        let category = Category::named("Loader");
        let mut task = Box::pin(category.carry(async {
            let first = Block::new(64);
            yield_once().await;
            (first, Block::new(128))
        }));
        let mut poll_elsewhere = || {
            on_a_thread(|| {
                larder::scope!("Executor");
                let result = poll(task.as_mut());
                assert_eq!(Category::current().name(), "Executor");
                result
            })
        };
        assert!(poll_elsewhere().is_pending());
        let result = poll_elsewhere();
        assert_eq!(live(category), (2, 192));
        drop(result);
        assert_holds_nothing(category);
    });
}

async fn hold_a_scope() -> Category {
    larder::scope!("Held");
    yield_once().await;
    Category::current()
}

#[test]
fn a_scope_held_across_an_await_stays_with_its_future() {
    at(Level::Categories, || {
        let mut task = Box::pin(Category::named("Task").carry(hold_a_scope()));
        assert!(poll(task.as_mut()).is_pending());
        assert_eq!(Category::current(), Category::NONE);
        assert_eq!(poll(task.as_mut()), Poll::Ready(Category::named("Held")));
        assert_eq!(Category::current(), Category::NONE);
    });
}

#[test]
fn cancelling_a_future_that_holds_a_scope_leaves_the_threads_category() {
    at(Level::Categories, || {
        larder::scope!("Executor");
        let mut task = Box::pin(Category::named("Task").carry(hold_a_scope()));
        assert!(poll(task.as_mut()).is_pending());
        drop(task);
        assert_eq!(Category::current().name(), "Executor");
    });
}

#[test]
fn a_threads_figures_outlast_it_and_its_scopes_do_not() {
    at_each(COUNTING_LEVELS, |_| {
        thread_local!(static KEPT: RefCell<Option<Block>> = const { RefCell::new(None) });
        track::set_fault_handler(Some(|_| ()));
        let category = Category::named("Worker");
        let work = || {
            assert_eq!(Category::current(), Category::NONE);
            KEPT.set(Some(Block::of(category, 32)));
            let block = Block::of(category, 64);
            std::mem::forget((category.enter(), track::forbid_allocation()));
            block
        };
        let blocks = Vec::from_iter((0..100).map(|_| on_a_thread(work)));
        assert_eq!(live(category), (100, 6400));
        assert_eq!(category.stats().allocations, 200);
        assert_eq!(track::totals().faults, 0);
        drop(blocks);
        assert_holds_nothing(category);
    });
}
