//! Implements `Module` of `module.hpp` with ordinary boxes and vectors.

use std::ptr;

use larder::Arena;

larder::plugin!();

type Cell = u128;
const _: () = assert!(align_of::<Cell>() == 16);

#[repr(C)]
struct Module {
    build: u32,
    make: extern "C" fn(usize, u8) -> *mut Cell,
    make_own: extern "C" fn(usize, u8) -> *mut Cell,
    make_common: extern "C" fn(usize, u8) -> *mut Cell,
    resize: unsafe extern "C" fn(*mut Cell, usize, usize, u8) -> *mut Cell,
    destroy: unsafe extern "C" fn(*mut Cell, usize),
}

#[unsafe(export_name = "module")]
static MODULE: Module = Module {
    build: crate::BUILD,
    make,
    make_own,
    make_common,
    resize,
    destroy,
};

fn cell(fill: u8) -> Cell {
    Cell::from_ne_bytes([fill; 16])
}

extern "C" fn make(count: usize, fill: u8) -> *mut Cell {
    Box::into_raw(vec![cell(fill); count].into_boxed_slice()).cast()
}

extern "C" fn make_own(count: usize, fill: u8) -> *mut Cell {
    let _scope = crate::enter_own_category();
    make(count, fill)
}

extern "C" fn make_common(count: usize, fill: u8) -> *mut Cell {
    // Scratch gives each thread something that the unloading has to clean up.
    let scratch = larder::Scratch::open();
    let fills = scratch.alloc_iter([fill; 100]);
    larder::scope!("Common");
    make(count, fills[99])
}

/// # Safety
///
/// The caller gives up a block of `count` cells.
unsafe fn adopt(cells: *mut Cell, count: usize) -> Box<[Cell]> {
    // SAFETY: passed on to the caller.
    unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(cells, count)) }
}

unsafe extern "C" fn resize(cells: *mut Cell, count: usize, to: usize, fill: u8) -> *mut Cell {
    // SAFETY: the host gives the block up.
    let mut cells = unsafe { adopt(cells, count) }.into_vec();
    cells.resize(to, cell(fill));
    Box::into_raw(cells.into_boxed_slice()).cast()
}

unsafe extern "C" fn destroy(cells: *mut Cell, count: usize) {
    // SAFETY: the host gives the block up.
    drop(unsafe { adopt(cells, count) });
}
