// Device memory from C: a round trip through an image, limits, and refusals.
#include "gpu.h"

enum { DEVICE = LARDER_VULKAN_USAGE_DEVICE, UPLOAD = LARDER_VULKAN_USAGE_UPLOAD };
static const larder_vulkan_handle none;
static larder_vulkan *vulkan;

static larder_pool_figures stats(void) {
    larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
    CHECK_OK(larder_vulkan_stats(vulkan, &figures));
    return figures;
}

static larder_status alloc(VkDeviceSize size, larder_vulkan_allocation *allocation) {
    const VkMemoryRequirements needs = {size, 256, UINT32_MAX};
    return larder_vulkan_alloc(vulkan, &needs, VK_IMAGE_TILING_LINEAR, UPLOAD, allocation);
}

static bool note_used(void *used, const larder_pool_snapshot *shown) {
    if (!strcmp(shown->name, "GPU")) *(uint64_t *)used = shown->figures->used;
    return true;
}

static void round_trip(larder_vulkan_options options) {
    enum { SIDE = 64, BYTES = SIDE * SIDE * 4 };
    options.name = "GPU", options.flags = LARDER_VULKAN_DEVICE_ADDRESS;
    CHECK((vulkan = larder_vulkan_create(&options)));
    VkBufferCreateInfo flat = buffer_of(BYTES);
    flat.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    const VkImageCreateInfo square = image_of(SIDE);
    VkBuffer source, target;
    VkImage image;
    larder_vulkan_allocation upload, pixels, readback, now;
    CHECK_OK(larder_vulkan_create_buffer(vulkan, &flat, UPLOAD, &source, &upload));
    CHECK_OK(larder_vulkan_create_image(vulkan, &square, DEVICE, &image, &pixels));
    CHECK(!VK(CreateBuffer)(device, &flat, NULL, &target));
    CHECK_OK(larder_vulkan_bind_buffer(vulkan, target, LARDER_VULKAN_USAGE_READBACK, &readback));
    CHECK_OK(larder_vulkan_get(vulkan, readback.handle, &now));
    CHECK(now.memory == readback.memory && now.offset == readback.offset && now.size == BYTES);

    memset(upload.mapped, 7, BYTES);
    CHECK_OK(larder_vulkan_flush(vulkan, upload.handle, 1, VK_WHOLE_SIZE));
    CHECK_OK(larder_vulkan_write(vulkan, upload.handle, BYTES - 4, "end", 4));
    CHECK_OK(larder_vulkan_write(vulkan, upload.handle, BYTES, NULL, 0));
    REFUSED(larder_vulkan_write(vulkan, upload.handle, BYTES - 3, "end", 4), LARDER_INVALID_ARGUMENT, "reach past");
    REFUSED(larder_vulkan_flush(vulkan, upload.handle, BYTES + 1, VK_WHOLE_SIZE), LARDER_INVALID_ARGUMENT, "reach past");

    INFO(VkImageMemoryBarrier, layout, IMAGE_MEMORY_BARRIER);
    layout.image = image, layout.newLayout = VK_IMAGE_LAYOUT_GENERAL;
    layout.dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT;
    layout.subresourceRange = (VkImageSubresourceRange){VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
    const VkBufferImageCopy all = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                   .imageExtent = square.extent};
    VkCommandBuffer commands = begin_commands();
    VK(CmdPipelineBarrier)(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT, 0,
                           0, NULL, 0, NULL, 1, &layout);
    VK(CmdCopyBufferToImage)(commands, source, image, VK_IMAGE_LAYOUT_GENERAL, 1, &all);
    run_commands(commands);
    // These two stay usable until their fence is retired.
    CHECK_OK(larder_vulkan_destroy_image_after(vulkan, image, pixels.handle, 2));
    CHECK_OK(larder_vulkan_destroy_buffer_after(vulkan, source, upload.handle, 1));
    size_t ended;
    CHECK(larder_vulkan_retire(vulkan, 1, &ended) == LARDER_OK && ended == 1);
    commands = begin_commands();
    VK(CmdCopyImageToBuffer)(commands, image, VK_IMAGE_LAYOUT_GENERAL, target, 1, &all);
    run_commands(commands);

    char end[4];
    CHECK_OK(larder_vulkan_invalidate(vulkan, readback.handle, 0, VK_WHOLE_SIZE));
    CHECK_OK(larder_vulkan_read(vulkan, readback.handle, BYTES - 4, end, 4));
    CHECK(holds(readback.mapped, 7, BYTES - 4) && !strcmp(end, "end"));
    uint64_t shown = 0;
    CHECK_OK(larder_vulkan_publish(vulkan));
    CHECK_OK(larder_list_pools(note_used, &shown));
    CHECK(shown == pixels.size + BYTES && shown == stats().used);

    CHECK_OK(larder_vulkan_destroy_buffer(vulkan, target, readback.handle));
    REFUSED(larder_vulkan_destroy_buffer(vulkan, target, readback.handle), LARDER_STALE, "freed");
    CHECK_OK(larder_vulkan_destroy_buffer(vulkan, VK_NULL_HANDLE, none));
    // The image still waits for its fence.
    CHECK_OK(larder_vulkan_destroy(vulkan));
}

