//! Sounds have any size and any lifetime, and must stay within a fixed block: a region.

use std::mem::MaybeUninit;

use larder::region::{Region, SharedRegion};
use larder::{collections, track};

use crate::Result;
use crate::rules::Checksum;
use crate::rules::audio::{self, MOST_VOICES, Voice};
use crate::rules::shots::Impact;

const REGION_BYTES: usize = 256 << 10;

pub fn memory() -> Box<[MaybeUninit<u8>]> {
    larder::scope!("Audio");
    Box::new_uninit_slice(REGION_BYTES)
}

pub fn region(memory: &mut [MaybeUninit<u8>]) -> Result<SharedRegion<'_>> {
    Ok(SharedRegion::new(Region::new(memory)?))
}

pub struct Audio<'r, 'm> {
    region: &'r SharedRegion<'m>,
    voices: Vec<Voice<collections::Vec<i16, &'r SharedRegion<'m>>>>,
    shown: track::Pool,
}

impl<'r, 'm> Audio<'r, 'm> {
    pub fn new(region: &'r SharedRegion<'m>) -> Self {
        larder::scope!("Audio");
        Self {
            region,
            voices: Vec::with_capacity(MOST_VOICES),
            shown: track::Pool::new("Audio"),
        }
    }

    pub fn start(&mut self, impact: Impact) -> Result<()> {
        larder::scope!("Audio");
        if self.voices.len() < MOST_VOICES {
            let (sound, mut samples) = (
                audio::synthesize(impact),
                collections::Vec::new_in(self.region),
            );
            (samples.try_reserve_exact(sound.len())).map_err(|_| "the audio region is full")?;
            samples.extend(sound);
            self.voices.push(Voice::new(samples));
        }
        Ok(())
    }

    pub fn mix(&mut self, speakers: &mut Checksum) {
        // A mixer must never wait for the heap. If it called it, the tracker would report a fault.
        let _no_heap = track::forbid_allocation();
        audio::mix(&mut self.voices, speakers);
    }

    pub fn publish(&self) {
        self.shown.watch(self.region);
    }
}
