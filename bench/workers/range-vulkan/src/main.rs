//! The range suite's worker for Vulkan, with both subjects.

mod device;
#[path = "../../range/src/requests.rs"]
mod requests;
mod subjects;

use bench_kit::clock::time;
use bench_kit::memory::table;
use bench_kit::requests::Rng;
use bench_kit::worker::{Case, Figures, main_of_subjects};
use requests::Request;
use std::process::ExitCode;
use subjects::Subject;

#[inline(never)]
fn replace_all<S: Subject>(
    subject: &mut S,
    live: &mut [Option<S::Allocation>],
    steps: &[(u32, Request)],
) {
    for &(slot, request) in steps {
        let slot = &mut live[slot as usize];
        subject.give_back(slot.take().expect("every slot is in use"));
        *slot = Some(subject.take(request));
    }
}

/// One random free and one allocation.
fn churn<S: Subject>(count: u32, scale: usize) -> Figures {
    let rng = &mut Rng::with_seed(1);
    let first = &*table(count as usize, |_| Request::mixed(rng));
    let [warm_up, timed] =
        [30_000, 20_000].map(|len| &*table(len, |_| (rng.u32(..count), Request::mixed(rng))));
    let subject = &mut S::create(device::open());
    let mut live = Vec::from_iter(first.iter().map(|&request| Some(subject.take(request))));

    let mut replace = |steps| replace_all(subject, &mut live, steps);
    replace(warm_up);
    let ns = time(|| (0..scale).for_each(|_| replace(timed)));
    vec![
        ("ns", ns / (scale * timed.len()) as f64),
        (
            "device_mib",
            device::peak_bytes() as f64 / f64::from(1 << 20),
        ),
    ]
}

#[rustfmt::skip]
fn cases<S: Subject>() -> Vec<Case> {
    vec![
        Case { name: "vulkan-1k", run: |scale| churn::<S>(1000, scale) },
        Case { name: "vulkan-10k", run: |scale| churn::<S>(10_000, scale) },
    ]
}

fn main() -> ExitCode {
    main_of_subjects(&[
        ("larder", cases::<larder_vulkan::DeviceAllocator>()),
        ("gpu-allocator", cases::<gpu_allocator::vulkan::Allocator>()),
    ])
}
