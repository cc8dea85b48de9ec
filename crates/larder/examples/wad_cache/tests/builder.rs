//! Writes small WAD files.

use crate::map::LUMP_NAMES;

/// Lumps, in the order of the directory.
#[derive(Default)]
pub struct Builder(Vec<(String, Vec<u8>)>);

/// A texture's name, width and height, and each patch's left, top and number.
pub type Definition<'a> = (&'a str, u16, u16, &'a [[i16; 3]]);

impl Builder {
    pub fn add(&mut self, name: &str, bytes: Vec<u8>) {
        self.0.push((name.to_owned(), bytes));
    }

    /// The first lump of that name.
    pub fn lump(&mut self, name: &str) -> &mut (String, Vec<u8>) {
        self.0.iter_mut().find(|lump| lump.0 == name).unwrap()
    }

    /// Each room is a sector with a flat, and a side with a texture.
    pub fn add_map(&mut self, map: &str, rooms: &[(&str, &str)]) {
        let (mut sides, mut sectors) = (Vec::new(), Vec::new());
        for (number, &(texture, flat)) in (0u16..).zip(rooms) {
            sides.extend([0; 4]);
            sides.extend(["-", "-", texture].into_iter().flat_map(name));
            sides.extend(number.to_le_bytes());
            sectors.extend([&[0; 4][..], &name(flat), &name(flat), &[0; 6]].concat());
        }
        self.add(map, Vec::new());
        for lump in LUMP_NAMES {
            let bytes = match lump {
                "SIDEDEFS" => sides.clone(),
                "SECTORS" => sectors.clone(),
                _ => format!("{map} {lump}").into_bytes(),
            };
            self.add(lump, bytes);
        }
    }

    pub fn add_patch_names(&mut self, names: &[&str]) {
        let mut bytes = long(names.len()).to_vec();
        bytes.extend(names.iter().copied().flat_map(name));
        self.add("PNAMES", bytes);
    }

    pub fn add_textures(&mut self, table: &str, textures: &[Definition<'_>]) {
        let records = textures.iter().map(|&(texture, width, height, patches)| {
            let fields = [0, 0, width, height, 0, 0, patches.len() as u16];
            let patches = patches
                .iter()
                .flat_map(|&[x, y, patch]| [x, y, patch, 1, 0]);
            let mut record = name(texture).to_vec();
            record.extend(fields.into_iter().flat_map(u16::to_le_bytes));
            record.extend(patches.flat_map(i16::to_le_bytes));
            record
        });
        self.add(
            table,
            with_offsets(&long(textures.len()), records.collect()),
        );
    }

    /// Each column is a list of posts: a first row, and pixels.
    pub fn add_patch(&mut self, patch: &str, columns: &[&[(u8, &[u8])]]) {
        let header = [columns.len() as u8, 0, 128, 0, 0, 0, 0, 0];
        let columns = columns.iter().map(|posts| {
            let post = |&(row, pixels): &(u8, &[u8])| {
                [&[row, pixels.len() as u8, 99], pixels, &[99]].concat()
            };
            posts.iter().flat_map(post).chain([255]).collect()
        });
        self.add(patch, with_offsets(&header, columns.collect()));
    }

    /// The directory comes before the lumps or after them.
    pub fn build(&self, is_directory_first: bool) -> Vec<u8> {
        let (mut directory, mut data) = (Vec::new(), Vec::new());
        let start = 12 + usize::from(is_directory_first) * 16 * self.0.len();
        for (lump, bytes) in &self.0 {
            directory.extend([long(start + data.len()), long(bytes.len())].concat());
            directory.extend(name(lump));
            data.extend(bytes);
        }
        let (offset, body) = match is_directory_first {
            true => (12, [directory, data]),
            false => (12 + data.len(), [data, directory]),
        };
        [
            &b"IWAD"[..],
            &long(self.0.len()),
            &long(offset),
            &body.concat(),
        ]
        .concat()
    }
}

fn name(text: &str) -> [u8; 8] {
    std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0))
}

fn long(number: usize) -> [u8; 4] {
    u32::try_from(number).unwrap().to_le_bytes()
}

/// The header, the offset of each record, and the records.
fn with_offsets(header: &[u8], records: Vec<Vec<u8>>) -> Vec<u8> {
    let (mut bytes, mut offset) = (header.to_vec(), header.len() + 4 * records.len());
    for record in &records {
        bytes.extend(long(offset));
        offset += record.len();
    }
    [bytes, records.concat()].concat()
}
