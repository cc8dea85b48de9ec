//! What a range allocator needs from the owner of the memory.

use super::RangeError;

/// Supplies the chunks of a [`RangeAllocator`](super::RangeAllocator), and gives offsets in them a
/// meaning. The allocator deals in offsets alone, so a wrong answer here cannot corrupt it.
pub trait Backend {
    /// One chunk's memory, such as a device allocation.
    type Chunk;
    /// An address in a chunk, such as a buffer and an offset.
    type Pointer;
    /// Orders chunks and addresses.
    type Key: Ord;
    /// What the back end keeps with each allocation.
    type Data;
    /// Why a chunk could not be created.
    type Error;

    /// The size of a chunk: a multiple of the minimum alignment. It is read once.
    fn chunk_size(&self) -> u64;

    /// The power of two that every offset and size is rounded up to. It is read once.
    fn min_alignment(&self) -> u64;

    /// What a chunk's start is aligned to, if that limits the alignment of requests. It is read once.
    fn max_alignment(&self) -> u64 {
        u64::MAX
    }

    /// Creates a chunk. With tiers, the size may be other than [`Self::chunk_size`].
    fn create_chunk(&mut self, size: u64) -> Result<Self::Chunk, Self::Error>;

    /// Releases a chunk that was created with this size.
    fn release_chunk(&mut self, chunk: Self::Chunk, size: u64);

    /// The address at an offset in a chunk.
    fn pointer(&self, chunk: &Self::Chunk, offset: u64) -> Self::Pointer;

    /// The key of an address. A chunk's key is that of its start. It must stay the same, differ from
    /// every other chunk's, and be the greatest that is not above the key of any address in the chunk.
    fn key(&self, address: &Self::Pointer) -> Self::Key;

    /// The offset of an address, if it lies in this chunk.
    fn offset_in(&self, chunk: &Self::Chunk, address: &Self::Pointer) -> Option<u64>;

    /// Makes the data of a new allocation.
    fn attach(&mut self, chunk: &Self::Chunk, offset: u64, size: u64) -> Self::Data;

    /// Takes an allocation's data back, when its memory is free.
    fn detach(&mut self, data: Self::Data) {
        drop(data);
    }

    /// Brings an allocation's data up to date after a move.
    fn moved(&mut self, data: &mut Self::Data, chunk: &Self::Chunk, offset: u64) {
        let _ = (data, chunk, offset);
    }

    /// Hears of each malformed request, bad handle and bad address, before the caller does.
    fn report(&self, misuse: &RangeError<Self::Error>) {
        let _ = misuse;
    }
}
