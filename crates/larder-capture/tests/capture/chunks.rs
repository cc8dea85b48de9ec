//! Capture files, taken apart and put together without the crate's help.

pub type Chunks = Vec<(u32, Vec<u8>)>;

/// Takes a file apart, by the description in docs/captures.md.
pub fn split(bytes: &[u8]) -> Chunks {
    let (mut rest, mut chunks) = (&bytes[16..], Vec::new());
    while !rest.is_empty() {
        let word = |index: usize| u32::from_le_bytes(rest.as_chunks().0[index]);
        let end = 16 + word(1) as usize;
        chunks.push((word(0), rest[16..end].to_vec()));
        rest = &rest[end..];
    }
    chunks
}

pub fn add_head(bytes: &mut Vec<u8>, words: [u32; 3]) {
    let head = words.map(u32::to_le_bytes).concat();
    let checksum = crc32fast::hash(&[&(bytes.len() as u64).to_le_bytes(), &head[..]].concat());
    bytes.extend(head);
    bytes.extend(checksum.to_le_bytes());
}

/// Puts a file together with right checksums.
pub fn join(version: u32, chunks: &[(u32, Vec<u8>)]) -> Vec<u8> {
    let mut bytes = [&b"\x89LARDER\n"[..], &version.to_le_bytes()].concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    for (kind, payload) in chunks {
        add_head(
            &mut bytes,
            [*kind, payload.len() as u32, crc32fast::hash(payload)],
        );
        bytes.extend(payload);
    }
    bytes
}
