//! A patch is a picture stored in columns. Each column is a list of posts: runs of opaque pixels.

use crate::error::{Result, malformed};
use crate::fields::Fields;

const HEADER_BYTES: usize = 8;
const END_OF_COLUMN: u8 = 255;
const MAX_POSTS: usize = 256;

/// Pixels, a column after another.
pub struct Canvas<'a> {
    pub pixels: &'a mut [u8],
    pub height: usize,
}

/// Draws a patch with its corner at `left` and `top`, and cuts off what lies outside the canvas.
pub fn draw(patch: &[u8], left: i16, top: i16, canvas: &mut Canvas<'_>) -> Result<()> {
    let width = Fields::at(patch, 0).u16()?;
    let offsets = Fields::at(patch, HEADER_BYTES).take(4 * width)?;
    let (cut, gap) = split(left.into());
    let columns = canvas.pixels.chunks_mut(canvas.height).skip(gap);
    for (column, offset) in columns.zip(offsets.chunks(4).skip(cut)) {
        let posts = Fields::at(patch, Fields::at(offset, 0).u32()?);
        draw_column(posts, top, column)?;
    }
    Ok(())
}

fn draw_column(mut posts: Fields<'_>, top: i16, column: &mut [u8]) -> Result<()> {
    for _ in 0..=MAX_POSTS {
        let row = posts.u8()?;
        if row == END_OF_COLUMN {
            return Ok(());
        }
        // The pixels have an unused byte on each side.
        let len = usize::from(posts.u8()?);
        let pixels = &posts.take(len + 2)?[1..=len];
        let (cut, gap) = split(i32::from(top) + i32::from(row));
        if let (Some(from), Some(to)) = (pixels.get(cut..), column.get_mut(gap..)) {
            let len = from.len().min(to.len());
            to[..len].copy_from_slice(&from[..len]);
        }
    }
    malformed!("a column has more than {MAX_POSTS} posts");
}

/// For something that starts at `position`: how much is cut off it, and the gap that it leaves.
fn split(position: i32) -> (usize, usize) {
    ((-position).max(0) as usize, position.max(0) as usize)
}
