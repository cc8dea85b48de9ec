//! Shots have one size, and end in any order: a pool.

use larder::Arena;
use larder::collections::FrameVec;
use larder::frame::Frame;
use larder::pool::{Pooled, TypedPool};
use larder::track;

use crate::Result;
use crate::rules::Level;
use crate::rules::shots::{FIRED_PER_FRAME, Impact, MOST_IN_FLIGHT, Shot};

pub fn pool() -> Result<TypedPool<Shot>> {
    larder::scope!("Shots");
    Ok(TypedPool::with_capacity(MOST_IN_FLIGHT)?)
}

pub struct Shots<'p> {
    pool: &'p TypedPool<Shot>,
    flying: Vec<Pooled<'p, Shot>>,
    shown: track::Pool,
}

impl<'p> Shots<'p> {
    pub fn new(pool: &'p TypedPool<Shot>) -> Self {
        larder::scope!("Shots");
        Self {
            pool,
            flying: Vec::with_capacity(MOST_IN_FLIGHT),
            shown: track::Pool::new("Shots"),
        }
    }

    pub fn clear(&mut self) {
        self.flying.clear();
    }

    pub fn update<'f>(
        &mut self,
        level: &mut Level,
        frame: Frame<'f>,
    ) -> Result<FrameVec<'f, Impact>> {
        larder::scope!("Shots");
        for _ in 0..FIRED_PER_FRAME {
            self.flying.push(self.pool.try_alloc(Shot::fire(level))?);
        }
        let mut impacts = frame.vec();
        (self.flying).retain_mut(|shot| shot.fly(&level.map, |impact| impacts.push(impact)));
        Ok(impacts)
    }

    pub fn publish(&self) {
        self.shown.watch(self.pool.untyped());
    }
}
