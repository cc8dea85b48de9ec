//! A search needs its buffers only until it returns: scratch.

use larder::{Arena, Scratch};

use crate::rules::Point;
use crate::rules::paths::{Route, SEARCH_TILES, Search, UNREACHED};

pub fn plan(search: Search) -> Route {
    let scratch = Scratch::open();
    let distances = scratch.alloc_slice_with(SEARCH_TILES, |_| UNREACHED);
    let queue = scratch.alloc_slice_with(SEARCH_TILES, |_| Point::default());
    search.run(distances, queue)
}
