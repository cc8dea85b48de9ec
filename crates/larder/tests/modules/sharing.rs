//! What a guest does shows in the host, and the other way round.

use std::alloc::Layout;
use std::ffi::{CString, c_char};

use larder::track::{self, Category, Level};
use larder::{HeapErrorKind, module};
use larder_testkit::{Rng, isolated};

use crate::HEAP;
use crate::library::Library;

#[test]
fn blocks_cross_both_ways_at_every_level() {
    isolated(|| {
        let (guest, mut rng) = (Library::guest(), Rng::new(8));
        assert_eq!(module::check(), Ok(()));
        for level in [Level::Off, Level::Categories, Level::Sampled, Level::Full] {
            track::set_level(level).unwrap();
            let mut blocks = vec![(Box::<[u8]>::default(), Vec::new()); 16];
            for step in 0..1500 {
                let (block, shadow) = &mut blocks[rng.below(16)];
                let most = 1 << rng.below(19);
                let len = rng.below(most);
                if rng.below(3) == 0 {
                    *shadow = vec![step as u8; len];
                    *block = shadow.as_slice().into();
                } else {
                    *block = guest.resize(std::mem::take(block), len);
                    shadow.resize(len, 7);
                }
                assert!(**block == **shadow && (len == 0 || HEAP.contains(block.as_ptr())));
            }
        }
        let usage = Category::named("Guest").stats();
        assert!(usage.allocations > 0 && usage.live_blocks == 0, "{usage:?}");
        assert_eq!(track::totals().faults, 0);
        HEAP.check().unwrap();
    });
}

#[test]
fn a_guests_first_call_may_be_to_resize_a_block_of_the_hosts() {
    isolated(|| assert_eq!(*Library::guest().resize([1, 2].into(), 3), [1, 2, 7]));
}

#[test]
fn a_guest_steers_the_hosts_heap() {
    isolated(|| {
        Library::guest().action(c"guest_uses_heap")();
        let error = HEAP.try_alloc(Layout::array::<u8>(1 << 30).unwrap());
        assert_eq!(error.unwrap_err().kind(), HeapErrorKind::LimitReached);
        assert_eq!(HEAP.stats().failures, 2);
    });
}

#[test]
fn a_guest_steers_the_hosts_tracker() {
    isolated(|| {
        larder::scope!("Host");
        Library::guest().action(c"guest_uses_tracker")();
        assert_eq!((track::level(), track::totals().frames), (Level::Full, 1));
        assert_eq!(Category::named("Guest's own").stats().frees, 1);
        assert_eq!(Category::current().name(), "Host");
        assert!(track::pools().is_empty());
    });
}

#[test]
fn a_guests_measurement_lies_in_the_hosts() {
    isolated(|| {
        let guest = Library::guest();
        let measured = larder::measure(|| guest.action(c"guest_measures")());
        assert_eq!((measured.allocations, measured.peak_bytes), (1, 100));
    });
}

#[test]
fn a_guest_records_the_hosts_capture() {
    // The guest compares totals, which the harness's own thread must not change.
    larder_testkit::isolated_each(1, |_| {
        track::set_level(Level::Full).unwrap();
        larder::scope!("Only the host knows");
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("guest.larder");
        let text = CString::new(path.to_str().unwrap()).unwrap();
        // SAFETY: that is the export's type and contract.
        unsafe {
            Library::guest().function::<unsafe extern "C" fn(*const c_char)>(c"guest_records")(
                text.as_ptr(),
            );
        }
        let capture = larder_capture::Capture::open(path).unwrap();
        assert_eq!(capture.marks()[0].name, "made by the guest");
        assert!((capture.categories().iter()).any(|it| it.name == "Only the host knows"));
    });
}
