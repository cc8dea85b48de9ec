//! Budgets and their handler.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use larder::track::{self, Category, Level, OverBudget};

use crate::support::*;

static CALLS: AtomicUsize = AtomicUsize::new(0);
static LAST: Mutex<Option<OverBudget>> = Mutex::new(None);

fn note(event: &OverBudget) {
    CALLS.fetch_add(1, Relaxed);
    *LAST.lock().unwrap() = Some(*event);
}

fn with_budget(bytes: usize, handler: fn(&OverBudget)) -> Category {
    let category = Category::named("Textures");
    category.set_budget(Some(bytes));
    track::set_budget_handler(Some(handler));
    category
}

#[test]
fn each_crossing_is_reported_once_and_soon() {
    at_each(COUNTING_LEVELS, |_| {
        let category = with_budget(MIB, note);
        assert_eq!(category.budget(), Some(MIB));
        for crossing in 1..=3 {
            let _within = [(); 1024].map(|()| Block::of(category, KIB));
            track::frame();
            assert_eq!(CALLS.load(Relaxed), crossing - 1);
            let _beyond = [(); 200].map(|()| Block::of(category, KIB));
            assert_eq!(CALLS.load(Relaxed), crossing);
            let event = LAST.lock().unwrap().unwrap();
            assert_eq!((event.category, event.budget), (category, MIB as u64));
            assert!((MIB + 1..=MIB + MIB / 64 + KIB).contains(&(event.live_bytes as usize)));
        }
        category.set_budget(None);
        let _unlimited = Block::of(category, 2 * MIB);
        assert_eq!((CALLS.load(Relaxed), category.budget()), (3, None));
    });
}

#[test]
fn the_least_crossing_by_several_threads_is_seen_at_the_frame_mark() {
    at_each(COUNTING_LEVELS, |_| {
        let category = with_budget(MIB, note);
        let _blocks = [MIB / 2, MIB / 2, 16].map(|size| on_a_thread(|| Block::of(category, size)));
        track::frame();
        assert_eq!(LAST.lock().unwrap().unwrap().live_bytes, MIB as u64 + 16);
        assert_eq!(CALLS.load(Relaxed), 1);
    });
}

#[test]
fn a_handler_may_allocate_panic_and_set_errno() {
    at_each(COUNTING_LEVELS, |_| {
        let category = with_budget(KIB, |event| {
            note(event);
            std::fs::metadata("").unwrap_err();
            std::panic::resume_unwind(Box::new(event.to_string()));
        });
        let before = std::fs::read("/").unwrap_err().raw_os_error();
        let block = Block::of(category, MIB);
        assert_eq!(io::Error::last_os_error().raw_os_error(), before);
        assert_eq!(CALLS.load(Relaxed), 1);
        drop(block);
    });
}

#[test]
fn a_handler_that_crosses_the_budget_again_is_not_called_inside_itself() {
    at_each(COUNTING_LEVELS, |_| {
        let category = with_budget(KIB, |event| {
            note(event);
            event.category.set_budget(Some(event.live_bytes as usize));
            drop(Block::of(event.category, 64 * KIB));
        });
        let _first = Block::of(category, MIB);
        assert_eq!(CALLS.load(Relaxed), 1);
        let _second = Block::of(category, MIB);
        assert_eq!(CALLS.load(Relaxed), 2);
    });
}

#[test]
fn without_a_handler_a_crossing_is_printed() {
    if is_rerun() {
        set_level(Level::Categories);
        Category::named("Textures").set_budget(Some(1000));
        return drop(Block::of(Category::named("Textures"), 4096));
    }
    let expected = "larder: \"Textures\" holds 4096 bytes, over its budget of 1000\n";
    assert_eq!(rerun(&[]), expected);
}

#[test]
fn a_frame_counts_the_budgets_that_were_broken_in_it() {
    at_each(COUNTING_LEVELS, |_| {
        let (textures, audio) = (with_budget(MIB, note), Category::named("Audio"));
        audio.set_budget(Some(MIB));
        let end_frame = || {
            track::frame();
            track::last_frame().unwrap().broken_budgets
        };
        assert_eq!(end_frame(), 0);
        let _kept = Block::of(textures, 2 * MIB);
        drop(Block::of(audio, 2 * MIB));
        assert_eq!([end_frame(), end_frame()], [2, 1]);
        textures.set_budget(None);
        assert_eq!([end_frame(), end_frame()], [1, 0]);
    });
}
