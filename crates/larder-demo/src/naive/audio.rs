//! Each sound is a vector on the heap.

use crate::rules::Checksum;
use crate::rules::audio::{self, MOST_VOICES, Voice};
use crate::rules::shots::Impact;

#[derive(Default)]
pub struct Audio {
    voices: Vec<Voice<Vec<i16>>>,
}

impl Audio {
    pub fn start(&mut self, impact: Impact) {
        larder::scope!("Audio");
        if self.voices.len() < MOST_VOICES {
            let samples = audio::synthesize(impact).collect();
            self.voices.push(Voice::new(samples));
        }
    }

    pub fn mix(&mut self, speakers: &mut Checksum) {
        audio::mix(&mut self.voices, speakers);
    }
}
