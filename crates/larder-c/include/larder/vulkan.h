// Vulkan device memory for buffers and images. Generated from the crate larder-c: do not edit.
//
// The rules at the top of larder.h hold here too. Larder does not link Vulkan. If you use volk, or
// define macros such as VK_NO_PROTOTYPES, do so before you include this.

#ifndef LARDER_VULKAN_H
#define LARDER_VULKAN_H

#include <vulkan/vulkan.h>

#include "../larder.h"

// You have enabled `VK_EXT_memory_budget`, so the driver can be asked for budgets.
#define LARDER_VULKAN_MEMORY_BUDGET 1

// No memory object is created that would take its heap over budget.
#define LARDER_VULKAN_STRICT_BUDGET 2

// You have enabled `bufferDeviceAddress`, so all memory gets the allocation flag for it.
#define LARDER_VULKAN_DEVICE_ADDRESS 4

// You have enabled AMD's `deviceCoherentMemory`, so its types may be used as a last choice.
#define LARDER_VULKAN_DEVICE_COHERENT_MEMORY 8

// Divides the memory of one Vulkan device. Any thread may use it.
typedef struct larder_vulkan larder_vulkan;

// What memory will be used for, which decides its type: a `LARDER_VULKAN_USAGE_` value.
typedef uint32_t larder_vulkan_usage;

// An allocation of device memory, wherever it is moved. All zeros is never one.
typedef struct larder_vulkan_handle {
    // Private. Handles are equal if these are.
    uint32_t bits[4];
} larder_vulkan_handle;

// An allocation, and where it is until it is freed or moved.
typedef struct larder_vulkan_allocation {
    // Its handle.
    struct larder_vulkan_handle handle;
    // Its memory object, which is the allocator's: do not map, unmap or free it.
    VkDeviceMemory memory;
    // Where it starts in the memory object.
    VkDeviceSize offset;
    // The bytes that were asked for.
    VkDeviceSize size;
    // Its first byte, or null if the host cannot reach the memory.
    void *mapped;
    // The index of its memory type.
    uint32_t memory_type;
} larder_vulkan_allocation;

// The figures of one of the device's heaps.
typedef struct larder_vulkan_heap {
    // The heap's size.
    VkDeviceSize size;
    // An estimate of the most that the allocator should hold now. It can be less than `held`.
    VkDeviceSize budget;
    // The size of the allocator's memory objects.
    VkDeviceSize held;
    // The most that `held` has been.
    VkDeviceSize peak;
} larder_vulkan_heap;

// A copy for you to make, between two memory objects of one type. Both places have the allocation's
// handle.
typedef struct larder_vulkan_move {
    // Where it is.
    struct larder_vulkan_allocation from;
    // Where it will be.
    struct larder_vulkan_allocation to;
} larder_vulkan_move;

// The device that an allocator serves, and its settings. The function and the handles are required.
typedef struct larder_vulkan_options {
    // Set by `LARDER_INIT`.
    size_t struct_size;
    // Your `vkGetInstanceProcAddr`, through which Larder finds every other function.
    PFN_vkGetInstanceProcAddr get_instance_proc_addr;
    // An instance that was created for Vulkan 1.1 or later.
    VkInstance instance;
    // The physical device that `device` was created from.
    VkPhysicalDevice physical_device;
    // The device, which must outlive the allocator, as must the instance.
    VkDevice device;
    // The name under which the tracker shows it, or null for it not to be shown.
    const char *name;
    // The most that may be held of each of the first heaps, or `VK_WHOLE_SIZE` for no limit.
    const VkDeviceSize *heap_limits;
    // How many limits there are. With 0, `heap_limits` may be null.
    size_t heap_limit_count;
    // Any of the flags at the top of this header.
    uint32_t flags;
    // The most memory objects that may be held, or 0 for as many as the device allows.
    uint32_t allocation_limit;
} larder_vulkan_options;

// The GPU works on it. It is device-local while there is room, and need not be mapped.
#define LARDER_VULKAN_USAGE_DEVICE 0

// The host writes it and the GPU reads it. It is mapped.
#define LARDER_VULKAN_USAGE_UPLOAD 1

