//! Works out where a frame's time went.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use larder_capture::FrameTime;
use larder_heap::stopwatch::Times;
use larder_heap::{occupant, thread};
use larder_sys::sandbox::unless_confined;
use larder_sys::thread_info::{self, Events};
use larder_sys::{Native, Os};

use crate::usage;

/// A reading takes a few system calls. So frames that are shorter than this leave theirs to a later one.
const LEAST_US: u64 = 200;

/// What a page fault costs at best. A forked child keeps it.
static FAULT_NS: AtomicU64 = AtomicU64::new(0);

/// Running totals, as the thread that marks a frame finds them.
#[derive(Clone, Copy)]
struct Reading {
    time_us: u64,
    /// Its heap, and which of the threads that have had it this is.
    marker: (usize, u32),
    cpu_ns: u64,
    events: Events,
    own: Times,
    all_in_heap_ns: u64,
    tracker_bytes: usize,
}

pub(super) struct Clock(Option<Reading>);

impl Reading {
    fn take(time_us: u64) -> Option<Self> {
        let local = thread::current()?;
        let (cpu_ns, events) = unless_confined(|| (thread_info::cpu_ns(), thread_info::events()))?;
        local.lap();
        let in_heap = occupant::all().map(|heap| heap.times().in_heap);
        Some(Self {
            time_us,
            marker: (local.shared().number(), local.shared().arrivals()),
            cpu_ns: cpu_ns.unwrap_or(0),
            events,
            own: local.shared().times(),
            all_in_heap_ns: in_heap.fold(0, u64::wrapping_add),
            tracker_bytes: usage::tracker_bytes(),
        })
    }

    fn since(&self, earlier: &Self) -> FrameTime {
        // If another thread marked the last frame, this one has no thread of its own.
        let start = if self.marker == earlier.marker {
            earlier
        } else {
            self
        };
        let own = |figure: fn(&Self) -> u64| figure(self).saturating_sub(figure(start));
        let all = |figure: fn(&Self) -> u64| figure(self).saturating_sub(figure(earlier));
        let (heap_ns, tracker_ns) = (own(|it| it.own.in_heap), own(|it| it.own.in_tracker));
        let (faults, fault_ns) = (own(|it| it.events.faults), FAULT_NS.load(Relaxed));

        // The tracker's memory faults as it grows, on this thread or on the others.
        let trackers = all(|it| it.tracker_bytes as u64) / Native.page_size() as u64;
        let trackers_here = trackers.min(faults).min(2 * tracker_ns / fault_ns.max(1));
        let others =
            all(|it| it.events.process_faults).saturating_sub(faults + trackers - trackers_here);
        let (faults, cpu_ns) = (faults - trackers_here, own(|it| it.cpu_ns));
        // Many faults cost more each than a few. The kernel's time has its other work in it too.
        let least_ns = faults * fault_ns;
        let faults_ns = own(|it| it.events.kernel_ns).clamp(least_ns, least_ns + least_ns / 2);
        let others_ns = all(|it| it.all_in_heap_ns).saturating_sub(heap_ns) + others * fault_ns;

        let duration_us = all(|it| it.time_us);
        let us = |ns: u64| (ns.saturating_add(500) / 1000).min(duration_us);
        let mut time = FrameTime::default();
        time.is_measured = true;
        (time.cpu_us, time.tracker_us) = (us(cpu_ns), us(tracker_ns));
        (time.heap_us, time.heap_wait_us) = (us(heap_ns), us(own(|it| it.own.waiting_in_heap)));
        (time.page_faults, time.page_fault_us) = (faults, us(faults_ns.min(cpu_ns)));
        (time.sleeps, time.preemptions) =
            (own(|it| it.events.sleeps), own(|it| it.events.preemptions));
        time.major_faults = own(|it| it.events.major_faults);
        (time.other_page_faults, time.other_threads_us) = (others, others_ns / 1000);
        time
    }
}

impl Clock {
    pub(super) fn new() -> Self {
        if FAULT_NS.load(Relaxed) == 0 {
            let measured = unless_confined(thread_info::page_fault_ns).flatten();
            FAULT_NS.store(measured.unwrap_or(0), Relaxed);
        }
        Self(None)
    }

    /// For the frame that the calling thread has just ended. The first has no known start.
    pub(super) fn end_frame(&mut self, now_us: u64) -> FrameTime {
        let earlier = self.0;
        if earlier.is_none_or(|it| now_us >= it.time_us + LEAST_US) {
            self.0 = Reading::take(now_us);
        }
        (self.0.zip(earlier)).map_or_else(FrameTime::default, |(now, earlier)| now.since(&earlier))
    }
}
