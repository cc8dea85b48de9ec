//! The tracker's values, as they cross between modules.

use std::ops::Range;

use crate::module::wire::{self, Lent, MaybeSize, Slice, Text};
use crate::track::{BlockState, Call, Category, Fault, FaultKind, OverBudget, PoolStats, Stack};

macro_rules! lent {
    ($($form:ident),*) => {$(
        impl Lent for $form<'static> {
            type Form<'a> = $form<'a>;
        }
    )*};
}
lent!(StackForm, CallForm, SiteForm, PoolForm, IoErrorForm);

pub(super) fn category(index: u8) -> Category {
    Category::from_index(index).unwrap_or(Category::OVERFLOW)
}

/// Addresses, which only the host can read.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct StackForm<'a>(Slice<'a, u64>);

impl<'a> StackForm<'a> {
    pub(super) fn new(stack: &'a Stack) -> Self {
        Self(Slice::new(stack.bits()))
    }

    fn optional(stack: Option<&'a Stack>) -> Self {
        Self(Slice::new(stack.map_or(&[], Stack::bits)))
    }

    pub(super) fn get(self) -> Stack {
        Stack::from_bits(self.0.get())
    }

    fn unless_empty(self) -> Option<Stack> {
        (!self.0.get().is_empty()).then(|| self.get())
    }
}

/// What is not known is empty or zero.
#[repr(C)]
pub(super) struct CallForm<'a> {
    text: Text<'a>,
    function: Text<'a>,
    file: Text<'a>,
    module: Text<'a>,
    offset: u64,
    line: u32,
}

impl<'a> CallForm<'a> {
    pub(super) fn new(call: &'a Call) -> Self {
        let text = |text: Option<&'a str>| Text::new(text.unwrap_or_default());
        Self {
            text: Text::new(&call.text),
            function: text(call.function()),
            file: text(call.file()),
            module: text(call.module()),
            offset: call.offset,
            line: call.line.unwrap_or(0),
        }
    }

    pub(super) fn get(&self) -> Call {
        let owned = |text: Text<'_>| text.unless_empty().map(str::to_owned);
        Call {
            text: self.text.get().to_owned(),
            function: owned(self.function),
            file: owned(self.file),
            module: owned(self.module),
            offset: self.offset,
            line: Some(self.line).filter(|&line| line > 0),
        }
    }
}

#[repr(C)]
pub(super) struct SiteForm<'a> {
    stack: StackForm<'a>,
    figures: [u64; 8],
    category: u8,
}

#[cfg(feature = "stacks")]
pub(super) const RANKS: [crate::track::Rank; 4] = {
    use crate::track::Rank::{AllocatedBytes, Allocations, LiveBlocks, LiveBytes};
    [LiveBytes, LiveBlocks, AllocatedBytes, Allocations]
};

#[cfg(feature = "stacks")]
macro_rules! site_figures {
    ($($figure:ident),*) => {
        impl<'a> SiteForm<'a> {
            pub(super) fn new(site: &'a crate::track::Site) -> Self {
                Self {
                    stack: StackForm::new(&site.stack),
                    figures: [$(site.$figure),*],
                    category: site.category.index() as u8,
                }
            }

            pub(super) fn get(&self) -> crate::track::Site {
                let [$($figure),*] = self.figures;
                let (category, stack) = (category(self.category), self.stack.get());
                crate::track::Site { category, stack, $($figure),* }
            }
        }
    };
}
#[cfg(feature = "stacks")]
site_figures!(
    live_blocks,
    live_bytes,
    peak_blocks,
    allocations,
    allocated_bytes,
    reallocs,
    freed_in_frame,
    freed_on_thread
);

const STATES: [BlockState; 4] = [
    BlockState::Used,
    BlockState::Free,
    BlockState::Purgeable,
    BlockState::Pinned,
];

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Run {
    start: u64,
    end: u64,
    state: u32,
}

impl Run {
    pub(super) fn new((range, state): &(Range<u64>, BlockState)) -> Self {
        Self {
            start: range.start,
            end: range.end,
            state: wire::number(&STATES, *state),
        }
    }

