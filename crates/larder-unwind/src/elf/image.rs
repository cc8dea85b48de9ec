//! An ELF file as the loader has mapped it.

use std::ffi::{CStr, c_char};
use std::{ptr, slice};

use libc::{PF_R, PF_X, PT_GNU_EH_FRAME, PT_LOAD, PT_NOTE};

#[cfg(target_pointer_width = "32")]
pub(super) use libc::{Elf32_Ehdr as FileHeader, Elf32_Phdr as ProgramHeader};
#[cfg(target_pointer_width = "64")]
pub(super) use libc::{Elf64_Ehdr as FileHeader, Elf64_Phdr as ProgramHeader};

const NT_GNU_BUILD_ID: usize = 3;

pub(super) struct Image {
    bias: usize,
    headers: *const [ProgramHeader],
    name: *const c_char,
}

impl Image {
    /// # Safety
    ///
    /// The arguments are the loader's, for a module that stays loaded while this value lives.
    pub(super) unsafe fn new(
        bias: usize,
        headers: *const [ProgramHeader],
        name: *const c_char,
    ) -> Self {
        Self {
            bias,
            headers,
            name,
        }
    }

    /// What the loader has added to the file's own addresses.
    pub(super) fn bias(&self) -> usize {
        self.bias
    }

    /// The loader's name for it: maybe relative, and empty for the executable.
    pub(super) fn name(&self) -> &[u8] {
        if self.name.is_null() {
            return &[];
        }
        // SAFETY: the loader keeps the string while the module is loaded.
        unsafe { CStr::from_ptr(self.name) }.to_bytes()
    }

    fn headers(&self, kind: u32) -> impl Iterator<Item = &ProgramHeader> {
        // SAFETY: the headers are mapped while the module is loaded.
        let headers = unsafe { &*self.headers };
        headers.iter().filter(move |header| header.p_type == kind)
    }

    fn start_of(&self, header: &ProgramHeader) -> usize {
        self.bias.wrapping_add(header.p_vaddr as usize)
    }

    /// The address of its first segment.
    pub(super) fn start(&self) -> Option<usize> {
        self.headers(PT_LOAD)
            .next()
            .map(|first| self.start_of(first))
    }

    /// The bytes from `address` to the end of its segment, if that has the permission.
    fn room_after(&self, address: usize, permission: u32) -> Option<usize> {
        self.headers(PT_LOAD).find_map(|segment| {
            let depth = address.wrapping_sub(self.start_of(segment));
            let room = (segment.p_filesz as usize).checked_sub(depth)?;
            (room > 0 && segment.p_flags & permission != 0).then_some(room)
        })
    }

    /// Whether any of its code or data is there.
    pub(super) fn holds(&self, address: usize) -> bool {
        (self.headers(PT_LOAD))
            .any(|it| address.wrapping_sub(self.start_of(it)) < it.p_memsz as usize)
    }

    pub(super) fn has_code_at(&self, address: usize) -> bool {
        self.room_after(address, PF_X).is_some()
    }

    /// For data whose length no header gives.
    pub(super) fn rest_of_segment(&self, address: usize) -> Option<&[u8]> {
        self.bytes(address, usize::MAX)
    }

    fn bytes(&self, address: usize, at_most: usize) -> Option<&[u8]> {
        let len = self.room_after(address, PF_R)?.min(at_most);
        // SAFETY: the range is in a readable segment, and callers ask for constant data.
        Some(unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(address), len) })
    }

    fn contents(&self, header: &ProgramHeader) -> Option<&[u8]> {
        self.bytes(self.start_of(header), header.p_filesz as usize)
    }

    pub(super) fn eh_frame_hdr(&self) -> Option<&[u8]> {
        self.contents(self.headers(PT_GNU_EH_FRAME).next()?)
    }

    /// Empty if it has none.
    pub(super) fn build_id(&self) -> &[u8] {
        self.headers(PT_NOTE)
            .find_map(|notes| build_id_in(self.contents(notes)?, notes.p_align == 8))
            .unwrap_or_default()
    }
}

fn build_id_in(mut notes: &[u8], wide: bool) -> Option<&[u8]> {
    let align = if wide { 8 } else { 4 };
    loop {
        let field = |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?) as usize);
        let (name_end, len, kind) = (12 + field(0)?, field(4)?, field(8)?);
        let start = name_end.next_multiple_of(align);
        if kind == NT_GNU_BUILD_ID && notes.get(12..name_end)? == b"GNU\0" {
            return notes.get(start..start + len);
        }
        notes = notes.get((start + len).next_multiple_of(align)..)?;
    }
}
