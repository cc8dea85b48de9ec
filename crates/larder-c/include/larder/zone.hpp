// A zone that destroys itself, blocks that free themselves, and pins that end with their scope.
#ifndef LARDER_ZONE_HPP
#define LARDER_ZONE_HPP

#include "owners.hpp"

namespace larder {

// Keeps a block from being moved, purged or freed. Its zone must outlive it.
class ZonePin : public detail::HandleOwner<larder_zone, larder_zone_handle, larder_zone_unpin> {
public:
    ZonePin() noexcept = default;
    // Pins a block. It is empty if the block has been purged or freed.
    ZonePin(larder_zone *zone, larder_zone_handle block) noexcept {
        void *address = nullptr;
        if (larder_zone_pin(zone, block, &address) == LARDER_OK) *this = {zone, block, address};
    }

    // Null if the pin is empty. A temporary pin would end before its address could be used.
    void *data() const & noexcept { return *this ? address_ : nullptr; }
    void *data() const && = delete;
    size_t size() const noexcept {
        size_t bytes = 0;
        if (*this) larder_zone_size(allocator_, handle(), &bytes);
        return bytes;
    }

private:
    friend class ZoneBlock;
    ZonePin(larder_zone *zone, larder_zone_handle block, void *address) noexcept
        : HandleOwner(zone, block), address_(address) {}

    void *address_ = nullptr;
};

// A block of a zone, which must outlive it. If it ends while it is pinned, its last pin frees it.
class ZoneBlock
    : public detail::HandleOwner<larder_zone, larder_zone_handle, larder_zone_free_when_unpinned> {
public:
    using HandleOwner::HandleOwner;

    // Counts as a use. It is empty if the block has been purged, or freed with its tag.
    [[nodiscard]] ZonePin pin() const noexcept { return {allocator_, handle()}; }

    // Gives a purged block memory again, which is pinned from the start. Empty if that is refused.
    [[nodiscard]] ZonePin refill(larder_zone_request request) noexcept {
        void *address = nullptr;
        request.pinned = &address;
        if (larder_zone_refill(allocator_, handle(), &request) != LARDER_OK) return {};
        return {allocator_, handle(), address};
    }

private:
    friend class Zone;
    ZonePin adopt_pin(void *address) const noexcept { return {allocator_, handle(), address}; }
};

// Blocks in one fixed budget, which are purged and moved to make room. Any thread may use it.
class Zone : public detail::AllocatorOwner<larder_zone, larder_zone_destroy> {
public:
    Zone() noexcept = default;
    explicit Zone(size_t capacity, const larder_zone_options *options = nullptr) noexcept
        : AllocatorOwner(larder_zone_create(capacity, options)) {}

    // A new block and its first pin, so that no thread can purge it before it is filled. Both are
    // empty if the request is refused.
    [[nodiscard]] std::pair<ZoneBlock, ZonePin> try_alloc(larder_zone_request request) noexcept {
        void *address = nullptr;
        request.pinned = &address;
        larder_zone_handle handle;
        if (larder_zone_alloc(get(), &request, &handle) != LARDER_OK) return {};
        ZoneBlock block(get(), handle);
        ZonePin pin = block.adopt_pin(address);
        return {std::move(block), std::move(pin)};
    }

    larder_pool_figures stats() const noexcept { return detail::stats_of(get(), larder_zone_stats); }
    larder_status check() const noexcept { return larder_zone_check(get()); }
    larder_status publish() const noexcept { return larder_zone_publish(get()); }
};

} // namespace larder

#endif
