//! The picture is needed until its frame has been shown: a frame arena.

use larder::Arena;
use larder::frame::Frame;

use crate::rules::{Checksum, Level, minimap};

pub fn show(level: &Level, frame: Frame, screen: &mut Checksum) {
    larder::scope!("Interface");
    let pixels = frame.alloc_slice_with(minimap::PIXELS, |_| 0);
    minimap::show(level, pixels, screen);
}
