//! Functions to hand out in place of those that a program looks up. Each is bound for good to the
//! first address that it stands in for.

use std::array;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};

use super::vulkan::Call;
use super::{Address, Function, Kind, Layer, Word};
use larder_sys::process::warn;

const KINDS: [Kind; 10] = [
    Kind::Present(Layer::Sdl),
    Kind::Present(Layer::Gl),
    Kind::Present(Layer::Vulkan),
    Kind::DestroySwapchain,
    Kind::DeviceMemory(Call::CreateDevice),
    Kind::DeviceMemory(Call::DestroyDevice),
    Kind::DeviceMemory(Call::AllocateMemory),
    Kind::DeviceMemory(Call::FreeMemory),
    Kind::Getter { name_at: 0 },
    Kind::Getter { name_at: 1 },
];
const PER_KIND: usize = 48;

static TARGETS: [[AtomicPtr<std::ffi::c_void>; PER_KIND]; KINDS.len()] =
    [const { [const { AtomicPtr::new(ptr::null_mut()) }; PER_KIND] }; KINDS.len()];

unsafe extern "C-unwind" fn stand_in<const KIND: usize, const SLOT: usize>(
    a: Word,
    b: Word,
    c: Word,
    d: Word,
) -> Word {
    // SAFETY: the program calls this as it would the target.
    unsafe { enter(a, b, c, d, KIND, SLOT) }
}

#[inline(never)]
unsafe extern "C-unwind" fn enter(
    a: Word,
    b: Word,
    c: Word,
    d: Word,
    kind: usize,
    slot: usize,
) -> Word {
    // SAFETY: the target was set, to a function of this kind, before the stand-in was handed out.
    unsafe { super::call(KINDS[kind], TARGETS[kind][slot].load(Relaxed), [a, b, c, d]) }
}

const fn row<const KIND: usize>() -> [Function; PER_KIND] {
    macro_rules! slots {
        ($($slot:literal)*) => { [$(stand_in::<KIND, $slot>,)*] };
    }
    slots!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23
        24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47)
}

static STAND_INS: [[Function; PER_KIND]; KINDS.len()] = [
    row::<0>(),
    row::<1>(),
    row::<2>(),
    row::<3>(),
    row::<4>(),
    row::<5>(),
    row::<6>(),
    row::<7>(),
    row::<8>(),
    row::<9>(),
];

/// The stand-in for `real`; or `real` itself, if it is one or none is left.
pub fn for_function(kind: Kind, real: Address) -> Address {
    let Some(row) = KINDS.iter().position(|&other| other == kind) else {
        return real;
    };
    let stand_ins: [Address; PER_KIND] = array::from_fn(|slot| STAND_INS[row][slot] as Address);
    if stand_ins.contains(&real) {
        return real;
    }
    for (target, stand_in) in TARGETS[row].iter().zip(stand_ins) {
        let claim = target.compare_exchange(ptr::null_mut(), real, Relaxed, Relaxed);
        if claim.is_ok() || claim == Err(real) {
            return stand_in;
        }
    }
    static WARNED: AtomicBool = AtomicBool::new(false);
    if larder::track::level() != larder::track::Level::Off && !WARNED.swap(true, Relaxed) {
        warn(format_args!(
            "the program has looked up more than {PER_KIND} versions of one graphics call, so frames or device memory may be missed"
        ));
    }
    real
}