    pub(super) fn get(&self) -> (Range<u64>, BlockState) {
        let state = wire::numbered(&STATES, self.state).unwrap_or(BlockState::Used);
        (self.start..self.end, state)
    }
}

const POOL_FIGURES: usize = size_of::<PoolStats>() / size_of::<u64>();

/// A guest's [`PoolStats`], of which an earlier version has fewer figures. The rest are zero.
#[repr(transparent)]
pub(super) struct PoolStatsForm<'a>(Slice<'a, u64>);

impl<'a> PoolStatsForm<'a> {
    pub(super) fn new(stats: &'a PoolStats) -> Self {
        // SAFETY: it is `repr(C)`, and each field is a `u64`.
        let figures = unsafe { &*std::ptr::from_ref(stats).cast::<[u64; POOL_FIGURES]>() };
        Self(Slice::new(figures))
    }

    pub(super) fn get(self) -> PoolStats {
        let given = self.0.get();
        let figures = std::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
        // SAFETY: as in `new`.
        unsafe { std::mem::transmute::<[u64; POOL_FIGURES], PoolStats>(figures) }
    }
}

#[repr(C)]
pub(super) struct PoolForm<'a> {
    pub(super) name: Text<'a>,
    pub(super) stats: &'a PoolStats,
    pub(super) map: Slice<'a, Run>,
    pub(super) version: u64,
    pub(super) id: u32,
}

#[repr(C)]
pub(super) struct OverBudgetForm {
    budget: u64,
    live_bytes: u64,
    category: u8,
}

impl OverBudgetForm {
    pub(super) fn new(event: &OverBudget) -> Self {
        Self {
            budget: event.budget,
            live_bytes: event.live_bytes,
            category: event.category.index() as u8,
        }
    }

    pub(super) fn get(&self) -> OverBudget {
        OverBudget {
            category: category(self.category),
            budget: self.budget,
            live_bytes: self.live_bytes,
        }
    }
}

const FAULT_KINDS: [FaultKind; 8] = [
    FaultKind::DoubleFree,
    FaultKind::ForeignFree,
    FaultKind::ForbiddenAllocation,
    FaultKind::Overflow,
    FaultKind::Underflow,
    FaultKind::WriteAfterFree,
    FaultKind::ScratchOrder,
    FaultKind::StaleFrameMemory,
];

#[repr(C)]
pub(super) struct FaultForm<'a> {
    kind: u32,
    address: usize,
    size: MaybeSize,
    stack: StackForm<'a>,
    allocated_at: StackForm<'a>,
    freed_at: StackForm<'a>,
    detail: Text<'a>,
}

impl<'a> FaultForm<'a> {
    pub(super) fn new(fault: &'a Fault) -> Self {
        Self {
            kind: wire::number(&FAULT_KINDS, fault.kind),
            address: fault.address,
            size: MaybeSize::new(fault.size),
            stack: StackForm::new(&fault.stack),
            allocated_at: StackForm::optional(fault.allocated_at()),
            freed_at: StackForm::optional(fault.freed_at()),
            detail: Text::new(fault.detail().unwrap_or_default()),
        }
    }

    /// `None` for a kind from a later version.
    pub(super) fn get(&self) -> Option<Fault> {
        Some(Fault {
            kind: wire::numbered(&FAULT_KINDS, self.kind)?,
            address: self.address,
            size: self.size.get(),
            stack: self.stack.get(),
            allocated_at: self.allocated_at.unless_empty(),
            freed_at: self.freed_at.unless_empty(),
            detail: self.detail.unless_empty().map(str::to_owned),
        })
    }
}

#[repr(C)]
pub(super) struct IoErrorForm<'a> {
    pub(super) text: Text<'a>,
    pub(super) kind: u32,
    /// The system's code, or zero.
    pub(super) code: i32,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_earlier_guests_pool_has_zero_for_the_figures_that_it_lacks() {
        let mut expected = PoolStats::default();
        (expected.capacity, expected.used) = (9, 5);
        assert_eq!(PoolStatsForm(Slice::new(&[9, 5, 7][..2])).get(), expected);
    }
}