// The GPU writes it and the host reads it. It is mapped, and cached if possible.
#define LARDER_VULKAN_USAGE_READBACK 2

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Allocates memory for a buffer of yours, dedicated if the driver asks for that, and binds it. The
// buffer is not sparse, and has no memory yet.
larder_status larder_vulkan_bind_buffer(struct larder_vulkan *vulkan,
                                        VkBuffer buffer,
                                        larder_vulkan_usage usage,
                                        struct larder_vulkan_allocation *allocation);

// The same for an image, which was created with `tiling` and is neither sparse nor disjoint.
larder_status larder_vulkan_bind_image(struct larder_vulkan *vulkan,
                                       VkImage image,
                                       VkImageTiling tiling,
                                       larder_vulkan_usage usage,
                                       struct larder_vulkan_allocation *allocation);

// Allocates memory that you bind, as for resources that alias. It is dedicated to no resource. For a
// buffer, `tiling` is `VK_IMAGE_TILING_LINEAR`.
larder_status larder_vulkan_alloc(struct larder_vulkan *vulkan,
                                  const VkMemoryRequirements *requirements,
                                  VkImageTiling tiling,
                                  larder_vulkan_usage usage,
                                  struct larder_vulkan_allocation *allocation);

// Says where an allocation is now.
larder_status larder_vulkan_get(const struct larder_vulkan *vulkan,
                                struct larder_vulkan_handle handle,
                                struct larder_vulkan_allocation *allocation);

// Frees an allocation that the GPU has finished with. If it is being moved, its memory waits for the
// copy.
larder_status larder_vulkan_free(struct larder_vulkan *vulkan,
                                 struct larder_vulkan_handle handle);

// Ends a handle now, but keeps its memory until `larder_vulkan_retire` reaches `fence`, which may be
// a frame's number or a timeline semaphore's value.
larder_status larder_vulkan_free_after(struct larder_vulkan *vulkan,
                                       struct larder_vulkan_handle handle,
                                       uint64_t fence);

// Destroys and frees all that waited for a fence of at most `completed`. `ended`, unless null, gets
// the number of allocations.
larder_status larder_vulkan_retire(struct larder_vulkan *vulkan, uint64_t completed, size_t *ended);

// Releases the empty chunks that were being kept. `released`, unless null, gets their bytes.
larder_status larder_vulkan_trim(struct larder_vulkan *vulkan, VkDeviceSize *released);

// Copies bytes to an offset in a mapped allocation, and flushes them. It gives `LARDER_BUSY` while a
// move of the allocation is planned or its copy is not retired, either of which could lose them.
larder_status larder_vulkan_write(struct larder_vulkan *vulkan,
                                  struct larder_vulkan_handle handle,
                                  VkDeviceSize offset,
                                  const void *bytes,
                                  size_t size);

// Invalidates bytes at an offset in a mapped allocation, and copies them out. It gives `LARDER_BUSY`
// while a move's copy is not retired.
larder_status larder_vulkan_read(struct larder_vulkan *vulkan,
                                 struct larder_vulkan_handle handle,
                                 VkDeviceSize offset,
                                 void *bytes,
                                 size_t size);

// Lets the GPU see what the host wrote through `mapped`. `size` may be `VK_WHOLE_SIZE`, and neither
// number need be aligned. It is refused when a write would be.
larder_status larder_vulkan_flush(struct larder_vulkan *vulkan,
                                  struct larder_vulkan_handle handle,
                                  VkDeviceSize offset,
                                  VkDeviceSize size);

// Lets the host see, through `mapped`, what the GPU wrote. `size` may be `VK_WHOLE_SIZE`, and neither
// number need be aligned. It is refused when a read would be.
larder_status larder_vulkan_invalidate(struct larder_vulkan *vulkan,
                                       struct larder_vulkan_handle handle,
                                       VkDeviceSize offset,
                                       VkDeviceSize size);

// The figures of all heaps together. `capacity` is the device memory that is held, and `used` includes
// padding, deferred frees and the targets of planned moves. An overflow is a new memory object.
larder_status larder_vulkan_stats(const struct larder_vulkan *vulkan,
                                  larder_pool_figures *figures);

