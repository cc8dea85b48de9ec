// A range allocator that destroys itself, and ranges that free themselves.
#ifndef LARDER_RANGES_HPP
#define LARDER_RANGES_HPP

#include "owners.hpp"

namespace larder {

// An allocation of a range allocator, which must outlive it.
class Range : public detail::HandleOwner<larder_ranges, larder_range_handle, larder_ranges_free> {
public:
    using HandleOwner::HandleOwner;

    // Where it is now, which committing a move changes. All zeros if there is none.
    larder_range placement() const noexcept {
        larder_range range{};
        if (*this) larder_ranges_get(allocator_, handle(), &range);
        return range;
    }

    // Leaves this empty now, but keeps the memory until Ranges::retire reaches `fence`.
    larder_status free_after(uint64_t fence) noexcept {
        return end_by([fence](larder_ranges *ranges, larder_range_handle range) {
            return larder_ranges_free_after(ranges, range, fence);
        });
    }
};

// Divides memory that it never touches, such as a GPU's. Any thread may use it.
class Ranges : public detail::AllocatorOwner<larder_ranges, larder_ranges_destroy> {
public:
    Ranges() noexcept = default;
    explicit Ranges(const larder_range_backend &backend,
                    const larder_ranges_options *options = nullptr) noexcept
        : AllocatorOwner(larder_ranges_create(&backend, options)) {}

    // Empty if the request is refused.
    [[nodiscard]] Range try_alloc(uint64_t size, uint64_t align = 0) noexcept {
        larder_range range;
        if (larder_ranges_alloc(get(), size, align, &range) != LARDER_OK) return {};
        return {get(), range.handle};
    }

    // Frees all that waited for a fence of at most `completed`, and says how many ranges that was.
    size_t retire(uint64_t completed) noexcept {
        size_t ended = 0;
        larder_ranges_retire(get(), completed, &ended);
        return ended;
    }

    larder_pool_figures stats() const noexcept { return detail::stats_of(get(), larder_ranges_stats); }
    larder_status check() const noexcept { return larder_ranges_check(get()); }
    larder_status publish() const noexcept { return larder_ranges_publish(get()); }
};

} // namespace larder

#endif
