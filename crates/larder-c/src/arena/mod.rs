//! Linear and block arenas.

use std::cell::{Ref, RefCell, RefMut};
use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::slice;

use larder::arena::{ArenaError, BlockArena, LinearArena, Mark, Oversized};
use larder::track::Pool;
use larder::{Borrowed, PoolStats};

use crate::arguments::{self, Versioned, invalid};
use crate::backing::Backing;
use crate::object::{self, Object};
use crate::status::{Failed, LARDER_BUSY, LARDER_OUT_OF_MEMORY, Outcome, fail, or_null};

/// A request that is larger than a block gets its own, which the rewind frees.
pub const LARDER_OVERSIZED_OWN_BLOCK: u32 = 0;
/// A request that is larger than a block gets a larger one, which is kept.
pub const LARDER_OVERSIZED_KEEP: u32 = 1;
/// A request that is larger than a block is refused, unless it fits a reserve.
pub const LARDER_OVERSIZED_REFUSE: u32 = 2;

/// A linear or a block arena. One thread at a time may use it. A handler that runs while it grows
/// may allocate from it, but gets `LARDER_BUSY` from a call that would free its memory.
pub struct larder_arena(RefCell<State>);

struct State {
    kind: Kind,
    pool: Option<Pool>,
}

enum Kind {
    Borrowed(LinearArena<Borrowed<'static>>),
    Owned(LinearArena<Backing>),
    Blocks(BlockArena<Backing>),
}

/// The kinds have methods of the same names, but no trait for them.
macro_rules! any_kind {
    ($kind:expr, |$arena:ident| $work:expr) => {
        match $kind {
            Kind::Borrowed($arena) => $work,
            Kind::Owned($arena) => $work,
            Kind::Blocks($arena) => $work,
        }
    };
}

mod calls;

impl Object for larder_arena {
    const NAME: &str = "larder_arena";
}

/// Zero is the default of each field. A linear arena heeds only the name.
#[repr(C)]
pub struct larder_arena_options {
    /// Set by `LARDER_INIT`.
    pub struct_size: usize,
    /// If it is not null, the tracker shows the arena as a pool of this name.
    pub name: *const c_char,
    /// How many bytes each new block can hand out: about 64 KiB by default.
    pub block_size: usize,
    /// The most that all blocks can hand out together: no limit by default.
    pub limit: usize,
    /// One of `LARDER_OVERSIZED_…`.
    pub oversized: usize,
}

// SAFETY: it is `repr(C)`, starts with its size, and any bytes are valid for its fields.
unsafe impl Versioned for larder_arena_options {}

fn refusal(error: ArenaError) -> Failed {
    fail(LARDER_OUT_OF_MEMORY, error)
}

/// # Safety
///
/// `options` is null, or points to options of the size that they state.
unsafe fn create(
    options: *const larder_arena_options,
    make: impl FnOnce(&larder_arena_options) -> Outcome<Kind>,
) -> *mut larder_arena {
    or_null(|| {
        // SAFETY: passed on to the caller, and zeros are the defaults.
        let (options, name) = unsafe {
            let options = match options.is_null() {
                true => std::mem::zeroed(),
                false => arguments::read(options, "options")?,
            };
            let name = (!options.name.is_null()).then(|| arguments::text(options.name, "name"));
            (options, name.transpose()?)
        };
        let kind = make(&options)?;
        let pool = name.map(|name| Pool::new(&name));
        let state = State { kind, pool };
        state.publish();
        larder::scope!("Arenas");
        object::create(larder_arena(RefCell::new(state)))
    })
}

/// # Safety
///
/// `block` is null, or is lent until the arena is destroyed.
unsafe fn linear(block: *mut c_void, size: usize) -> Outcome<Kind> {
    if block.is_null() {
        return LinearArena::with_capacity_in(size, Backing)
            .map(Kind::Owned)
            .map_err(refusal);
    }
    if size > isize::MAX as usize || block.addr().checked_add(size).is_none() {
        return Err(invalid(format_args!(
            "no block at {block:p} can have {size} bytes"
        )));
    }
    // SAFETY: passed on to the caller.
    let block = unsafe { slice::from_raw_parts_mut(block.cast::<MaybeUninit<u8>>(), size) };
    Ok(Kind::Borrowed(LinearArena::new(block)))
}

fn blocks(options: &larder_arena_options) -> Outcome<Kind> {
    let policy = options.oversized;
    let mut arena = BlockArena::new_in(Backing).with_oversized(match u32::try_from(policy) {
        Ok(LARDER_OVERSIZED_OWN_BLOCK) => Oversized::OwnBlock,
        Ok(LARDER_OVERSIZED_KEEP) => Oversized::Keep,
        Ok(LARDER_OVERSIZED_REFUSE) => Oversized::Refuse,
        _ => {
            return Err(invalid(format_args!(
                "`oversized` is {policy}, which is no policy"
            )));
        }
    });
    if options.block_size > 0 {
        arena = arena.with_block_size(options.block_size);
    }
    if options.limit > 0 {
        arena = arena.with_limit(options.limit);
    }
    Ok(Kind::Blocks(arena))
}

#[cold]
fn busy() -> Failed {
    fail(LARDER_BUSY, "the arena is in the middle of another call")
}

/// # Safety
///
/// As for [`object::open`], and no other thread uses the arena.
unsafe fn shared<'a>(arena: *const larder_arena) -> Outcome<Ref<'a, State>> {
    // SAFETY: passed on to the caller.
    let arena = unsafe { object::open(arena)?.as_ref() };
    arena.0.try_borrow().map_err(|_| busy())
}

/// # Safety
///
/// As for [`shared`].
unsafe fn exclusive<'a>(arena: *mut larder_arena) -> Outcome<RefMut<'a, State>> {
    // SAFETY: passed on to the caller.
    let arena = unsafe { object::open(arena)?.as_ref() };
    arena.0.try_borrow_mut().map_err(|_| busy())
}

impl State {
    fn mark(&self) -> Mark {
        any_kind!(&self.kind, |arena| arena.mark())
    }

    fn publish(&self) -> Option<()> {
        let pool = self.pool.as_ref()?;
        any_kind!(&self.kind, |arena| pool.watch(arena));
        Some(())
    }

    fn stats(&self) -> PoolStats {
        any_kind!(&self.kind, |arena| arena.stats())
    }
}

/// An arena over one fixed block: the caller's, which must outlast it, or with a null `block` one
/// from the heap. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_arena_create_linear(
    block: *mut c_void,
    size: usize,
    options: *const larder_arena_options,
) -> *mut larder_arena {
    // SAFETY: passed on to the caller.
    unsafe { create(options, |_| linear(block, size)) }
}

/// An arena that takes blocks from the heap as it needs them, and keeps them. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_arena_create(
    options: *const larder_arena_options,
) -> *mut larder_arena {
    // SAFETY: passed on to the caller.
    unsafe { create(options, blocks) }
}
