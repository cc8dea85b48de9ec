//! Each search takes its buffers from the heap.

use crate::rules::Point;
use crate::rules::paths::{Route, SEARCH_TILES, Search, UNREACHED};

pub fn plan(search: Search) -> Route {
    let mut distances = vec![UNREACHED; SEARCH_TILES];
    let mut queue = vec![Point::default(); SEARCH_TILES];
    search.run(&mut distances, &mut queue)
}
