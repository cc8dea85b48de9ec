//! The planted leak.

use crate::rules::{Checksum, Level, minimap};

pub fn show(level: &Level, screen: &mut Checksum) {
    larder::scope!("Interface");
    // A quick way to a `'static` picture, and a leak in every frame.
    let pixels = vec![0; minimap::PIXELS].leak();
    minimap::show(level, pixels, screen);
}