static void limits(larder_vulkan_options options) {
    const VkDeviceSize limit = 40 * MIB;
    options.heap_limits = &limit, options.heap_limit_count = 1;
    CHECK((vulkan = larder_vulkan_create(&options)));
    larder_vulkan_allocation first, second;
    CHECK_OK(alloc(30 * MIB, &first));
    // The refused buffer is destroyed again.
    const VkBufferCreateInfo info = buffer_of(30 * MIB);
    VkBuffer buffer = VK_NULL_HANDLE;
    REFUSED(larder_vulkan_create_buffer(vulkan, &info, DEVICE, &buffer, &second), LARDER_OUT_OF_MEMORY, "budget of 41943040");
    larder_vulkan_heap heaps[VK_MAX_MEMORY_HEAPS];
    size_t count;
    CHECK_OK(larder_vulkan_heaps(vulkan, heaps, VK_MAX_MEMORY_HEAPS, &count));
    CHECK(!buffer && count >= 1 && heaps[0].budget == limit && heaps[0].held == 30 * MIB);
    CHECK_OK(larder_vulkan_free_after(vulkan, first.handle, 3));
    CHECK_OK(larder_vulkan_retire(vulkan, 3, NULL));
    CHECK_OK(alloc(KIB, &second));
    CHECK_OK(larder_vulkan_free(vulkan, second.handle));
    VkDeviceSize released;
    CHECK(larder_vulkan_trim(vulkan, &released) == LARDER_OK && released == 4 * MIB);
    CHECK(stats().capacity == 0 && stats().failures == 1);
    CHECK_OK(larder_vulkan_destroy(vulkan));

    options.heap_limit_count = 0, options.allocation_limit = 1;
    CHECK((vulkan = larder_vulkan_create(&options)));
    REFUSED(larder_vulkan_free(vulkan, second.handle), LARDER_STALE, "another allocator");
    CHECK_OK(alloc(30 * MIB, &first));
    REFUSED(alloc(30 * MIB, &second), LARDER_OUT_OF_MEMORY, "more than 1 device memory");
    CHECK_OK(larder_vulkan_destroy(vulkan));
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL find_old_function(VkInstance in, const char *name) {
    return strcmp(name, "vkGetPhysicalDeviceProperties2") ? find_function(in, name) : NULL;
}

#define NOT_CREATED(change, status, words)                                                         \
    do {                                                                                           \
        larder_vulkan_options bad = options;                                                       \
        change;                                                                                    \
        CHECK(!larder_vulkan_create(&bad));                                                        \
        CHECK_FAILURE(status, words);                                                              \
    } while (0)

static void refusals(larder_vulkan_options options) {
    NOT_CREATED(bad.get_instance_proc_addr = NULL, LARDER_INVALID_ARGUMENT, "get_instance_proc_addr");
    NOT_CREATED(bad.get_instance_proc_addr = find_old_function, LARDER_UNSUPPORTED, "Properties2");
    NOT_CREATED(bad.device = NULL, LARDER_INVALID_ARGUMENT, "options->device");
    NOT_CREATED(bad.flags = 16, LARDER_INVALID_ARGUMENT, "unknown");
    NOT_CREATED(bad.heap_limit_count = 1, LARDER_INVALID_ARGUMENT, "heap_limits");
    NOT_CREATED(bad.heap_limit_count = 17, LARDER_INVALID_ARGUMENT, "17 heaps");

    CHECK((vulkan = larder_vulkan_create(&options)));
    VkBufferCreateInfo flat = buffer_of(0);
    VkImageCreateInfo square = image_of(0);
    VkBuffer buffer;
    VkImage image;
    larder_vulkan_allocation made;
    REFUSED(larder_vulkan_create_buffer(vulkan, &flat, DEVICE, &buffer, &made), LARDER_INVALID_ARGUMENT, "zero bytes");
    REFUSED(larder_vulkan_create_image(vulkan, &square, DEVICE, &image, &made), LARDER_INVALID_ARGUMENT, "are zero");
    flat.size = KIB, flat.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    REFUSED(larder_vulkan_create_buffer(vulkan, &flat, 3, &buffer, &made), LARDER_INVALID_ARGUMENT, "USAGE_");
    REFUSED(larder_vulkan_create_buffer(vulkan, &flat, DEVICE, &buffer, &made), LARDER_INVALID_ARGUMENT, "DEVICE_ADDRESS");
    flat.flags = VK_BUFFER_CREATE_SPARSE_BINDING_BIT;
    REFUSED(larder_vulkan_create_buffer(vulkan, &flat, DEVICE, &buffer, &made), LARDER_UNSUPPORTED, "sparse");
    REFUSED(larder_vulkan_bind_buffer(vulkan, VK_NULL_HANDLE, DEVICE, &made), LARDER_INVALID_ARGUMENT, "`buffer`");
    const VkMemoryRequirements no_type = {KIB, 256, 0};
    REFUSED(larder_vulkan_alloc(vulkan, &no_type, VK_IMAGE_TILING_LINEAR, DEVICE, &made), LARDER_UNSUPPORTED, "none of");
    REFUSED(alloc(UINT64_MAX, &made), LARDER_OUT_OF_MEMORY, "in one allocation");
    REFUSED(larder_vulkan_free(vulkan, none), LARDER_STALE, "null");
    REFUSED(larder_vulkan_publish(vulkan), LARDER_INVALID_ARGUMENT, "no name");
    CHECK_OK(larder_vulkan_destroy(vulkan));
}

// Whatever is refused then, nothing aborts, and memory can still be given back.
static void at_the_heaps_limit(larder_vulkan_options options) {
    options.name = "GPU";
    CHECK((vulkan = larder_vulkan_create(&options)));
    const VkBufferCreateInfo info = buffer_of(KIB);
    VkBuffer buffer;
    larder_vulkan_allocation first, more;
    CHECK_OK(larder_vulkan_create_buffer(vulkan, &info, DEVICE, &buffer, &first));
    exhaust_heap();
    REFUSED(alloc(30 * MIB, &more), LARDER_OUT_OF_MEMORY, "records");
    const larder_vulkan_move *moves;
    size_t count;
    CHECK_OK(larder_vulkan_plan_moves(vulkan, MIB, &moves, &count));
    CHECK_OK(larder_vulkan_heaps(vulkan, NULL, 0, &count));
    CHECK_OK(larder_vulkan_publish(vulkan));
    CHECK_OK(larder_vulkan_destroy_buffer_after(vulkan, buffer, first.handle, 1));
    CHECK_OK(larder_vulkan_retire(vulkan, 1, NULL));
    CHECK(stats().used == 0 && larder_vulkan_check(vulkan) == LARDER_OK);
    CHECK_OK(larder_vulkan_destroy(vulkan));
}

int main(void) {
    const larder_vulkan_options options = open_gpu();
    round_trip(options);
    limits(options);
    refusals(options);
    at_the_heaps_limit(options);
    close_gpu();
}
