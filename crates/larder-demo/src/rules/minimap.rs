//! A small picture of where the units are.

use super::{Checksum, Level, Point};

const SIDE: i32 = 32;

pub const PIXELS: usize = (SIDE * SIDE) as usize;

/// Paints the units on blank pixels, and shows them.
pub fn show(level: &Level, pixels: &mut [u8], screen: &mut Checksum) {
    let scaled = |tiles: i32| tiles * SIDE / level.map.side();
    for unit in &level.units {
        if let Some(index) = Point::new(scaled(unit.at.x), scaled(unit.at.y)).index_in(SIDE) {
            pixels[index] += 1;
        }
    }
    pixels.iter().for_each(|&pixel| screen.add(pixel));
}
