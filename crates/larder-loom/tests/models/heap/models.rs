use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::thread::{self, JoinHandle};

use super::list::BlockList;
use super::registry::{Entry, Registry};
use super::remote::RemoteQueue;
use super::try_lock::TryLock;

/// The standard `Arc` is invisible to loom, so it adds no ordering that could hide a fault.
fn spawn_on<T: 'static, R: 'static>(shared: &Arc<T>, work: fn(&T) -> R) -> JoinHandle<R> {
    let shared = Arc::clone(shared);
    thread::spawn(move || work(&shared))
}

fn drain(remote: &RemoteQueue) -> Vec<usize> {
    remote.take_all().flat_map(BlockList::consume).collect()
}

fn take_one(remote: &RemoteQueue) -> Vec<usize> {
    remote.take_one().map_or_else(Vec::new, BlockList::consume)
}

fn assert_each_once(parts: &[Vec<usize>], count: usize) {
    let mut ids = parts.concat();
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(0..count));
}

#[test]
fn blocks_posted_by_two_threads_arrive_once() {
    loom::model(|| {
        let remote = Arc::new(RemoteQueue::new());
        let posters = [
            spawn_on(&remote, |remote| remote.post(BlockList::of(&[0, 1]))),
            spawn_on(&remote, |remote| remote.post(BlockList::of(&[2]))),
        ];
        let taker = spawn_on(&remote, drain);
        posters.into_iter().for_each(|post| post.join().unwrap());
        assert_each_once(&[taker.join().unwrap(), drain(&remote)], 3);
    });
}

#[test]
fn a_backlog_put_back_during_a_post_and_a_take_loses_nothing() {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(|| {
        let remote = Arc::new(RemoteQueue::new());
        remote.post(BlockList::of(&[0, 1]));
        remote.post(BlockList::of(&[2]));
        let owner = spawn_on(&remote, take_one);
        let poster = spawn_on(&remote, |remote| remote.post(BlockList::of(&[3])));
        let helper = spawn_on(&remote, drain);
        poster.join().unwrap();
        let (owned, helped) = (owner.join().unwrap(), helper.join().unwrap());
        assert_each_once(&[owned, helped, drain(&remote)], 4);
    });
}

#[test]
fn a_lock_admits_one_thread_and_passes_its_work_on() {
    loom::model(|| {
        let lock = Arc::new(TryLock::new(0));
        let add = |lock: &TryLock<usize>| lock.try_with(|count| *count += 1);
        let workers = [spawn_on(&lock, add), spawn_on(&lock, add)];
        let held = lock.try_hold();
        if held {
            assert_eq!(add(&lock), None);
            // SAFETY: this thread holds the lock.
            unsafe { lock.release() };
        }
        let admitted = workers.into_iter().filter_map(|work| work.join().unwrap());
        let admitted = admitted.count();
        assert!(held || admitted > 0);
        assert_eq!(lock.try_with(|count| *count), Some(admitted));
    });
}

struct Member(UnsafeCell<usize>);

// SAFETY: loom reports any access that is not ordered after the write.
unsafe impl Sync for Member {}

fn enrol(registry: &Registry<Member>, id: usize) {
    let member = Member(UnsafeCell::new(0));
    // SAFETY: nobody else has the member yet.
    member.0.with_mut(|slot| unsafe { *slot = id });
    let (older, value) = (None, member);
    // SAFETY: the entry is new, and is never freed.
    unsafe { registry.add(Box::leak(Box::new(Entry { older, value })).into()) };
}

fn ids(registry: &Registry<Member>) -> Vec<usize> {
    // SAFETY: a listed member is not written.
    let read = |member: &Member| member.0.with(|id| unsafe { *id });
    registry.iter().map(read).collect()
}

#[test]
fn a_registry_shows_whole_entries_and_loses_none() {
    loom::model(|| {
        let registry = Arc::new(Registry::new());
        let adders = [
            spawn_on(&registry, |registry| enrol(registry, 0)),
            spawn_on(&registry, |registry| enrol(registry, 1)),
        ];
        let reader = spawn_on(&registry, ids);
        adders.into_iter().for_each(|add| add.join().unwrap());
        let all = ids(&registry);
        assert!(all.ends_with(&reader.join().unwrap()));
        assert_each_once(&[all], 2);
    });
}
