//! The game: units roam a maze and shoot holes in it, under a camera that tours the level.
//!
//! Nothing here allocates by itself: the caller supplies all memory. It uses only integers and seeded
//! random numbers, so every run does the same.

pub mod audio;
pub mod level;
pub mod minimap;
pub mod paths;
pub mod render;
pub mod shots;

use std::fmt;
use std::ops::{Add, Sub};

pub use level::{LEVELS, Level, Sector};

/// A tile, or the way from one to another.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Point {
    pub x: i32,
    pub y: i32,
}

impl Point {
    pub const fn new(x: i32, y: i32) -> Self {
        Self { x, y }
    }

    /// Its place in a square grid that is stored row by row, if it is inside.
    pub fn index_in(self, side: i32) -> Option<usize> {
        let is_inside = (0..side).contains(&self.x) && (0..side).contains(&self.y);
        is_inside.then(|| (self.y * side + self.x) as usize)
    }

    /// Every tile of a square grid, row by row.
    pub fn all_in(side: i32) -> impl Iterator<Item = Self> {
        (0..side * side).map(move |index| Self::new(index % side, index / side))
    }
}

impl Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y)
    }
}

impl Sub for Point {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y)
    }
}

/// Stands in for the screen and the speakers: all that the game puts out goes into it.
#[derive(Clone, Copy, Default)]
pub struct Checksum(u64);

impl Checksum {
    pub fn add(&mut self, value: impl Into<i64>) {
        let mixed = self.0.rotate_left(5) ^ value.into().cast_unsigned();
        self.0 = mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}
