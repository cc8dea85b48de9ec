//! Finds the length of an x86-64 instruction, and whatever in it depends on its address.

/// What an instruction does with its own address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Plain,
    /// A `nop` or `int3`, as between functions.
    Padding,
    /// It has an operand whose distance from its end is at this offset in it.
    Relative(usize),
    /// Likewise, and it calls the function that the operand points to.
    CallThrough(usize),
    /// These go to a distance from their end. A conditional jump has its condition code.
    Call(i32),
    Jump(i32),
    JumpIf(u8, i32),
    /// It cannot be moved: `loop`, `jrcxz`, or another indirect call.
    Fixed(Option<i32>),
}

impl Form {
    pub fn jump_distance(self) -> Option<i32> {
        match self {
            Self::Jump(distance) | Self::JumpIf(_, distance) => Some(distance),
            Self::Fixed(distance) => distance,
            _ => None,
        }
    }
}

/// The length and form of the first instruction. `None` if the bytes end before it does.
pub fn decode(code: &[u8]) -> Option<(usize, Form)> {
    let byte = |at: usize| code.get(at).copied();
    let is_prefix = |byte: &u8| matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3);
    let prefixes = &code[..code.iter().position(|byte| !is_prefix(byte))?];
    let is_wide = prefixes.last().is_some_and(|rex| rex & 0xf8 == 0x48);
    let word = if prefixes.contains(&0x66) && !is_wide {
        2
    } else {
        4
    };

    let at = prefixes.len();
    let (map, at) = match (byte(at)?, byte(at + 1)) {
        (0x0f, Some(0x38)) => (2, at + 2),
        (0x0f, Some(0x3a)) => (3, at + 2),
        (0x0f, _) => (1, at + 1),
        // VEX and EVEX.
        (0xc5, _) => (1, at + 2),
        (0xc4, next) => (next? & 31, at + 3),
        (0x62, next) => (next? & 7, at + 4),
        _ => (0, at),
    };
    let opcode = byte(at)?;
    let extension = byte(at + 1).map(|modrm| modrm >> 3 & 7);
    let (has_modrm, immediate) = match (map, opcode) {
        (0, ..0x40) => (
            opcode & 7 < 4,
            [0, 0, 0, 0, 1, word, 0, 0][usize::from(opcode & 7)],
        ),
        (0, 0x6b | 0x80 | 0x83 | 0xc0 | 0xc1 | 0xc6) => (true, 1),
        (0, 0x69 | 0x81 | 0xc7) => (true, word),
        (0, 0xf6) if extension? < 2 => (true, 1),
        (0, 0xf7) if extension? < 2 => (true, word),
        (0, 0x63 | 0x84..=0x8f | 0xd0..=0xd3 | 0xd8..=0xdf | 0xf6 | 0xf7 | 0xfe | 0xff) => {
            (true, 0)
        }
        (0, 0x6a | 0x70..=0x7f | 0xa8 | 0xb0..=0xb7 | 0xcd | 0xe0..=0xe7 | 0xeb) => (false, 1),
        (0, 0xb8..=0xbf) if is_wide => (false, 8),
        (0, 0x68 | 0xa9 | 0xb8..=0xbf) => (false, word),
        (0, 0xa0..=0xa3) => (false, 8),
        (0, 0xc2 | 0xca) => (false, 2),
        (0, 0xc8) => (false, 3),
        (0, 0xe8 | 0xe9) | (1, 0x80..=0x8f) => (false, 4),
        (0, _) => (false, 0),
        (1, 0x05..=0x0e | 0x30..=0x37 | 0x77 | 0xa0..=0xa2 | 0xa8..=0xaa | 0xc8..=0xcf)
            if opcode != 0x0d =>
        {
            (false, 0)
        }
        (1, 0x70..=0x73 | 0xa4 | 0xac | 0xba | 0xc2 | 0xc4..=0xc6) | (3, _) => (true, 1),
        _ => (true, 0),
    };

    let (mut len, mut relative) = (at + 1, None);
    if has_modrm {
        let modrm = byte(len)?;
        let (mode, has_index) = (modrm >> 6, modrm >> 6 != 3 && modrm & 7 == 4);
        let base = if has_index { byte(len + 1)? } else { modrm } & 7;
        len += 1 + usize::from(has_index);
        relative = (modrm & 0xc7 == 5).then_some(len);
        len += match (mode, base) {
            (0, 5) | (2, _) => 4,
            (1, _) => 1,
            _ => 0,
        };
    }
    let distance = match *code.get(len..len + immediate)? {
        [short] => i32::from(short as i8),
        [a, b, c, d] => i32::from_le_bytes([a, b, c, d]),
        _ => 0,
    };
    let form = match (map, opcode, relative) {
        (0, 0xe8, _) => Form::Call(distance),
        (0, 0xe9 | 0xeb, _) => Form::Jump(distance),
        (0, 0x70..=0x7f, _) | (1, 0x80..=0x8f, _) => Form::JumpIf(opcode & 15, distance),
        (0, 0xe0..=0xe3, _) => Form::Fixed(Some(distance)),
        (0, 0xff, _) if extension == Some(2) => {
            relative.map_or(Form::Fixed(None), Form::CallThrough)
        }
        (0, 0x90 | 0xcc, _) | (1, 0x1f, _) => Form::Padding,
        (.., Some(at)) => Form::Relative(at),
        _ => Form::Plain,
    };
    Some((len + immediate, form))
}
