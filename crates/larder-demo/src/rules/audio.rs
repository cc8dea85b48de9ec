//! The sound of impacts.

use std::ops::Deref;

use super::Checksum;
use super::shots::Impact;

const SAMPLES_PER_FRAME: usize = 256;

/// A sound that finds this many playing is not heard.
pub const MOST_VOICES: usize = 32;

/// A fading sawtooth, whose pitch and length depend on the place.
pub fn synthesize(impact: Impact) -> impl ExactSizeIterator<Item = i16> {
    let pitch = 20 + (impact.tile.x * 7 + impact.tile.y).rem_euclid(100);
    let length = pitch * if impact.is_explosive { 32 } else { 12 };
    (0..length).map(move |time| (time % pitch * (length - time) / 16) as i16)
}

/// A sound that is playing, in whichever kind of vector.
pub struct Voice<S> {
    samples: S,
    played: usize,
}

impl<S> Voice<S> {
    pub fn new(samples: S) -> Self {
        Self { samples, played: 0 }
    }
}

/// Plays one frame of each voice, and drops those that have ended.
pub fn mix<S: Deref<Target = [i16]>>(voices: &mut Vec<Voice<S>>, speakers: &mut Checksum) {
    let mut mixed = [0i32; SAMPLES_PER_FRAME];
    voices.retain_mut(|voice| {
        for (sum, &sample) in mixed.iter_mut().zip(&voice.samples[voice.played..]) {
            *sum += i32::from(sample);
        }
        voice.played += SAMPLES_PER_FRAME;
        voice.played < voice.samples.len()
    });
    mixed.into_iter().for_each(|sample| speakers.add(sample));
}
