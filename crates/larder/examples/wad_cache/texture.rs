//! Wall textures, which TEXTURE1 and TEXTURE2 define as patches at offsets. PNAMES names the patches.

use std::collections::HashMap;
use std::ops::Deref;

use crate::error::{Context, Result, malformed};
use crate::fields::{Fields, Name, at_most};
use crate::patch::{self, Canvas};
use crate::wad::{Lump, Wad};

const MAX_SIDE: usize = 2048;
const MAX_TEXTURES: usize = 1 << 14;
const MAX_PATCHES: usize = 128;
const MAX_PATCH_NAMES: usize = 1 << 16;

struct Placement {
    left: i16,
    top: i16,
    patch: Lump,
}

pub struct Texture {
    pub name: Name,
    width: usize,
    height: usize,
    placements: Vec<Placement>,
}

impl Texture {
    /// A byte for each pixel.
    pub fn size(&self) -> usize {
        self.width * self.height
    }

    /// Draws the texture a column at a time, holding one patch at once. What no patch covers is 0.
    pub fn compose<Bytes: Deref<Target = [u8]>>(
        &self,
        pixels: &mut [u8],
        fetch: impl Fn(Lump) -> Result<Bytes>,
    ) -> Result<()> {
        pixels.fill(0);
        let height = self.height;
        let mut canvas = Canvas { pixels, height };
        for &Placement { left, top, patch } in &self.placements {
            fetch(patch)
                .and_then(|bytes| patch::draw(&bytes, left, top, &mut canvas))
                .within(format_args!("patch {}", patch.name))?;
        }
        Ok(())
    }

    fn parse(name: Name, mut fields: Fields<'_>, patches: &[Name], wad: &Wad) -> Result<Self> {
        let _flags = fields.take(4)?;
        let (width, height) = (fields.u16()?, fields.u16()?);
        if width.min(height) == 0 || width.max(height) > MAX_SIDE {
            malformed!("it is {width} by {height}, and a side must be from 1 to {MAX_SIDE}");
        }
        let _unused = fields.take(4)?;
        let count = at_most(MAX_PATCHES, fields.u16()?, "patches")?;
        let placements = (0..count).map(|_| {
            let (left, top, number) = (fields.i16()?, fields.i16()?, fields.u16()?);
            let _unused = fields.take(4)?;
            let Some(name) = patches.get(number) else {
                malformed!("it uses patch {number}, and PNAMES has {}", patches.len());
            };
            let patch = wad.lump(name.as_str())?;
            Ok(Placement { left, top, patch })
        });
        Ok(Self {
            name,
            width,
            height,
            placements: placements.collect::<Result<_>>()?,
        })
    }
}

/// The definitions of all textures.
pub struct Textures(HashMap<Name, Texture>);

impl Textures {
    pub fn read(wad: &Wad) -> Result<Self> {
        let patches = parse_patch_names(&wad.read(wad.lump("PNAMES")?)?).within("PNAMES")?;
        let mut textures = Self(HashMap::new());
        let tables = [Some(wad.lump("TEXTURE1")?), wad.lump("TEXTURE2").ok()];
        for table in tables.into_iter().flatten() {
            let bytes = wad.read(table)?;
            textures.add(&bytes, &patches, wad).within(table.name)?;
        }
        Ok(textures)
    }

    fn add(&mut self, table: &[u8], patches: &[Name], wad: &Wad) -> Result<()> {
        let mut offsets = Fields::at(table, 0);
        for _ in 0..at_most(MAX_TEXTURES, offsets.u32()?, "textures")? {
            let mut fields = Fields::at(table, offsets.u32()?);
            let name = fields.name()?;
            let texture = Texture::parse(name, fields, patches, wad).within(name)?;
            // Of two textures with one name, the earlier counts.
            self.0.entry(name).or_insert(texture);
        }
        Ok(())
    }

    pub fn get(&self, name: Name) -> Result<&Texture> {
        match self.0.get(&name) {
            Some(texture) => Ok(texture),
            None => malformed!("there is no texture named {:?}", name.as_str()),
        }
    }
}

fn parse_patch_names(bytes: &[u8]) -> Result<Vec<Name>> {
    let mut fields = Fields::at(bytes, 0);
    let count = at_most(MAX_PATCH_NAMES, fields.u32()?, "names")?;
    (0..count).map(|_| fields.name()).collect()
}
