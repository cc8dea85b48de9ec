//! The pool with handles.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use larder_core::pool::{HandlePool, PoolHandle, SetupError};
use larder_core::{BlockState, HandleError, Watch};
use larder_testkit::Rng;

#[test]
fn random_calls_agree_with_a_map_and_each_value_is_dropped_once() {
    let (mut rng, alive) = (Rng::for_test(22), Rc::new(()));
    for capacity in [1, 2, 40] {
        let mut pool = HandlePool::with_capacity(capacity).unwrap();
        let (mut truth, mut handles) = (HashMap::new(), Vec::new());
        let (mut peak, mut failures) = (0, 0);
        for step in 0..1500usize {
            let recent = &handles[handles.len().saturating_sub(2 * capacity)..];
            let handle = (!recent.is_empty()).then(|| rng.pick(recent));
            match (rng.below(64), handle) {
                (0, _) => {
                    pool.retain(|_, value: &mut (usize, _)| value.0.is_multiple_of(3));
                    truth.retain(|_, value: &mut usize| value.is_multiple_of(3));
                }
                (1, _) => {
                    pool.iter_mut().for_each(|(_, value)| value.0 += 1);
                    truth.values_mut().for_each(|value| *value += 1);
                }
                (2..28, Some(handle)) => {
                    let expected = truth.remove(&handle).ok_or(HandleError::Stale);
                    assert_eq!(pool.get(handle).map(|it| it.0), expected);
                    assert_eq!(pool.get_mut(handle).map(|it| it.0), expected);
                    assert_eq!(pool.free(handle).map(|it| it.0), expected);
                }
                _ => match pool.try_alloc((step, alive.clone())) {
                    Ok(handle) => {
                        assert!(truth.insert(handle, step).is_none() && truth.len() <= capacity);
                        handles.push(handle);
                    }
                    Err(full) => {
                        assert_eq!((full.into_value().0, truth.len()), (step, capacity));
                        failures += 1;
                    }
                },
            }
            pool.check().unwrap();
            assert!(pool.iter().all(|(handle, value)| truth[&handle] == value.0));
            assert_eq!(
                [pool.live(), Rc::strong_count(&alive) - 1],
                [truth.len(); 2]
            );
            peak = peak.max(truth.len() as u64);
        }
        let (stats, slot) = (pool.stats(), pool.stats().capacity / capacity as u64);
        assert_eq!((stats.peak, stats.failures), (peak * slot, failures));
        let used = pool.blocks().filter(|it| it.1 == BlockState::Used);
        assert_eq!(used.count() as u64 * slot, stats.used);
        assert_eq!(pool.blocks().last().unwrap().0.end, stats.capacity);
    }
    assert_eq!(Rc::strong_count(&alive), 1);
}

#[test]
fn another_pools_handle_and_the_default_are_refused() {
    let [mut ours, mut other] = [(); 2].map(|()| HandlePool::with_capacity(1).unwrap());
    let (handle, foreign) = (ours.try_alloc(1).unwrap(), other.try_alloc(2).unwrap());
    assert_ne!(handle, foreign);
    assert_eq!(ours.free(foreign), Err(HandleError::Foreign));
    assert_eq!(ours.free(PoolHandle::default()), Err(HandleError::Unset));
    assert_eq!(ours.get(handle), Ok(&1));
}

#[test]
fn an_impossible_capacity_is_refused() {
    let error = |count| HandlePool::<[u8; 1 << 24]>::with_capacity(count).unwrap_err();
    assert_eq!(error(0), SetupError::EmptyPool);
    let limited = larder_core::arena::BlockArena::new().with_limit(100);
    let refused = HandlePool::<u64, _>::with_capacity_in(100, &limited);
    assert!(matches!(refused, Err(SetupError::OutOfMemory { .. })));
    #[cfg(target_pointer_width = "64")]
    assert_eq!(error(1 << 32), SetupError::TooManyValues);
}

#[test]
fn a_destructor_that_panics_leaves_the_pool_whole() {
    struct Brittle(bool);
    impl Drop for Brittle {
        fn drop(&mut self) {
            assert!(!self.0, "as planned");
        }
    }

    let mut pool = HandlePool::with_capacity(3).unwrap();
    let handles = [false, true, false].map(|it| pool.try_alloc(Brittle(it)).unwrap());
    assert!(catch_unwind(AssertUnwindSafe(|| pool.clear())).is_err());
    pool.check().unwrap();
    assert_eq!(handles.map(|it| pool.get(it).is_ok()), [false, false, true]);
}
