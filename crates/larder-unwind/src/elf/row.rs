//! Runs a function's call frame instructions, for the three values that a walk needs.
//!
//! `gimli` can do that for all registers, but its state takes over 4 KiB of the allocating thread's
//! stack.

use gimli::CallFrameInstruction as Op;
use gimli::{
    BaseAddresses, EhFrame, EndianSlice, FrameDescriptionEntry, NativeEndian, Register,
    UnwindExpression,
};

use super::arch::FRAME_POINTER;

pub(super) type Bytes<'a> = EndianSlice<'a, NativeEndian>;

/// How deeply remembered rows may nest. Compilers use one.
const REMEMBERED: usize = 3;

/// Where a value of the caller's is.
#[derive(Clone, Copy, Default)]
pub(super) enum Place {
    /// Still in its register.
    #[default]
    Unchanged,
    Undefined,
    /// Stored at this offset from the canonical frame address.
    Saved(i64),
    /// For the canonical frame address: a register plus an offset.
    Sum(Register, i64),
    Expression(UnwindExpression<usize>),
    Other,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Row {
    /// The canonical frame address, which is the caller's stack pointer.
    pub(super) cfa: Place,
    pub(super) return_address: Place,
    pub(super) frame_pointer: Place,
}

impl Row {
    /// The row that holds at `pc`, which is in `function`.
    #[inline(never)]
    pub(super) fn at<'a>(
        pc: u64,
        function: &FrameDescriptionEntry<Bytes<'a>>,
        section: &EhFrame<Bytes<'a>>,
        bases: &BaseAddresses,
    ) -> Option<Self> {
        let common = function.cie();
        let scaled = |factored: i64| factored.wrapping_mul(common.data_alignment_factor());
        let (mut row, mut location) = (Self::default(), function.initial_address());
        let (mut remembered, mut depth) = ([row; REMEMBERED], 0usize);
        for is_common in [true, false] {
            let initial = row;
            let mut program = match is_common {
                true => common.instructions(section, bases),
                false => function.instructions(section, bases),
            };
            while location <= pc
                && let Some(op) = program.next().ok()?
            {
                let mut set = |register, place: &dyn Fn(Place) -> Place| {
                    if register == FRAME_POINTER {
                        row.frame_pointer = place(initial.frame_pointer);
                    } else if register == common.return_address_register() {
                        row.return_address = place(initial.return_address);
                    }
                };
                match op {
                    Op::SetLoc { address } => location = address,
                    Op::AdvanceLoc { delta } => {
                        let distance = common.code_alignment_factor().checked_mul(delta.into())?;
                        location = location.checked_add(distance)?;
                    }
                    Op::Undefined { register } => set(register, &|_| Place::Undefined),
                    Op::SameValue { register } => set(register, &|_| Place::Unchanged),
                    Op::Restore { register } => set(register, &|initial| initial),
                    Op::Offset {
                        register,
                        factored_offset: offset,
                    } => set(register, &|_| Place::Saved(scaled(offset as i64))),
                    Op::OffsetExtendedSf {
                        register,
                        factored_offset: offset,
                    } => set(register, &|_| Place::Saved(scaled(offset))),
                    Op::Expression {
                        register,
                        expression,
                    } => set(register, &|_| Place::Expression(expression)),
                    Op::ValOffset { register, .. }
                    | Op::ValOffsetSf { register, .. }
                    | Op::ValExpression { register, .. }
                    | Op::Register {
                        dest_register: register,
                        ..
                    } => set(register, &|_| Place::Other),
                    Op::RememberState => {
                        *remembered.get_mut(depth)? = row;
                        depth += 1;
                    }
                    Op::RestoreState => {
                        depth = depth.checked_sub(1)?;
                        row = remembered[depth];
                    }
                    // A signed return address is masked when it is read.
                    Op::ArgsSize { .. } | Op::NegateRaState | Op::Nop => {}
                    _ => row.cfa = new_cfa(row.cfa, op, scaled)?,
                }
            }
        }
        Some(row)
    }
}

fn new_cfa(old: Place, op: Op<usize>, scaled: impl Fn(i64) -> i64) -> Option<Place> {
    Some(match (op, old) {
        (Op::DefCfa { register, offset }, _) => Place::Sum(register, offset as i64),
        (
            Op::DefCfaSf {
                register,
                factored_offset,
            },
            _,
        ) => Place::Sum(register, scaled(factored_offset)),
        (Op::DefCfaExpression { expression }, _) => Place::Expression(expression),
        (Op::DefCfaRegister { register }, Place::Sum(_, offset)) => Place::Sum(register, offset),
        (Op::DefCfaOffset { offset }, Place::Sum(register, _)) => {
            Place::Sum(register, offset as i64)
        }
        (Op::DefCfaOffsetSf { factored_offset }, Place::Sum(register, _)) => {
            Place::Sum(register, scaled(factored_offset))
        }
        _ => return None,
    })
}
