//! Shots, which fly for a number of frames that nobody knows beforehand.

use super::level::Map;
use super::{Level, Point};

/// A shot's position is in these parts of a tile.
const PARTS: i32 = 16;
const LONGEST_FLIGHT: usize = 40;

pub const FIRED_PER_FRAME: usize = 6;
pub const MOST_IN_FLIGHT: usize = FIRED_PER_FRAME * LONGEST_FLIGHT;

pub struct Shot {
    at: Point,
    velocity: Point,
    frames_left: usize,
    is_explosive: bool,
}

/// A shot has hit a wall.
#[derive(Clone, Copy)]
pub struct Impact {
    pub tile: Point,
    pub is_explosive: bool,
}

impl Shot {
    /// A shot from any unit, in any direction.
    pub fn fire(level: &mut Level) -> Self {
        let random = &mut level.random;
        let from = level.units[random.u32(..level.units.len() as u32) as usize].at;
        Self {
            at: Point::new(from.x * PARTS + PARTS / 2, from.y * PARTS + PARTS / 2),
            velocity: Point::new(random.i32(-6..=6), random.i32(-6..=6)),
            frames_left: LONGEST_FLIGHT,
            is_explosive: random.u8(..8) == 0,
        }
    }

    /// Flies for a frame, and says whether it is still in flight.
    pub fn fly(&mut self, map: &Map, on_impact: impl FnOnce(Impact)) -> bool {
        self.at = self.at + self.velocity;
        self.frames_left -= 1;
        let tile = Point::new(self.at.x.div_euclid(PARTS), self.at.y.div_euclid(PARTS));
        if map.is_wall(tile) {
            let is_explosive = self.is_explosive;
            on_impact(Impact { tile, is_explosive });
            return false;
        }
        self.frames_left > 0
    }
}
