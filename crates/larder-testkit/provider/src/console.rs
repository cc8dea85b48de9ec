//! A console, played by Linux. Its memory is one fixed block, or with `LARDER_TEST_PAGES` set, addresses
//! that fault until they are committed. Either way it is dirty, and its clock moves only when told to.

use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use larder::platform::{self, Memory, Pages, Provider};

pub const BYTES: usize = 256 << 20;

pub static START: AtomicUsize = AtomicUsize::new(0);
pub static COMMITTED: AtomicUsize = AtomicUsize::new(0);
pub static NOW_MS: AtomicU64 = AtomicU64::new(0);

pub fn has_pages() -> bool {
    // SAFETY: nothing changes the environment.
    !unsafe { libc::getenv(c"LARDER_TEST_PAGES".as_ptr()) }.is_null()
}

fn key() -> libc::pthread_key_t {
    static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();
    *KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: the destructor is given the ending thread's pointer.
        unsafe { libc::pthread_key_create(&mut key, Some(platform::end_thread)) };
        key
    })
}

struct Console;

larder::provider!(Console);

// SAFETY: the mapping is new, and the key is this provider's alone.
unsafe impl Provider for Console {
    fn memory() -> Memory {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the system chooses the place.
        let start = unsafe { libc::mmap(ptr::null_mut(), BYTES, libc::PROT_NONE, flags, -1, 0) };
        assert_ne!(start, libc::MAP_FAILED);
        let start = NonNull::new(start.cast()).unwrap();
        START.store(start.addr().get(), Relaxed);
        if has_pages() {
            return Memory::reserved::<Self>(start, BYTES);
        }
        // SAFETY: it is all of the new mapping.
        unsafe {
            assert!(Self::commit(start, BYTES));
            Memory::fixed(start.add(3), BYTES - 3)
        }
    }

    fn now_ms() -> u64 {
        NOW_MS.load(Relaxed)
    }

    fn thread_pointer() -> *mut () {
        // SAFETY: the key is never deleted.
        unsafe { libc::pthread_getspecific(key()) }.cast()
    }

    unsafe fn set_thread_pointer(pointer: *mut ()) {
        // SAFETY: the key is never deleted.
        unsafe { libc::pthread_setspecific(key(), pointer.cast()) };
    }
}

// SAFETY: a page is accessible from its commit to its decommit.
unsafe impl Pages for Console {
    unsafe fn commit(start: NonNull<u8>, size: usize) -> bool {
        COMMITTED.fetch_add(size, Relaxed);
        // SAFETY: the pages are the mapping's, and unused.
        unsafe {
            libc::mprotect(
                start.as_ptr().cast(),
                size,
                libc::PROT_READ | libc::PROT_WRITE,
            );
            start.write_bytes(0xdd, size);
        }
        true
    }

    unsafe fn decommit(start: NonNull<u8>, size: usize) {
        COMMITTED.fetch_sub(size, Relaxed);
        // SAFETY: the pages are the mapping's, and unused.
        unsafe { libc::mprotect(start.as_ptr().cast(), size, libc::PROT_NONE) };
    }
}
