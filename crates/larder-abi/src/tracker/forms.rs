//! The tracker's values, as they cross between modules.

use std::io::{self, ErrorKind};
use std::ops::Range;

use crate::wire::{self, Borrowed, MaybeSize, Slice, Text};
use larder_track::{
    BlockState, Call, Category, Fault, FaultKind, OverBudget, PoolSnapshot, PoolStats, Stack,
};

macro_rules! borrowed {
    ($($form:ident),*) => {$(
        impl Borrowed for $form<'static> {
            type Form<'a> = $form<'a>;
        }
    )*};
}
borrowed!(StackForm, CallForm, SiteForm, PoolForm, IoErrorForm);

impl<T> Borrowed for Slice<'static, T> {
    type Form<'a> = Slice<'a, T>;
}

#[inline]
pub fn category(index: u32) -> Category {
    Category::from_index(index).unwrap_or(Category::OVERFLOW)
}

/// How many categories a guest before version 1.3 can tell apart.
pub(crate) const BYTE_CATEGORIES: usize = 252;

/// A category as such a guest knows it.
pub(crate) fn as_byte(category: Category) -> u8 {
    match category.index() {
        index @ ..BYTE_CATEGORIES => index as u8,
        _ => Category::OVERFLOW.index() as u8,
    }
}

/// Addresses, which only the host can read.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct StackForm<'a>(Slice<'a, u64>);

impl<'a> StackForm<'a> {
    pub fn new(stack: &'a Stack) -> Self {
        Self(Slice::new(stack.bits()))
    }

    fn optional(stack: Option<&'a Stack>) -> Self {
        Self(Slice::new(stack.map_or(&[], Stack::bits)))
    }

    pub fn get(self) -> Stack {
        Stack::from_bits(self.0.get())
    }

    fn unless_empty(self) -> Option<Stack> {
        (!self.0.get().is_empty()).then(|| self.get())
    }
}

/// What is not known is empty or zero.
#[repr(C)]
pub struct CallForm<'a> {
    text: Text<'a>,
    function: Text<'a>,
    file: Text<'a>,
    module: Text<'a>,
    offset: u64,
    line: u32,
}

impl<'a> CallForm<'a> {
    pub fn new(call: &'a Call) -> Self {
        let text = |text: Option<&'a str>| Text::new(text.unwrap_or_default());
        Self {
            text: Text::new(&call.text),
            function: text(call.function.as_deref()),
            file: text(call.file.as_deref()),
            module: text(call.module.as_deref()),
            offset: call.offset,
            line: call.line.unwrap_or(0),
        }
    }

    pub fn get(&self) -> Call {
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

#[cfg(feature = "stacks")]
pub const RANKS: [larder_track::Rank; 4] = {
    use larder_track::Rank::{AllocatedBytes, Allocations, LiveBlocks, LiveBytes};
    [LiveBytes, LiveBlocks, AllocatedBytes, Allocations]
};

macro_rules! site_form {
    ($($figure:ident),*) => {
        #[repr(C)]
        pub struct SiteForm<'a> {
            pub stack: StackForm<'a>,
            $(pub $figure: u64,)*
            byte_category: u8,
            pub category: u32,
        }

        #[cfg(feature = "stacks")]
        impl<'a> SiteForm<'a> {
            pub(crate) fn new(site: &'a larder_track::Site) -> Self {
                Self {
                    stack: StackForm::new(&site.stack),
                    $($figure: site.$figure,)*
                    byte_category: as_byte(site.category),
                    category: site.category.index() as u32,
                }
            }
        }
    };
}
site_form!(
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
pub struct Run {
    start: u64,
    end: u64,
    state: u32,
}

impl Run {
    pub fn new((range, state): &(Range<u64>, BlockState)) -> Self {
        Self {
            start: range.start,
            end: range.end,
            state: wire::number(&STATES, *state),
        }
    }

    pub fn get(&self) -> (Range<u64>, BlockState) {
        let state = wire::numbered(&STATES, self.state).unwrap_or(BlockState::Used);
        (self.start..self.end, state)
    }
}

const POOL_FIGURES: usize = size_of::<PoolStats>() / size_of::<u64>();

/// A guest's [`PoolStats`], of which an earlier version has fewer figures. The rest are zero.
#[repr(transparent)]
pub struct PoolStatsForm<'a>(Slice<'a, u64>);

impl<'a> PoolStatsForm<'a> {
    pub fn new(stats: &'a PoolStats) -> Self {
        // SAFETY: it is `repr(C)`, and each field is a `u64`.
        let figures = unsafe { &*std::ptr::from_ref(stats).cast::<[u64; POOL_FIGURES]>() };
        Self(Slice::new(figures))
    }

