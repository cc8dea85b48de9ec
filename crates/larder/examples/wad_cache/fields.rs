//! Reads the little-endian numbers and the names that a WAD is made of, without trusting any offset.

use std::fmt;

use crate::error::{Result, malformed};

/// Up to eight characters, in upper case and padded with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name([u8; 8]);

impl Name {
    pub fn as_str(&self) -> &str {
        let text = str::from_utf8(&self.0).expect("a name is ASCII");
        text.trim_end_matches('\0')
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A place in some bytes, which each read moves on.
pub struct Fields<'a> {
    bytes: &'a [u8],
    offset: usize,
}

impl<'a> Fields<'a> {
    pub fn at(bytes: &'a [u8], offset: usize) -> Self {
        Self { bytes, offset }
    }

    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        let (offset, size) = (self.offset, self.bytes.len());
        let Some(field) = self.bytes.get(offset..offset.saturating_add(len)) else {
            malformed!("{len} bytes at offset {offset} lie past the end of its {size}");
        };
        self.offset += len;
        Ok(field)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("N bytes were taken"))
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn i16(&mut self) -> Result<i16> {
        self.array().map(i16::from_le_bytes)
    }

    pub fn u16(&mut self) -> Result<usize> {
        Ok(u16::from_le_bytes(self.array()?).into())
    }

    pub fn u32(&mut self) -> Result<usize> {
        Ok(u32::from_le_bytes(self.array()?) as usize)
    }

    /// Whatever follows a zero is ignored, since some editors leave rubbish there.
    pub fn name(&mut self) -> Result<Name> {
        let mut name: [u8; 8] = self.array()?;
        let len = name.iter().position(|&byte| byte == 0).unwrap_or(8);
        if !name[..len].iter().all(u8::is_ascii_graphic) {
            malformed!("\"{}\" is no name", name[..len].escape_ascii());
        }
        name[len..].fill(0);
        name.make_ascii_uppercase();
        Ok(Name(name))
    }
}

/// Refuses a count or a size that is past its limit.
pub fn at_most(limit: usize, count: usize, what: &str) -> Result<usize> {
    if count > limit {
        malformed!("it has {count} {what}, and the limit is {limit}");
    }
    Ok(count)
}
