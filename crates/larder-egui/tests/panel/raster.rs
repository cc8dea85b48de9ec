//! Turns egui's triangles into pixels, with no GPU.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::rc::Rc;

use egui::epaint::{ClippedPrimitive, ImageData, Primitive, Vertex};
use egui::{Color32, ColorImage, Pos2, Rect, TextureId, TexturesDelta, pos2};

#[derive(Clone, Default)]
pub struct Textures(Rc<RefCell<HashMap<TextureId, ColorImage>>>);

impl egui_kittest::TestRenderer for Textures {
    fn handle_delta(&mut self, delta: &mut TexturesDelta) {
        let mut textures = self.0.borrow_mut();
        for (id, changes) in &delta.set {
            for change in changes {
                let ImageData::Color(patch) = &change.image;
                let Some([left, top]) = change.pos else {
                    textures.insert(*id, (**patch).clone());
                    continue;
                };
                let texture = textures.get_mut(id).unwrap();
                for y in 0..patch.height() {
                    for x in 0..patch.width() {
                        texture[(left + x, top + y)] = patch[(x, y)];
                    }
                }
            }
        }
        delta.clear();
    }
}

pub struct Picture {
    width: usize,
    pixels: Vec<Color32>,
}

/// Twice the signed area. It is exact, so two triangles agree about the edge that they share.
fn area(a: Pos2, b: Pos2, c: Pos2) -> i64 {
    let fixed = |it: Pos2| ((it.x * 256.0) as i64, (it.y * 256.0) as i64);
    let ((ax, ay), (bx, by), (cx, cy)) = (fixed(a), fixed(b), fixed(c));
    (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
}

impl Picture {
    /// One pixel for each point.
    pub fn new(
        [width, height]: [usize; 2],
        primitives: &[ClippedPrimitive],
        textures: &Textures,
    ) -> Self {
        let mut picture = Self {
            width,
            pixels: vec![Color32::BLACK; width * height],
        };
        let screen = Rect::from_min_max(Pos2::ZERO, pos2(width as f32, height as f32));
        for ClippedPrimitive {
            clip_rect,
            primitive,
        } in primitives
        {
            let Primitive::Mesh(mesh) = primitive else {
                panic!("only meshes can be drawn");
            };
            let texture = &textures.0.borrow()[&mesh.texture_id];
            for corners in mesh.triangles() {
                let corners = corners.map(|index| mesh.vertices[index as usize]);
                picture.fill(corners, clip_rect.intersect(screen), texture);
            }
        }
        picture
    }

    fn fill(&mut self, [a, mut b, mut c]: [Vertex; 3], clip: Rect, texture: &ColorImage) {
        if area(a.pos, b.pos, c.pos) < 0 {
            (b, c) = (c, b);
        }
        let whole = area(a.pos, b.pos, c.pos) as f32;
        let bounds = Rect::from_points(&[a.pos, b.pos, c.pos]).intersect(clip);
        let is_plain = [b, c].iter().all(|it| (it.color, it.uv) == (a.color, a.uv));
        let texel = |uv: Pos2| {
            let along = |share: f32, len: usize| ((share * len as f32) as usize).min(len - 1);
            texture[(along(uv.x, texture.width()), along(uv.y, texture.height()))]
        };
        let plain = is_plain.then(|| a.color * texel(a.uv));
        for y in bounds.top().round() as usize..bounds.bottom().round() as usize {
            for x in bounds.left().round() as usize..bounds.right().round() as usize {
                let centre = pos2(x as f32 + 0.5, y as f32 + 0.5);
                // A pixel on an edge belongs to only one of its two triangles.
                let weight = |from: Pos2, to: Pos2| {
                    let part = area(from, to, centre);
                    (part > 0 || part == 0 && (from.y, from.x) < (to.y, to.x))
                        .then(|| part as f32 / whole)
                };
                let (Some(of_a), Some(of_b), Some(of_c)) = (
                    weight(b.pos, c.pos),
                    weight(c.pos, a.pos),
                    weight(a.pos, b.pos),
                ) else {
                    continue;
                };
                let colour = plain.unwrap_or_else(|| {
                    let mix = |part: usize| {
                        let [a, b, c] = [a, b, c].map(|it| f32::from(it.color[part]));
                        (a * of_a + b * of_b + c * of_c).round() as u8
                    };
                    let uv = a.uv * of_a + b.uv.to_vec2() * of_b + c.uv.to_vec2() * of_c;
                    Color32::from_rgba_premultiplied(mix(0), mix(1), mix(2), mix(3)) * texel(uv)
                });
                let pixel = &mut self.pixels[y * self.width + x];
                *pixel = if colour.is_opaque() {
                    colour
                } else {
                    pixel.blend(colour)
                };
            }
        }
    }

    pub fn at(&self, place: Pos2) -> Color32 {
        self.pixels[place.y as usize * self.width + place.x as usize]
    }

    /// How many pixels of `area` have this colour.
    pub fn count(&self, area: Rect, colour: Color32) -> usize {
        let place = |index: usize| pos2((index % self.width) as f32, (index / self.width) as f32);
        let pixels = self.pixels.iter().enumerate();
        pixels
            .filter(|&(index, &it)| it == colour && area.contains(place(index)))
            .count()
    }

    pub fn save(&self, path: &Path) {
        let (width, height) = (self.width as u32, (self.pixels.len() / self.width) as u32);
        let mut encoder = png::Encoder::new(File::create(path).unwrap(), width, height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fastest);
        let bytes = Vec::from_iter(self.pixels.iter().flat_map(|it| [it.r(), it.g(), it.b()]));
        encoder
            .write_header()
            .unwrap()
            .write_image_data(&bytes)
            .unwrap();
    }
}
