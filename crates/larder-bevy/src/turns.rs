//! Lets a measured app run alone among the apps that have the plugin.
//!
//! Apps share one pool, and a thread that waits there runs anybody's tasks. Nothing shows whose a
//! bare task is, so it would count in the waiting thread's measurement.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use larder::track;

/// Apps may wait for each other in mid-frame, which a plain read-write lock would turn into a hang.
pub(crate) static TURNS: Turns = Turns::new(Duration::from_secs(20));

pub(crate) struct Turns {
    queue: Mutex<Queue>,
    moved: Condvar,
    patience: Duration,
}

struct Queue {
    arrived: u64,
    started: u64,
    running: usize,
    /// Whether the last to start was measured.
    is_measured: bool,
    has_given_up: bool,
}

impl Turns {
    const fn new(patience: Duration) -> Self {
        Self {
            queue: Mutex::new(Queue {
                arrived: 0,
                started: 0,
                running: 0,
                is_measured: false,
                has_given_up: false,
            }),
            moved: Condvar::new(),
            patience,
        }
    }

    /// Apps start in the order in which they ask, and those that are not measured run together.
    #[inline(never)]
    pub(crate) fn take(&'static self, is_measured: bool) -> Turn {
        let mut queue = self.lock();
        let place = queue.arrived;
        queue.arrived += 1;
        let must_wait = |it: &mut Queue| {
            let clashes = it.running > 0 && (is_measured || it.is_measured);
            !it.has_given_up && (it.started != place || clashes)
        };
        if must_wait(&mut queue) {
            queue = track::uncounted(|| {
                let waited = (self.moved).wait_timeout_while(queue, self.patience, must_wait);
                let (mut queue, wait) = waited.unwrap_or_else(PoisonError::into_inner);
                if wait.timed_out() {
                    queue.has_given_up = true;
                    eprintln!(
                        "larder: an app has waited {:?} for another's frame to end. Measured apps \
                         no longer run alone, so they may count the tasks of others",
                        self.patience
                    );
                }
                queue
            });
        }
        queue.started += 1;
        queue.running += 1;
        queue.is_measured = is_measured;
        self.wake_others(&queue);
        Turn(self)
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wake_others(&self, queue: &Queue) {
        if queue.started != queue.arrived {
            track::uncounted(|| self.moved.notify_all());
        }
    }
}

pub(crate) struct Turn(&'static Turns);

impl Drop for Turn {
    #[inline(never)]
    fn drop(&mut self) {
        let mut queue = self.0.lock();
        queue.running -= 1;
        self.0.wake_others(&queue);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_measured_app_waits_for_others_and_never_for_good() {
        static TURNS: Turns = Turns::new(Duration::from_millis(1));
        drop(TURNS.take(true));
        let _together = [TURNS.take(false), TURNS.take(false)];
        assert!(!TURNS.lock().has_given_up);
        let _late = TURNS.take(true);
        assert!(TURNS.lock().has_given_up);
    }
}
