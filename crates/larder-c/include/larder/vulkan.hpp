// Vulkan device memory, buffers and images that end with their owners. <larder.hpp> leaves this out,
// since it needs Vulkan's headers.
#ifndef LARDER_VULKAN_HPP
#define LARDER_VULKAN_HPP

#include "owners.hpp"
#include "vulkan.h"

namespace larder::vulkan {

// Device memory. Its allocator must outlive it, and the GPU must be done with it when it ends.
class Allocation
    : public detail::HandleOwner<larder_vulkan, larder_vulkan_handle, larder_vulkan_free> {
public:
    using HandleOwner::HandleOwner;

    // Where it is now, which committing a move changes. All zeros if there is none.
    larder_vulkan_allocation placement() const noexcept {
        larder_vulkan_allocation allocation{};
        if (*this) larder_vulkan_get(allocator_, handle(), &allocation);
        return allocation;
    }

    larder_status write(VkDeviceSize offset, const void *bytes, size_t size) const noexcept {
        return larder_vulkan_write(allocator_, handle(), offset, bytes, size);
    }
    larder_status read(VkDeviceSize offset, void *bytes, size_t size) const noexcept {
        return larder_vulkan_read(allocator_, handle(), offset, bytes, size);
    }
    larder_status flush(VkDeviceSize offset = 0, VkDeviceSize size = VK_WHOLE_SIZE) const noexcept {
        return larder_vulkan_flush(allocator_, handle(), offset, size);
    }
    larder_status invalidate(VkDeviceSize offset = 0,
                             VkDeviceSize size = VK_WHOLE_SIZE) const noexcept {
        return larder_vulkan_invalidate(allocator_, handle(), offset, size);
    }
    larder_status set_movable(bool is_movable) const noexcept {
        return larder_vulkan_set_movable(allocator_, handle(), is_movable);
    }

    // Leaves this empty now, but keeps the memory until Allocator::retire reaches `fence`.
    larder_status free_after(uint64_t fence) noexcept {
        return end_by([fence](larder_vulkan *vulkan, larder_vulkan_handle allocation) {
            return larder_vulkan_free_after(vulkan, allocation, fence);
        });
    }
};

// A Buffer or an Image, with its memory. With 32-bit pointers, their handles have the same type.
template <class Handle, larder_status (*destroy)(larder_vulkan *, Handle, larder_vulkan_handle),
          larder_status (*defer)(larder_vulkan *, Handle, larder_vulkan_handle, uint64_t)>
class Resource {
public:
    Resource() noexcept = default;
    // Takes over a resource and its memory from the C API.
    Resource(larder_vulkan *vulkan, Handle resource, larder_vulkan_handle allocation) noexcept
        : vulkan_(vulkan), resource_(resource), memory_(vulkan, allocation) {}
    Resource(Resource &&other) noexcept { swap(other); }
    Resource &operator=(Resource &&other) noexcept {
        Resource(std::move(other)).swap(*this);
        return *this;
    }
    ~Resource() { reset(); }

    // False if the request was refused. larder_last_message() then says why.
    explicit operator bool() const noexcept { return bool(memory_); }
    Handle get() const noexcept { return resource_; }
    const Allocation &memory() const noexcept { return memory_; }

    // Destroys it now. The GPU must be done with it.
    void reset() noexcept {
        if (*this) destroy(vulkan_, std::exchange(resource_, Handle{}), memory_.release());
    }

    // Leaves this empty now, but keeps resource and memory until Allocator::retire reaches `fence`.
    larder_status destroy_after(uint64_t fence) noexcept {
        if (!*this) return LARDER_OK;
        const larder_status status = defer(vulkan_, resource_, memory_.handle(), fence);
        if (status == LARDER_OK) {
            resource_ = Handle{};
            static_cast<void>(memory_.release());
        }
        return status;
    }

    // Takes over the resource that you have bound at a move's target, and destroys the old one at
    // `fence`. If that fails, the new one is still yours.
    larder_status replace(Handle moved, uint64_t fence) noexcept {
        const larder_status status = defer(*this ? vulkan_ : nullptr, resource_, {}, fence);
        if (status == LARDER_OK) resource_ = moved;
        return status;
    }

private:
    void swap(Resource &other) noexcept {
        std::swap(vulkan_, other.vulkan_);
        std::swap(resource_, other.resource_);
        std::swap(memory_, other.memory_);
    }

    larder_vulkan *vulkan_ = nullptr;
    Handle resource_{};
    Allocation memory_;
};

using Buffer = Resource<VkBuffer, larder_vulkan_destroy_buffer, larder_vulkan_destroy_buffer_after>;
using Image = Resource<VkImage, larder_vulkan_destroy_image, larder_vulkan_destroy_image_after>;

// Divides the memory of one device, which must outlive it. Any thread may use it. A request that is
// refused gives an empty result.
class Allocator : public detail::AllocatorOwner<larder_vulkan, larder_vulkan_destroy> {
public:
    Allocator() noexcept = default;
    explicit Allocator(const larder_vulkan_options &options) noexcept
        : AllocatorOwner(larder_vulkan_create(&options)) {}

    [[nodiscard]] Buffer create_buffer(const VkBufferCreateInfo &info,
                                       larder_vulkan_usage usage) noexcept {
        VkBuffer buffer;
        larder_vulkan_allocation made;
        if (larder_vulkan_create_buffer(get(), &info, usage, &buffer, &made) != LARDER_OK) return {};
        return {get(), buffer, made.handle};
    }

    [[nodiscard]] Image create_image(const VkImageCreateInfo &info,
                                     larder_vulkan_usage usage) noexcept {
        VkImage image;
        larder_vulkan_allocation made;
        if (larder_vulkan_create_image(get(), &info, usage, &image, &made) != LARDER_OK) return {};
        return {get(), image, made.handle};
    }

    // Memory for a buffer or an image that stays yours to destroy.
    [[nodiscard]] Allocation bind_buffer(VkBuffer buffer, larder_vulkan_usage usage) noexcept {
        larder_vulkan_allocation made;
        if (larder_vulkan_bind_buffer(get(), buffer, usage, &made) != LARDER_OK) return {};
        return {get(), made.handle};
    }

    [[nodiscard]] Allocation bind_image(VkImage image, VkImageTiling tiling,
                                        larder_vulkan_usage usage) noexcept {
        larder_vulkan_allocation made;
        if (larder_vulkan_bind_image(get(), image, tiling, usage, &made) != LARDER_OK) return {};
        return {get(), made.handle};
    }

    // Memory that you bind yourself. For a buffer, `tiling` is VK_IMAGE_TILING_LINEAR.
    [[nodiscard]] Allocation try_alloc(const VkMemoryRequirements &requirements, VkImageTiling tiling,
                                       larder_vulkan_usage usage) noexcept {
        larder_vulkan_allocation made;
        if (larder_vulkan_alloc(get(), &requirements, tiling, usage, &made) != LARDER_OK) return {};
        return {get(), made.handle};
    }

    // Ends all that waited for a fence of at most `completed`, and says how many allocations that was.
    size_t retire(uint64_t completed) noexcept {
        size_t ended = 0;
        larder_vulkan_retire(get(), completed, &ended);
        return ended;
    }

    larder_pool_figures stats() const noexcept { return detail::stats_of(get(), larder_vulkan_stats); }
    larder_status check() const noexcept { return larder_vulkan_check(get()); }
    larder_status publish() const noexcept { return larder_vulkan_publish(get()); }
};

} // namespace larder::vulkan

#endif
