use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::thread::{self, JoinHandle};

use super::chain::Chain;
use super::claim::Claim;
use super::inbox::Inbox;
use super::roster::{Entry, Roster};

/// The standard `Arc` is invisible to loom, so it adds no ordering that could hide a fault.
fn spawn_on<T: 'static, R: 'static>(shared: &Arc<T>, work: fn(&T) -> R) -> JoinHandle<R> {
    let shared = Arc::clone(shared);
    thread::spawn(move || work(&shared))
}

fn drain(inbox: &Inbox) -> Vec<usize> {
    inbox.take_all().flat_map(Chain::consume).collect()
}

fn take_one(inbox: &Inbox) -> Vec<usize> {
    inbox.take_one().map_or_else(Vec::new, Chain::consume)
}

fn assert_each_once(parts: &[Vec<usize>], count: usize) {
    let mut ids = parts.concat();
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(0..count));
}

#[test]
fn blocks_posted_by_two_threads_arrive_once() {
    loom::model(|| {
        let inbox = Arc::new(Inbox::new());
        let posters = [
            spawn_on(&inbox, |inbox| inbox.post(Chain::of(&[0, 1]))),
            spawn_on(&inbox, |inbox| inbox.post(Chain::of(&[2]))),
        ];
        let taker = spawn_on(&inbox, drain);
        posters.into_iter().for_each(|post| post.join().unwrap());
        assert_each_once(&[taker.join().unwrap(), drain(&inbox)], 3);
    });
}

#[test]
fn a_backlog_put_back_during_a_post_and_a_take_loses_nothing() {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(|| {
        let inbox = Arc::new(Inbox::new());
        inbox.post(Chain::of(&[0, 1]));
        inbox.post(Chain::of(&[2]));
        let owner = spawn_on(&inbox, take_one);
        let poster = spawn_on(&inbox, |inbox| inbox.post(Chain::of(&[3])));
        let helper = spawn_on(&inbox, drain);
        poster.join().unwrap();
        let (owned, helped) = (owner.join().unwrap(), helper.join().unwrap());
        assert_each_once(&[owned, helped, drain(&inbox)], 4);
    });
}

#[test]
fn a_claim_admits_one_thread_and_passes_its_work_on() {
    loom::model(|| {
        let claim = Arc::new(Claim::new(0));
        let add = |claim: &Claim<usize>| claim.try_with(|count| *count += 1);
        let workers = [spawn_on(&claim, add), spawn_on(&claim, add)];
        let held = claim.try_hold();
        if held {
            assert_eq!(add(&claim), None);
            // SAFETY: this thread holds the claim.
            unsafe { claim.let_go() };
        }
        let admitted = workers.into_iter().filter_map(|work| work.join().unwrap());
        let admitted = admitted.count();
        assert!(held || admitted > 0);
        assert_eq!(claim.try_with(|count| *count), Some(admitted));
    });
}

struct Member(UnsafeCell<usize>);

// SAFETY: loom reports any access that is not ordered after the write.
unsafe impl Sync for Member {}

fn enrol(roster: &Roster<Member>, id: usize) {
    let member = Member(UnsafeCell::new(0));
    // SAFETY: nobody else has the member yet.
    member.0.with_mut(|slot| unsafe { *slot = id });
    roster.add(Box::leak(Box::new(Entry::new(member))));
}

fn ids(roster: &Roster<Member>) -> Vec<usize> {
    // SAFETY: a listed member is not written.
    let read = |member: &Member| member.0.with(|id| unsafe { *id });
    roster.iter().map(read).collect()
}

#[test]
fn a_roster_shows_whole_entries_and_loses_none() {
    loom::model(|| {
        let roster = Arc::new(Roster::new());
        let adders = [
            spawn_on(&roster, |roster| enrol(roster, 0)),
            spawn_on(&roster, |roster| enrol(roster, 1)),
        ];
        let reader = spawn_on(&roster, ids);
        adders.into_iter().for_each(|add| add.join().unwrap());
        let all = ids(&roster);
        assert!(all.ends_with(&reader.join().unwrap()));
        assert_each_once(&[all], 2);
    });
}
