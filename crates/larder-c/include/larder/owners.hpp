// What the owners of ranges, zone blocks and device memory share. Nothing here is for use outside them.
#ifndef LARDER_OWNERS_HPP
#define LARDER_OWNERS_HPP

#include "../larder.h"

#include <utility>

namespace larder::detail {

// Owns one of the C API's allocators, or nothing.
template <class Allocator, larder_status (*destroy)(Allocator *)> class AllocatorOwner {
public:
    AllocatorOwner() noexcept = default;
    AllocatorOwner(AllocatorOwner &&other) noexcept
        : allocator_(std::exchange(other.allocator_, nullptr)) {}
    AllocatorOwner &operator=(AllocatorOwner &&other) noexcept {
        AllocatorOwner old(std::move(other));
        std::swap(allocator_, old.allocator_);
        return *this;
    }
    ~AllocatorOwner() { destroy(allocator_); }

    // False if it could not be made. larder_last_message() then says why.
    explicit operator bool() const noexcept { return allocator_ != nullptr; }
    // For the C API's other functions.
    Allocator *get() const noexcept { return allocator_; }

protected:
    explicit AllocatorOwner(Allocator *allocator) noexcept : allocator_(allocator) {}

private:
    Allocator *allocator_ = nullptr;
};

// Owns what a handle names, or nothing. Its allocator must outlive it.
template <class Allocator, class Handle, larder_status (*end)(Allocator *, Handle)>
class HandleOwner {
public:
    HandleOwner() noexcept = default;
    // Takes over a handle from the C API.
    HandleOwner(Allocator *allocator, Handle owned) noexcept
        : allocator_(allocator), handle_(owned) {}
    HandleOwner(HandleOwner &&other) noexcept { swap(other); }
    HandleOwner &operator=(HandleOwner &&other) noexcept {
        HandleOwner(std::move(other)).swap(*this);
        return *this;
    }
    ~HandleOwner() { reset(); }

    // False if the request was refused. larder_last_message() then says why.
    explicit operator bool() const noexcept { return allocator_ != nullptr; }
    // For the C API's other functions. It is all zeros if there is none.
    Handle handle() const noexcept { return handle_; }

    void reset() noexcept {
        if (Allocator *from = allocator_) end(from, release());
    }
    // Leaves the handle to the caller.
    [[nodiscard]] Handle release() noexcept {
        allocator_ = nullptr;
        return std::exchange(handle_, Handle{});
    }

protected:
    // Has `call(allocator, handle)` end the handle in another way. It is kept if that fails.
    template <class Call> larder_status end_by(Call call) noexcept {
        const larder_status status = allocator_ ? call(allocator_, handle_) : LARDER_OK;
        if (status == LARDER_OK) static_cast<void>(release());
        return status;
    }

    Allocator *allocator_ = nullptr;

private:
    void swap(HandleOwner &other) noexcept {
        std::swap(allocator_, other.allocator_);
        std::swap(handle_, other.handle_);
    }

    Handle handle_{};
};

// All zeros if the call fails.
template <class Allocator>
larder_pool_figures stats_of(const Allocator *allocator,
                             larder_status (*stats)(const Allocator *, larder_pool_figures *)) noexcept {
    larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
    stats(allocator, &figures);
    return figures;
}

} // namespace larder::detail

#endif