// Sets `*count` to the number of the device's heaps, and lists the first `capacity` in its order.
larder_status larder_vulkan_heaps(const struct larder_vulkan *vulkan,
                                  struct larder_vulkan_heap *heaps,
                                  size_t capacity,
                                  size_t *count);

// Verifies the allocator's records.
larder_status larder_vulkan_check(const struct larder_vulkan *vulkan);

// Renews the figures and the map that the tracker shows under the allocator's name.
larder_status larder_vulkan_publish(const struct larder_vulkan *vulkan);

// Keeps the bytes that were last published as used charged to a category. See `larder_charge`.
larder_status larder_vulkan_charge_to(const struct larder_vulkan *vulkan, larder_category category);

// Plans up to `budget` bytes of moves that empty whole chunks. For each, bind a new resource at `to`
// and copy, or else skip it; then commit or cancel. The array lasts until the next plan.
larder_status larder_vulkan_plan_moves(struct larder_vulkan *vulkan,
                                       VkDeviceSize budget,
                                       const struct larder_vulkan_move **moves,
                                       size_t *count);

// Gives the planned allocations their new places, and frees the old. The copies must have finished.
larder_status larder_vulkan_commit_moves(struct larder_vulkan *vulkan);

// Gives them their new places now, and frees the old at `fence`. The copies need only be queued.
larder_status larder_vulkan_commit_moves_after(struct larder_vulkan *vulkan, uint64_t fence);

// Leaves every allocation where it is. No copy may be running.
larder_status larder_vulkan_cancel_moves(struct larder_vulkan *vulkan);

// Leaves one allocation out of the commit.
larder_status larder_vulkan_skip_move(struct larder_vulkan *vulkan,
                                      struct larder_vulkan_handle handle);

// Says whether an allocation may be moved, as at first it may.
larder_status larder_vulkan_set_movable(struct larder_vulkan *vulkan,
                                        struct larder_vulkan_handle handle,
                                        bool is_movable);

// Creates a buffer, allocates its memory and binds it.
larder_status larder_vulkan_create_buffer(struct larder_vulkan *vulkan,
                                          const VkBufferCreateInfo *info,
                                          larder_vulkan_usage usage,
                                          VkBuffer *buffer,
                                          struct larder_vulkan_allocation *allocation);

// Creates an image, allocates its memory and binds it.
larder_status larder_vulkan_create_image(struct larder_vulkan *vulkan,
                                         const VkImageCreateInfo *info,
                                         larder_vulkan_usage usage,
                                         VkImage *image,
                                         struct larder_vulkan_allocation *allocation);

// Destroys a buffer that the GPU has finished with, and frees an allocation. Either may be null. If
// the handle is stale, the buffer is left alone.
larder_status larder_vulkan_destroy_buffer(struct larder_vulkan *vulkan,
                                           VkBuffer buffer,
                                           struct larder_vulkan_handle handle);

// The same for an image.
larder_status larder_vulkan_destroy_image(struct larder_vulkan *vulkan,
                                          VkImage image,
                                          struct larder_vulkan_handle handle);

// Ends a handle now, but keeps its memory and the buffer until `larder_vulkan_retire` reaches
// `fence`. Either may be null.
larder_status larder_vulkan_destroy_buffer_after(struct larder_vulkan *vulkan,
                                                 VkBuffer buffer,
                                                 struct larder_vulkan_handle handle,
                                                 uint64_t fence);

// The same for an image.
larder_status larder_vulkan_destroy_image_after(struct larder_vulkan *vulkan,
                                                VkImage image,
                                                struct larder_vulkan_handle handle,
                                                uint64_t fence);

// Makes an allocator for a device. It takes no device memory until it is asked for some.
struct larder_vulkan *larder_vulkan_create(const struct larder_vulkan_options *options);

// Frees all the allocator's memory, and destroys the buffers and images that wait for a fence. The
// GPU must have finished with them.
larder_status larder_vulkan_destroy(struct larder_vulkan *vulkan);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LARDER_VULKAN_H */
