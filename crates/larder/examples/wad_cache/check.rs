//! Compares what the zone hands out with the file, which is read afresh each time, past the zone.

use crate::error::{Error, Result};
use crate::texture::Texture;
use crate::wad::{Lump, Wad};

pub struct Checker<'w> {
    wad: &'w Wad,
    checked_bytes: u64,
}

impl<'w> Checker<'w> {
    pub fn new(wad: &'w Wad) -> Self {
        let checked_bytes = 0;
        Self { wad, checked_bytes }
    }

    pub fn lump(&mut self, lump: Lump, found: &[u8]) -> Result<()> {
        self.compare(&self.wad.read(lump)?, found)
    }

    pub fn texture(&mut self, texture: &Texture, found: &[u8]) -> Result<()> {
        let mut expected = vec![0; texture.size()];
        texture.compose(&mut expected, |patch| self.wad.read(patch))?;
        self.compare(&expected, found)
    }

    pub fn checked_bytes(&self) -> u64 {
        self.checked_bytes
    }

    fn compare(&mut self, expected: &[u8], found: &[u8]) -> Result<()> {
        if expected != found {
            let same = expected.iter().zip(found).take_while(|(a, b)| a == b);
            return Err(Error::Mismatch(same.count()));
        }
        self.checked_bytes += found.len() as u64;
        Ok(())
    }
}
