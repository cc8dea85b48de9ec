//! Units, and how they find their way.

use super::level::Map;
use super::{Level, Point};

/// A search covers a square of this many tiles a side, around its unit.
const SEARCH_SIDE: i32 = 32;
const SEARCHES_PER_FRAME: usize = 8;
const ROUTE_STEPS: usize = 12;
const STEPS: [Point; 4] = [
    Point::new(1, 0),
    Point::new(0, 1),
    Point::new(-1, 0),
    Point::new(0, -1),
];

/// The length of each of a search's two buffers.
pub const SEARCH_TILES: usize = (SEARCH_SIDE * SEARCH_SIDE) as usize;
pub const UNREACHED: u16 = u16::MAX;

/// The tiles to step on, one in each frame.
pub type Route = [Point; ROUTE_STEPS];

pub struct Unit {
    pub at: Point,
    route: Route,
}

impl Unit {
    pub fn new(at: Point) -> Self {
        let route = [at; ROUTE_STEPS];
        Self { at, route }
    }
}

/// Moves every unit. A few in each frame get a new goal, and `plan` finds their way there.
pub fn walk(level: &mut Level, tick: u32, plan: impl Fn(Search) -> Route) {
    larder::scope!("Pathfinding");
    let turns = level.units.len() / SEARCHES_PER_FRAME;
    for (number, unit) in level.units.iter_mut().enumerate() {
        let step = (number + tick as usize) % turns;
        if step == 0 {
            let way = Point::new(level.random.i32(-12..=12), level.random.i32(-12..=12));
            let (map, from, to) = (&level.map, unit.at, unit.at + way);
            unit.route = plan(Search { map, from, to });
        }
        unit.at = unit.route[step.min(ROUTE_STEPS - 1)];
    }
}

pub struct Search<'a> {
    map: &'a Map<'a>,
    from: Point,
    to: Point,
}

impl Search<'_> {
    fn index(&self, tile: Point) -> Option<usize> {
        let centre = Point::new(SEARCH_SIDE / 2, SEARCH_SIDE / 2);
        (tile - self.from + centre).index_in(SEARCH_SIDE)
    }

    /// Floods outwards from the goal, and then walks downhill. `distances` must be all [`UNREACHED`].
    pub fn run(&self, distances: &mut [u16], queue: &mut [Point]) -> Route {
        let mut queued = 0;
        let mut reach = |tile: Point, distance: u16, queue: &mut [Point]| {
            if let Some(index) = self.index(tile)
                && distances[index] == UNREACHED
                && !self.map.is_wall(tile)
            {
                distances[index] = distance;
                queue[queued] = tile;
                queued += 1;
            }
            queued
        };
        let mut ring = 0..reach(self.to, 0, queue);
        for distance in 1.. {
            let mut end = ring.end;
            for next in ring.clone() {
                for step in STEPS {
                    end = reach(queue[next] + step, distance, queue);
                }
            }
            ring = ring.end..end;
            if ring.is_empty() {
                break;
            }
        }

        let distance = |tile: &Point| self.index(*tile).map_or(UNREACHED, |it| distances[it]);
        let mut at = self.from;
        std::array::from_fn(|_| {
            let choices = [at].into_iter().chain(STEPS.map(|step| at + step));
            at = choices.min_by_key(distance).unwrap_or(at);
            at
        })
    }
}
