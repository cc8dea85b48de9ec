//! Stamps on Windows and Apple's systems: records in a section of their own, between which a linker may pad.
//!
//! None of them can hold a module in place without side effects, so its memory is copied through
//! the kernel, which fails where a read would fault.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::{self, NonNull};

use super::modules::copy_if_mapped;
use super::{Role, Stamp};

const OWNER: [u8; 8] = *b"Larder\0\0";
const COPY: u32 = 1;
const ROLE: u32 = 2;
/// `larder/stamp.h` writes this one, with no entry.
const USER: u32 = 3;
const ALIGN: usize = 4;

/// What each stamp starts with.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Head {
    owner: [u8; 8],
    kind: u32,
    value: u32,
}

impl Head {
    pub const fn new(role: Role) -> Self {
        Self {
            owner: OWNER,
            kind: ROLE,
            value: role as u32,
        }
    }
}

#[repr(C)]
pub struct CopyStamp<T: 'static>(Head, &'static T);

impl<T> CopyStamp<T> {
    pub const fn new(version: u32, entry: &'static T) -> Self {
        Self(
            Head {
                owner: OWNER,
                kind: COPY,
                value: version,
            },
            entry,
        )
    }
}

/// Stamps this module as holding a copy with this version and entry.
#[macro_export]
macro_rules! stamp_copy {
    ($version:expr, $entry:path) => {
        $crate::__stamp!(
            $crate::stamp_section::CopyStamp<Entry>,
            $crate::stamp_section::CopyStamp::new($version, &$entry)
        );
    };
}
pub use stamp_copy;

/// Stamps this module with a [`Role`](crate::Role).
#[macro_export]
macro_rules! stamp_role {
    ($role:ident) => {
        $crate::__stamp!(
            $crate::modules::RoleStamp,
            $crate::modules::RoleStamp::new($crate::Role::$role)
        );
    };
}

/// # Safety
///
/// Any bytes are a valid `T`.
pub(super) unsafe fn read<T>(address: usize) -> Option<T> {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: there is room for the bytes, and all are written on success.
    unsafe {
        copy_if_mapped(address, value.as_mut_ptr().cast::<c_void>(), size_of::<T>())
            .then(|| value.assume_init())
    }
}

pub(super) fn stamps_in(section: Range<usize>) -> impl Iterator<Item = Stamp> {
    let mut at = section.start;
    std::iter::from_fn(move || {
        while section.end.saturating_sub(at) >= size_of::<Head>() {
            // SAFETY: it is plain integers.
            let Head { owner, kind, value } = unsafe { read(at) }?;
            if owner != OWNER {
                at += ALIGN;
                continue;
            }
            at += size_of::<Head>();
            match kind {
                COPY => {
                    // SAFETY: it is an integer.
                    let entry =
                        NonNull::new(ptr::with_exposed_provenance_mut(unsafe { read(at) }?))?;
                    return Some(Stamp::Copy {
                        version: value,
                        entry,
                    });
                }
                ROLE => return Some(Stamp::Role(value)),
                USER => return Some(Stamp::User { version: value }),
                _ => {}
            }
        }
        None
    })
}
