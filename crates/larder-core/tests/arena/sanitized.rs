//! A program for AddressSanitizer: it does sound work, and then commits the fault that it is given.

use std::alloc::Layout;
use std::mem::MaybeUninit;

use larder_core::Arena;
use larder_core::arena::{BlockArena, LinearArena};
use larder_core::pool::Pool;
use larder_core::region::Region;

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

/// Fills a region until it is tight, which takes it through its pools, lists and index.
fn churn(region: &mut Region<'_>) {
    let mut blocks = Vec::new();
    for step in 0..3000usize {
        let layout = |size| Layout::from_size_align(size, 8 << (step % 4)).unwrap();
        let size = 1 + step * step % 3001 / (1 + step % 3 * 20);
        // SAFETY: each block is live, and long enough.
        unsafe {
            if let Ok(block) = region.try_alloc(layout(size)) {
                block.write_bytes(1, size);
                blocks.push(block);
            }
            if step % 3 == 2 {
                let block = blocks.swap_remove(step * 7 % blocks.len());
                let block = region.try_realloc(block, layout(size * 2)).unwrap_or(block);
                assert_eq!(block.read(), 1);
                region.free(block);
            }
        }
    }
    region.check().unwrap();
    // SAFETY: they are live.
    blocks.into_iter().for_each(|block| unsafe { region.free(block) });
    assert_eq!(region.used_blocks().count(), 0);
}

fn main() {
    let mut large = vec![MaybeUninit::uninit(); 300_000];
    let mut region = Region::new(&mut large).unwrap().with_poisoning();
    churn(&mut region);
    region.shutdown().unwrap();
    large.fill(MaybeUninit::new(0));
    let mut region = Region::new(&mut large).unwrap().with_poisoning();
    let pool = Pool::with_capacity(Layout::new::<u64>(), 4).unwrap();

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
        // SAFETY: the block is live.
        "region" => unsafe {
            let block = region.try_alloc(Layout::new::<[u64; 99]>()).unwrap();
            address = block.cast().as_ptr();
            region.free(block);
        },
        // SAFETY: likewise.
        "pool" => unsafe {
            let block = pool.try_alloc().unwrap();
            address = block.cast().as_ptr();
            pool.try_free(block).unwrap();
        },
        "overrun" => address = address.wrapping_add(4),
        _ => {}
    }
    // SAFETY: the memory is mapped, and the sanitizer stops the program at a fault.
    unsafe { address.read_volatile() };
}
