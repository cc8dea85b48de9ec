//! Boils a function's `.eh_frame` data down to the few numbers that lead to its caller.

use gimli::{
    BaseAddresses, EhFrame, EhFrameHdr, NativeEndian, Operation, UnwindExpression, UnwindSection,
};

use super::arch::{self, FRAME_POINTER, STACK_POINTER};
use super::image::Image;
use super::row::{Bytes, Place, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Kind {
    Unknown,
    /// Offsets count from the stack pointer.
    FromSp,
    /// Offsets count from the frame pointer, as in a function that calls `alloca`.
    FromFp,
    /// GCC's realigned frame: the caller's stack pointer is stored at `caller_sp` from the frame
    /// pointer, and `return_slot` counts from that. `fp_slot` counts from the frame pointer.
    Realigned,
    /// The kernel saved the interrupted registers at the stack pointer.
    Signal,
    /// The thread's first function.
    Outermost,
}

impl Kind {
    #[inline(always)]
    pub(super) fn from_number(number: u8) -> Self {
        match number {
            1 => Self::FromSp,
            2 => Self::FromFp,
            3 => Self::Realigned,
            4 => Self::Signal,
            5 => Self::Outermost,
            _ => Self::Unknown,
        }
    }
}

/// How to get from a frame to its caller's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rule {
    pub(super) return_slot: i32,
    pub(super) caller_sp: i32,
    /// Where the caller's frame pointer is, from the return address. Zero if still in its register.
    pub(super) fp_slot: i16,
    pub(super) kind: Kind,
}

const ADDRESS_SIZE: u8 = size_of::<usize>() as u8;

impl Rule {
    pub(super) const UNKNOWN: Self = Self::only(Kind::Unknown);

    const fn only(kind: Kind) -> Self {
        Self {
            return_slot: 0,
            caller_sp: 0,
            fp_slot: 0,
            kind,
        }
    }

    /// The rule for the instruction at `pc`, if its module has one that fits.
    #[inline(never)]
    pub(super) fn at(pc: usize, image: &Image) -> Option<Self> {
        let index = image.eh_frame_hdr()?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(index.as_ptr().addr() as u64);
        let index = EhFrameHdr::new(index, NativeEndian)
            .parse(&bases, ADDRESS_SIZE)
            .ok()?;
        let start = index.eh_frame_ptr().direct().ok()?;
        let bases = bases.set_eh_frame(start);
        let mut section = EhFrame::new(image.rest_of_segment(start as usize)?, NativeEndian);
        section.set_vendor(arch::VENDOR);
        let function = (index.table()?)
            .fde_for_address(&section, &bases, pc as u64, EhFrame::cie_from_offset)
            .ok()?;
        if function.is_signal_trampoline() {
            return Some(Self::only(Kind::Signal));
        }
        Self::from_row(Row::at(pc as u64, &function, &section, &bases)?, &section)
    }

    fn from_row(row: Row, section: &EhFrame<Bytes>) -> Option<Self> {
        let return_offset = match row.return_address {
            Place::Undefined => return Some(Self::only(Kind::Outermost)),
            Place::Saved(offset) => offset,
            _ => return None,
        };
        let (kind, return_slot, caller_sp, fp_slot);
        match (row.cfa, row.frame_pointer) {
            (Place::Sum(register, offset), saved_fp) => {
                kind = match register {
                    STACK_POINTER => Kind::FromSp,
                    FRAME_POINTER => Kind::FromFp,
                    _ => return None,
                };
                fp_slot = match saved_fp {
                    Place::Unchanged => 0,
                    Place::Saved(offset) => offset.checked_sub(return_offset)?,
                    _ => return None,
                };
                (return_slot, caller_sp) = (offset.checked_add(return_offset)?, offset);
            }
            (Place::Expression(cfa), Place::Expression(saved_fp)) => {
                kind = Kind::Realigned;
                caller_sp = offset_from_fp(&cfa, section, true)?;
                fp_slot = offset_from_fp(&saved_fp, section, false)?;
                return_slot = return_offset;
            }
            _ => return None,
        }
        Some(Self {
            return_slot: return_slot.try_into().ok()?,
            caller_sp: caller_sp.try_into().ok()?,
            fp_slot: fp_slot.try_into().ok()?,
            kind,
        })
    }
}

/// The `n` of an expression that is exactly `fp + n`, or `*(fp + n)` if `dereferenced`.
fn offset_from_fp(
    expression: &UnwindExpression<usize>,
    section: &EhFrame<Bytes>,
    dereferenced: bool,
) -> Option<i64> {
    let encoding = gimli::Encoding {
        address_size: ADDRESS_SIZE,
        format: gimli::Format::Dwarf32,
        version: 4,
    };
    let mut code = expression.get(section).ok()?.0;
    let rest: &[u8] = match dereferenced {
        true => &[gimli::DW_OP_deref.0],
        false => &[],
    };
    match Operation::parse(&mut code, encoding).ok()? {
        Operation::RegisterOffset {
            register: FRAME_POINTER,
            offset,
            ..
        } if code.slice() == rest => Some(offset),
        _ => None,
    }
}
