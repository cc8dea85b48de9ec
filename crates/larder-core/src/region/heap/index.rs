//! The exact index of holes, which says in bounded time whether any holds a size at an alignment.
//!
//! A hole's *points* are its start, and each later address that is the first in it to have some
//! alignment. A point's *capacity* is the distance to the hole's end. Points lie at least a smallest
//! chunk apart, so each has room for a header with its capacity, and for a node:
//!
//! ```text
//! | header | node | header | node |   ...   | header | node |   ...   | size |
//!          ↑ 0x20          ↑ 0x40                    ↑ 0x80
//! ```
//!
//! Each alignment has a *row*: a bitwise trie of its points, by capacity. Where a key's bits run out,
//! the points of that capacity follow in a chain. No path is longer than a key, however many holes
//! there are.

use core::iter;
use core::ptr::{self, NonNull};

use super::chunk::{ASIDE, Chunk, FREE, GRAIN, MIN_CHUNK};
use crate::CheckError;
use crate::region::checked::{peek, poke};

const ROWS: usize = usize::BITS as usize;
const EXPONENT_BITS: u32 = 6;

/// The pointer that leads to a point's node.
type Link = *mut *mut Node;

#[repr(C)]
struct Node {
    link: Link,
    /// In a chain, the next node and then this one. A smallest point has no room for the second.
    children: [*mut Node; 2],
}

struct Row {
    /// The chain of the smallest points.
    smallest: *mut Node,
    root: *mut Node,
}

/// Lies in the region's memory, and never moves.
pub(in crate::region) struct Index {
    /// A bit for each row that is not empty.
    filled: usize,
    /// Reached only through raw pointers, since nodes point back into them.
    rows: NonNull<Row>,
}

/// A capacity's path from the root: its exponent and then its other bits, so paths sort as sizes do.
fn path(capacity: usize) -> impl Iterator<Item = usize> {
    let grains = (capacity / GRAIN) as u64;
    let exponent = grains.ilog2();
    let key = (u64::from(exponent) << exponent) | (grains ^ (1 << exponent));
    (0..EXPONENT_BITS + exponent)
        .rev()
        .map(move |bit| (key >> bit & 1) as usize)
}

/// Each point of a hole, with its capacity.
pub(super) fn points(hole: Chunk) -> impl Iterator<Item = (Chunk, usize)> {
    let (start, size) = (hole.address().addr().get(), hole.size());
    let next = move |&offset: &usize| {
        // What is skipped must make a chunk, and one grain does not.
        let step = match 1usize << (start + offset).trailing_zeros() {
            GRAIN => GRAIN + MIN_CHUNK,
            step => step,
        };
        (step <= size - offset - MIN_CHUNK).then(|| offset + step)
    };
    // SAFETY: each offset is within the hole, and `insert` writes the headers.
    iter::successors(Some(0), next).map(move |offset| (unsafe { hole.add(offset) }, size - offset))
}

fn row_of(point: Chunk) -> usize {
    point.address().addr().get().trailing_zeros() as usize
}

/// A point of an indexed hole, which is what makes these methods sound.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Point(Chunk);

impl Point {
    /// # Safety
    ///
    /// The link is a row's, or an indexed node's.
    unsafe fn behind(link: Link) -> Option<Self> {
        // SAFETY: passed on to the caller. Nodes lie at their points.
        unsafe { NonNull::new(peek(link)).map(|node| Self(Chunk::at(node.cast()))) }
    }

    fn node(self) -> *mut Node {
        self.0.address().as_ptr().cast()
    }

    fn capacity(self) -> usize {
        self.0.size()
    }

    fn link(self) -> Link {
        // SAFETY: every node has this word.
        unsafe { peek(self.node().cast::<Link>()) }
    }

    fn child_link(self, side: usize) -> Link {
        self.node().cast::<*mut Node>().wrapping_add(1 + side)
    }

    fn is_chained(self) -> bool {
        // SAFETY: a larger point has a whole node.
        self.capacity() == MIN_CHUNK || unsafe { peek(self.child_link(1)) } == self.node()
    }

    fn next_in_chain(self) -> Option<Self> {
        // SAFETY: every node has its first child.
        unsafe { Self::behind(self.child_link(0)) }
    }

