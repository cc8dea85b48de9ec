//! Each shot is a box on the heap, in a list with far too much room.

use crate::rules::Level;
use crate::rules::shots::{FIRED_PER_FRAME, Impact, Shot};

/// A guess that is meant to be safe, and is thousands of times too high.
const MOST_SHOTS: usize = 1 << 20;

pub struct Shots {
    #[expect(clippy::vec_box, reason = "engines give each entity a fixed address")]
    flying: Vec<Box<Shot>>,
}

impl Shots {
    pub fn new() -> Self {
        larder::scope!("Shots");
        let flying = Vec::with_capacity(MOST_SHOTS);
        Self { flying }
    }

    pub fn clear(&mut self) {
        self.flying.clear();
    }

    pub fn update(&mut self, level: &mut Level) -> Vec<Impact> {
        larder::scope!("Shots");
        for _ in 0..FIRED_PER_FRAME {
            let shot = Box::new(Shot::fire(level));
            self.flying.push(shot);
        }
        let mut impacts = Vec::new();
        (self.flying).retain_mut(|shot| shot.fly(&level.map, |impact| impacts.push(impact)));
        impacts
    }
}