    pub fn get(self) -> PoolStats {
        let given = self.0.get();
        let figures = std::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
        // SAFETY: as in `new`.
        unsafe { std::mem::transmute::<[u64; POOL_FIGURES], PoolStats>(figures) }
    }
}

#[repr(C)]
pub struct PoolForm<'a> {
    name: Text<'a>,
    stats: &'a PoolStats,
    map: Slice<'a, Run>,
    /// Guests of version 1.0 read these, to no effect.
    unused: [u64; 2],
}

impl<'a> PoolForm<'a> {
    pub(crate) fn new(name: &'a str, stats: &'a PoolStats, map: &'a [Run]) -> Self {
        Self {
            name: Text::new(name),
            stats,
            map: Slice::new(map),
            unused: [0; 2],
        }
    }

    pub fn get(&self) -> PoolSnapshot {
        let map = self.map.get().iter().map(Run::get).collect();
        larder_track::pools::snapshot(self.name.get(), *self.stats, map)
    }
}

#[repr(C)]
pub struct OverBudgetForm {
    budget: u64,
    live_bytes: u64,
    byte_category: u8,
    category: u32,
}

impl OverBudgetForm {
    pub fn new(event: &OverBudget) -> Self {
        Self {
            budget: event.budget,
            live_bytes: event.live_bytes,
            byte_category: as_byte(event.category),
            category: event.category.index() as u32,
        }
    }

    pub fn get(&self) -> OverBudget {
        OverBudget {
            category: category(self.category),
            budget: self.budget,
            live_bytes: self.live_bytes,
        }
    }
}

const FAULT_KINDS: [FaultKind; 10] = [
    FaultKind::DoubleFree,
    FaultKind::ForeignFree,
    FaultKind::ForbiddenAllocation,
    FaultKind::Overflow,
    FaultKind::Underflow,
    FaultKind::WriteAfterFree,
    FaultKind::ScratchOrder,
    FaultKind::StaleFrameMemory,
    FaultKind::WrongSize,
    FaultKind::MissedFiberSwitch,
];

#[repr(C)]
pub struct FaultForm<'a> {
    kind: u32,
    address: usize,
    size: MaybeSize,
    stack: StackForm<'a>,
    allocated_at: StackForm<'a>,
    freed_at: StackForm<'a>,
    detail: Text<'a>,
}

impl<'a> FaultForm<'a> {
    pub fn new(fault: &'a Fault) -> Self {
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
    pub fn get(&self) -> Option<Fault> {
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

const ERROR_KINDS: [ErrorKind; 14] = [
    ErrorKind::Other,
    ErrorKind::Unsupported,
    ErrorKind::InvalidInput,
    ErrorKind::ResourceBusy,
    ErrorKind::OutOfMemory,
    ErrorKind::TimedOut,
    ErrorKind::NotFound,
    ErrorKind::PermissionDenied,
    ErrorKind::StorageFull,
    ErrorKind::IsADirectory,
    ErrorKind::NotADirectory,
    ErrorKind::ReadOnlyFilesystem,
    ErrorKind::FileTooLarge,
    ErrorKind::InvalidData,
];

#[repr(C)]
pub struct IoErrorForm<'a> {
    text: Text<'a>,
    kind: u32,
    /// The system's code, or zero.
    code: i32,
}

impl<'a> IoErrorForm<'a> {
    pub(crate) fn new(error: &io::Error, text: &'a str) -> Self {
        Self {
            text: Text::new(text),
            kind: wire::number(&ERROR_KINDS, error.kind()) % ERROR_KINDS.len() as u32,
            code: error.raw_os_error().unwrap_or(0),
        }
    }

    pub fn get(&self) -> io::Error {
        let kind = wire::numbered(&ERROR_KINDS, self.kind).unwrap_or(ErrorKind::Other);
        match self.code {
            0 => io::Error::new(kind, self.text.get()),
            code => io::Error::from_raw_os_error(code),
        }
    }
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
