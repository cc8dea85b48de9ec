//! Every lock lets one thread in at a time, passes its work on, and leaves nobody asleep.

#[path = "../../../larder-core/src/lock.rs"]
mod core_lock;
#[path = "../../../larder-c/src/exclusive.rs"]
mod exclusive;

use std::model;

use lock_api::Mutex;

use crate::lock::{Lock, SystemLock};
use crate::watched::{Watched, race};
use core_lock::SpinLock;
use exclusive::Exclusive;

#[test]
fn the_system_lock_excludes_and_wakes_every_sleeper() {
    model(|| {
        let add = |lock: &Lock<Watched>| lock.lock().add_one();
        let lock = race(Lock::new(Watched::default()), &[add, add], add);
        assert_eq!(lock.try_lock().unwrap().get(), 3);
    });
}

#[test]
fn only_the_forking_thread_passes_through_the_system_lock() {
    model(|| {
        let add = |lock: &Lock<Watched>| lock.lock().add_one();
        // SAFETY: it is released, with no guard left.
        let fork = |lock: &Lock<Watched>| unsafe {
            lock.hold_for_fork();
            add(lock);
            add(lock);
            lock.release_after_fork();
            add(lock);
        };
        assert_eq!(
            race(Lock::new(Watched::default()), &[add], fork)
                .lock()
                .get(),
            4
        );
    });
}

#[test]
fn the_spin_lock_excludes() {
    model(|| {
        let add = |lock: &Mutex<SpinLock, Watched>| lock.lock().add_one();
        assert_eq!(race(Mutex::default(), &[add], add).lock().get(), 2);
    });
}

#[test]
fn only_the_forking_thread_passes_through_a_regions_lock() {
    model(|| {
        let add = |lock: &Mutex<SystemLock, Watched>| lock.lock().add_one();
        let fork = |lock: &Mutex<SystemLock, Watched>| {
            // SAFETY: it is released, with no guard left.
            unsafe {
                let raw: &Lock<()> = lock.raw().as_ref();
                raw.hold_for_fork();
                add(lock);
                add(lock);
                raw.release_after_fork();
            }
            add(lock);
        };
        assert_eq!(race(Mutex::default(), &[add], fork).lock().get(), 4);
    });
}

#[test]
fn an_object_of_c_refuses_its_own_callback_and_no_other_thread() {
    model(|| {
        let add = |object: &Exclusive<Watched>| {
            for _ in 0..2 {
                let nested = object.with(|count| Ok((count.add_one(), object.with(|_| Ok(())))));
                assert!(nested.unwrap().1.is_err());
            }
        };
        let object = race(Exclusive::new(Watched::default()), &[add], add);
        assert_eq!(object.with(|count| Ok(count.get())), Ok(4));
    });
}
