//! Systems that do not walk stacks.

use super::LoadedImage;

pub fn return_addresses(_out: &mut [usize]) -> usize {
    0
}

pub unsafe fn with_image_at<R>(_address: usize, _visit: impl Fn(LoadedImage) -> R) -> Option<R> {
    None
}