    /// The way down from this point that keeps to one side where it can.
    fn edge(self, side: usize) -> impl Iterator<Item = Self> {
        iter::successors(Some(self), move |point| {
            // SAFETY: a node that is not chained has both children.
            let child = |side| unsafe { Self::behind(point.child_link(side)) };
            (!point.is_chained()).then(|| child(side).or_else(|| child(side ^ 1)))?
        })
    }

    fn hole(self) -> Chunk {
        // SAFETY: a hole ends where its points' capacities do, with its size.
        unsafe {
            let end = self.0.add(self.capacity());
            Chunk::at(end.address().sub(end.size_before()))
        }
    }
}

/// # Safety
///
/// The link is a row's or a node's, and the caller leaves the index whole.
unsafe fn attach(link: Link, point: Option<Point>) {
    // SAFETY: passed on to the caller.
    unsafe {
        poke(link, point.map_or(ptr::null_mut(), Point::node));
        point.inspect(|point| poke(point.node().cast::<Link>(), link));
    }
}

impl Index {
    pub(super) const TABLE_BYTES: usize = size_of::<[Row; ROWS]>();

    /// # Safety
    ///
    /// The index alone uses [`Self::TABLE_BYTES`] at `table`, which is aligned for a word.
    pub(super) unsafe fn new(table: NonNull<u8>) -> Self {
        let rows = table.cast::<Row>();
        // SAFETY: passed on to the caller.
        unsafe { rows.write_bytes(0, ROWS) };
        Self { filled: 0, rows }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.filled == 0
    }

    /// The links to a row's smallest points and to its trie.
    fn links(&self, row: usize) -> [Link; 2] {
        // SAFETY: the table has that many rows.
        unsafe {
            let row = self.rows.add(row % ROWS).as_ptr();
            [&raw mut (*row).smallest, &raw mut (*row).root]
        }
    }

    fn heads(&self, row: usize) -> [Option<Point>; 2] {
        // SAFETY: they are a row's.
        self.links(row).map(|link| unsafe { Point::behind(link) })
    }

    /// The rows that are not empty, and whose points have at least this alignment.
    fn rows_from(&self, align: usize) -> impl Iterator<Item = usize> + use<> {
        let left = |bits: usize| (bits != 0).then_some(bits);
        iter::successors(left(self.filled & align.wrapping_neg()), move |bits| {
            left(bits & (bits - 1))
        })
        .map(|bits| bits.trailing_zeros() as usize)
    }

    /// # Safety
    ///
    /// The hole is a free chunk that is in no list, and not in the index.
    pub(super) unsafe fn insert(&mut self, hole: Chunk) {
        for (chunk, capacity) in points(hole) {
            let (point, [smallest, mut link]) = (Point(chunk), self.links(row_of(chunk)));
            self.filled |= 1 << row_of(chunk);
            // SAFETY: the point has room for these words, and a path leads only through whole nodes.
            unsafe {
                chunk.set_header(capacity | FREE | ASIDE);
                if capacity == MIN_CHUNK {
                    link = smallest;
                } else {
                    let is_chained = path(capacity).all(|side| {
                        (Point::behind(link).map(|above| link = above.child_link(side))).is_some()
                    });
                    let mark = is_chained.then(|| point.node());
                    poke(point.child_link(1), mark.unwrap_or(ptr::null_mut()));
                }
                attach(point.child_link(0), Point::behind(link));
                attach(link, Some(point));
            }
        }
    }

    /// # Safety
    ///
    /// The hole is in the index.
    pub(super) unsafe fn remove(&mut self, hole: Chunk) {
        for (chunk, _) in points(hole) {
            let point = Point(chunk);
            // Any point below can take its place, since their paths start alike.
            let last = point.edge(1).last().unwrap_or(point);
            // SAFETY: `last` is a leaf or in a chain. If it is another, both have whole nodes.
            unsafe {
                attach(last.link(), last.next_in_chain());
                if last != point {
                    for side in 0..2 {
                        attach(last.child_link(side), Point::behind(point.child_link(side)));
                    }
                    attach(point.link(), Some(last));
                }
            }
            if self.heads(row_of(chunk)) == [None; 2] {
                self.filled &= !(1 << row_of(chunk));
            }
        }
    }

