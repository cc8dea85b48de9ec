//! A used range with the gap after it, and the pointers that link such nodes.

use core::cell::Cell;
use core::ops::Deref;
use core::ptr::NonNull;

use crate::range::store::steps::step;

pub(crate) type NodeId = u32;

/// The tag of a node that stands for no range: a spare one, or the head of a span. The owner's tags
/// are lower.
pub(crate) const NO_RANGE: u32 = u32::MAX;

/// Points at a node, or at a list's link, of the [`Spans`](super::Spans) that holds it. Those never
/// move, and last as long as that does.
pub(super) struct Link<T = Node>(NonNull<T>);

impl<T> Link<T> {
    /// # Safety
    ///
    /// The target belongs to a `Spans`. The link is kept only in that, or for a call of its methods.
    #[inline(always)]
    pub(super) unsafe fn to(target: &T) -> Self {
        Self(NonNull::from(target))
    }
}

impl Link {
    /// The link to the next node in this one's bin.
    #[inline(always)]
    pub(super) fn next_field(self) -> Link<Cell<Link>> {
        Link(NonNull::from(&self.next))
    }
}

impl<T> Deref for Link<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        step();
        // SAFETY: the target outlives the link, and is only ever borrowed as shared.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Clone for Link<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Link<T> {}

impl<T> PartialEq for Link<T> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// One cache line. Its range starts where the gap of the node before it ends.
#[repr(align(64))]
pub(crate) struct Node {
    /// Where its range ends and its gap starts.
    pub(super) end: Cell<u64>,
    pub(super) gap: Cell<u64>,
    pub(super) before: Cell<Link>,
    /// For a spare node, the next spare one.
    pub(super) after: Cell<Link>,
    /// The next in its bin, and the link that leads here. Both point at the sink if it is in none.
    pub(super) next: Cell<Link>,
    pub(super) back: Cell<Link<Cell<Link>>>,
    /// The bin that it is in, or was last.
    pub(super) bin: Cell<u16>,
    pub(super) align_bits: Cell<u8>,
    id: NodeId,
    pub(super) generation: Cell<u32>,
    pub(super) tag: Cell<u32>,
}

impl Node {
    /// # Safety
    ///
    /// Its links are set before they are followed.
    pub(super) unsafe fn unlinked(id: NodeId) -> Self {
        let nowhere = || Cell::new(Link(NonNull::dangling()));
        Self {
            end: Cell::new(0),
            gap: Cell::new(0),
            before: nowhere(),
            after: nowhere(),
            next: nowhere(),
            back: Cell::new(Link(NonNull::dangling())),
            bin: Cell::new(0),
            align_bits: Cell::new(0),
            id,
            generation: Cell::new(0),
            tag: Cell::new(NO_RANGE),
        }
    }

    #[inline(always)]
    pub(crate) fn id(&self) -> NodeId {
        self.id
    }

    /// How many ranges it has stood for before.
    #[inline(always)]
    pub(crate) fn generation(&self) -> u32 {
        self.generation.get()
    }

    #[inline(always)]
    pub(crate) fn tag(&self) -> u32 {
        self.tag.get()
    }

    /// The alignment that its range was asked for with.
    pub(crate) fn align(&self) -> u64 {
        1 << self.align_bits.get()
    }

    /// Where its range starts.
    #[inline(always)]
    pub(crate) fn offset(&self) -> u64 {
        self.before.get().gap_end()
    }

    /// Its range's size.
    #[inline(always)]
    pub(crate) fn size(&self) -> u64 {
        self.end.get() - self.offset()
    }

    #[inline(always)]
    pub(super) fn gap_end(&self) -> u64 {
        self.end.get() + self.gap.get()
    }

    #[inline(always)]
    pub(super) fn padding(&self, align: u64) -> u64 {
        self.end.get().wrapping_neg() & (align - 1)
    }

    /// The largest request of an alignment that its gap holds.
    #[inline(always)]
    pub(super) fn room(&self, align: u64) -> u64 {
        self.gap.get().saturating_sub(self.padding(align))
    }

    /// The node that one of its links points at, for as long as this one is borrowed.
    #[inline(always)]
    pub(super) fn follow(link: &Cell<Link>) -> &Self {
        step();
        // SAFETY: a link lies in the `Spans` that holds its target, so that is borrowed too.
        unsafe { link.get().0.as_ref() }
    }
}
