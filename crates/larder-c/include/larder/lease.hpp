// How scratch containers hold their memory. Nothing here is for use outside these headers.
#ifndef LARDER_LEASE_HPP
#define LARDER_LEASE_HPP

#include "support.hpp"

#include <atomic>
#include <cstdint>
#include <utility>

namespace larder::detail {

// A counted hold on the scratch memory of one mark's containers, which the arena does not reuse
// while any hold lasts. Without a mark it holds nothing, and stands for the heap.
class Lease {
public:
    // 0 is the innermost mark.
    explicit Lease(std::uint64_t mark) noexcept
        : shared_(static_cast<Shared *>(larder_scratch_lease(mark))) {}
    Lease(const Lease &other) noexcept : shared_(other.shared_) {
        if (shared_) shared_->holders.fetch_add(1, std::memory_order_relaxed);
    }
    Lease &operator=(Lease other) noexcept {
        std::swap(shared_, other.shared_);
        return *this;
    }
    ~Lease() {
        if (shared_) shared_->holders.fetch_sub(1, std::memory_order_release);
    }

    // Scratch while the mark is this thread's innermost, and otherwise the heap.
    void *allocate(std::size_t size, std::size_t align) const {
        void *block = larder_scratch_lease_alloc(shared_, size, align);
        return block ? block : detail::allocate(size, align);
    }
    void deallocate(void *block, std::size_t size) const noexcept {
        if (shared_ && !shared_->checks_frees.load(std::memory_order_relaxed)) return;
        if (!larder_scratch_lease_free(shared_, block, size)) larder_free(block);
    }

    bool operator==(const Lease &other) const noexcept { return shared_ == other.shared_; }

private:
    // The start of the library's record.
    struct Shared {
        std::atomic<std::size_t> holders;
        std::atomic<bool> checks_frees;
    };

    Shared *shared_;
};

} // namespace larder::detail

#endif