    /// The point of a row with the least capacity that is at least `size`.
    fn closest_in(&self, row: usize, size: usize) -> Option<Point> {
        let [smallest, mut next] = self.heads(row);
        if size == MIN_CHUNK && smallest.is_some() {
            return smallest;
        }
        let (mut best, mut larger, mut path) = (None, None, path(size));
        let mut consider = |point: Point| {
            if (size..best.map_or(usize::MAX, Point::capacity)).contains(&point.capacity()) {
                best = Some(point);
            }
        };
        while let Some(point) = next {
            let Some(side) = path.next().filter(|_| point.capacity() != size) else {
                return Some(point);
            };
            consider(point);
            // SAFETY: a chain starts only where its capacity's path ends, so this node is whole.
            let child = |side| unsafe { Point::behind(point.child_link(side)) };
            if side == 0 {
                larger = child(1).or(larger);
            }
            next = child(side);
        }
        (larger.into_iter().flat_map(|point| point.edge(0))).for_each(consider);
        best
    }

    /// A hole that holds `size` at `align`, if there is one: the smallest, or one nearly as small.
    pub(super) fn find(&self, size: usize, align: usize) -> Option<Chunk> {
        // A larger size has no path.
        isize::try_from(size).ok()?;
        let mut best: Option<Chunk> = None;
        for point in (self.rows_from(align)).filter_map(|row| self.closest_in(row, size)) {
            let hole = point.hole();
            if hole.size() - size <= size / 64 {
                return Some(hole);
            }
            best = best
                .filter(|best| best.size() <= hole.size())
                .or(Some(hole));
        }
        best
    }

    pub(super) fn any(&self) -> Option<Chunk> {
        let [smallest, root] = self.heads(self.rows_from(1).next()?);
        smallest.or(root).map(Point::hole)
    }

    /// The size of the largest hole, or zero.
    pub(super) fn largest(&self) -> usize {
        let heads = self.rows_from(1).flat_map(|row| self.heads(row)).flatten();
        let points = heads.flat_map(|point| point.edge(1));
        points.map(Point::capacity).max().unwrap_or(0)
    }

    /// Verifies that the rows hold `points` points. `is_inside` says whether an address is in a run.
    pub(super) fn check(
        &self,
        mut points: usize,
        is_inside: &impl Fn(usize) -> bool,
    ) -> Result<(), CheckError> {
        let mut is_right = true;
        for row in 0..ROWS {
            let mut visit = |point: Point, link| {
                let address = point.node().addr();
                let is_point = points > 0
                    && address.is_multiple_of(GRAIN)
                    && row_of(point.0) == row
                    && is_inside(address)
                    && is_inside(address + GRAIN)
                    && point.0.header() == point.capacity() | FREE | ASIDE
                    && point.capacity() >= MIN_CHUNK;
                points -= usize::from(is_point);
                is_point && point.link() == link
            };
            let [smallest, root] = self.links(row);
            is_right &= (self.filled >> row & 1 == 0) == (self.heads(row) == [None; 2])
                && is_chain(smallest, MIN_CHUNK, &mut visit)
                && is_trie(root, 0, 0, &mut visit);
        }
        CheckError::unless(
            is_right && points == 0,
            "the index holds each of its holes once, by size and alignment",
        )
    }
}

/// Says whether a point can be read, and is linked from there.
type Visit<'a> = &'a mut dyn FnMut(Point, Link) -> bool;

fn is_chain(mut link: Link, capacity: usize, visit: Visit<'_>) -> bool {
    // SAFETY: the link is a row's, or that of a point which `visit` has passed.
    while let Some(point) = unsafe { Point::behind(link) } {
        if !(visit(point, link) && point.capacity() == capacity && point.is_chained()) {
            return false;
        }
        link = point.child_link(0);
    }
    true
}

/// `way` has a bit for each of the `depth` turns that led to the link.
fn is_trie(link: Link, way: u64, depth: usize, visit: Visit<'_>) -> bool {
    // SAFETY: as in `is_chain`.
    let Some(point) = (unsafe { Point::behind(link) }) else {
        return true;
    };
    if !visit(point, link) || point.capacity() == MIN_CHUNK || depth >= 64 {
        return false;
    }
    let path = || path(point.capacity());
    let append = |way: u64, side: usize| way << 1 | side as u64;
    if path().take(depth).fold(0, append) != way || point.is_chained() != (path().count() <= depth)
    {
        return false;
    }
    if point.is_chained() {
        return is_chain(point.child_link(0), point.capacity(), visit);
    }
    (0..2).all(|side| is_trie(point.child_link(side), append(way, side), depth + 1, visit))
}
