// Bytes that count under a category, though they are no heap blocks of its own.
#ifndef LARDER_CHARGE_HPP
#define LARDER_CHARGE_HPP

#include "support.hpp"

#include <cstdint>
#include <utility>

namespace larder {

// Keeps bytes charged to a category until it is destroyed. `larder_charge` explains `backing`.
class Charge {
public:
    Charge() noexcept = default;
    explicit Charge(larder_category category, larder_category backing = LARDER_NO_CATEGORY) noexcept
        : category_(category), backing_(backing) {}
    Charge(Charge &&other) noexcept
        : category_(other.category_), backing_(other.backing_),
          bytes_(std::exchange(other.bytes_, 0)) {}
    Charge &operator=(Charge other) noexcept {
        std::swap(category_, other.category_);
        std::swap(backing_, other.backing_);
        std::swap(bytes_, other.bytes_);
        return *this;
    }
    ~Charge() {
        if (bytes_ > 0) set(0);
    }

    // Changes how many bytes are charged. On failure they stay as they were.
    larder_status set(std::uint64_t bytes) noexcept {
        const std::int64_t wanted = bytes > INT64_MAX ? INT64_MAX : static_cast<std::int64_t>(bytes);
        const larder_status status = larder_charge(category_, backing_, wanted - bytes_);
        if (status == LARDER_OK) bytes_ = wanted;
        return status;
    }

    std::uint64_t bytes() const noexcept { return static_cast<std::uint64_t>(bytes_); }
    larder_category category() const noexcept { return category_; }

private:
    larder_category category_ = LARDER_CATEGORY_NONE, backing_ = LARDER_NO_CATEGORY;
    std::int64_t bytes_ = 0;
};

} // namespace larder

#endif
