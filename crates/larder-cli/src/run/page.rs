//! The page in which the program's processes leave their figures.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::ptr;

use super::check;
use larder_protocol::{Page, PageAddress};

pub struct SharedPage {
    /// Processes reach the page through this descriptor's entry in `/proc`.
    _file: File,
    address: PageAddress,
    page: &'static Page,
}

impl SharedPage {
    pub fn new() -> io::Result<Self> {
        let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
        // SAFETY: the descriptor is new, and has no other owner.
        let file =
            unsafe { File::from_raw_fd(check(libc::memfd_create(c"larder-run".as_ptr(), flags))?) };
        file.set_len(size_of::<Page>() as u64)?;
        let (fd, status) = (file.as_raw_fd(), file.metadata()?);
        // SAFETY: the file is sealed at the size of a `Page`, any bytes are valid for its atomics,
        // and it is never unmapped.
        let page = unsafe {
            check(libc::fcntl(fd, libc::F_ADD_SEALS, libc::F_SEAL_SHRINK))?;
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let page = libc::mmap(
                ptr::null_mut(),
                size_of::<Page>(),
                access,
                libc::MAP_SHARED,
                fd,
                0,
            );
            if page == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            &*page.cast::<Page>()
        };
        let address = PageAddress {
            owner: std::process::id(),
            fd,
            device: status.dev(),
            inode: status.ino(),
        };
        Ok(Self {
            _file: file,
            address,
            page,
        })
    }

    pub fn address(&self) -> PageAddress {
        self.address
    }

    pub fn get(&self) -> &Page {
        self.page
    }
}
