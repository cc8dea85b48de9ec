//! A program for AddressSanitizer: it does sound work, and then commits the fault that it is given.

use std::mem::MaybeUninit;

use larder_core::Arena;
use larder_core::arena::{BlockArena, LinearArena};

fn work<'a>(arena: impl Arena<'a>) {
    for len in 0..60u8 {
        let mut list = arena.vec();
        (0..len).for_each(|number| list.push(number));
        list.shrink_to_fit();
        let text = arena.alloc_fmt(format_args!("{list:?}"));
        let wide = arena.alloc_iter(list.iter().filter(|_| true).map(|&it| u64::from(it)));
        assert_eq!(*text, format!("{wide:?}"));
    }
}

fn main() {
    let mut arena = BlockArena::new().with_block_size(256);
    let mut memory = [MaybeUninit::uninit(); 50_001];
    for _ in 0..3 {
        work(&arena);
        arena.reset();
        let mut linear = LinearArena::new(&mut memory[1..]);
        let (front, back) = linear.ends();
        work(&front);
        work(&back);
    }
    memory.fill(MaybeUninit::new(0));
    println!("sound so far");

    let mut linear = LinearArena::new(&mut memory);
    let mark = arena.mark();
    let mut address = std::ptr::from_mut(arena.alloc([0u64; 4])).cast::<u64>();
    match std::env::args().nth(1).unwrap().as_str() {
        "reset" => arena.reset(),
        "restore" => arena.restore(mark).unwrap(),
        "free" => {
            let mut list = arena.vec();
            list.push(1);
            address = list.as_mut_ptr();
        }
        "back" => {
            address = linear.ends().1.alloc(1);
            linear.reset();
        }
        "overrun" => address = address.wrapping_add(4),
        _ => {}
    }
    // SAFETY: the memory is mapped, and the sanitizer stops the program at a fault.
    unsafe { address.read_volatile() };
}
