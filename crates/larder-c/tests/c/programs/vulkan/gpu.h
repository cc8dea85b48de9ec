// A Vulkan device with the validation layer on, for C and C++. Any message fails the program, and the
// layer has one for whatever is left undestroyed. Like Larder, the program does not link Vulkan.
#ifndef GPU_H
#define GPU_H

#define VK_NO_PROTOTYPES
#include <larder/vulkan.h>

#include "../check.h"
#include "../random.h"
#include <dlfcn.h>

#define KIB ((VkDeviceSize)1 << 10)
#define MIB ((VkDeviceSize)1 << 20)
#define VK(name) ((PFN_vk##name)find_function(instance, "vk" #name))
#define INFO(type, name, tag)                                                                      \
    type name;                                                                                     \
    memset(&name, 0, sizeof name);                                                                 \
    name.sType = VK_STRUCTURE_TYPE_##tag

static PFN_vkGetInstanceProcAddr find_function;
static VkInstance instance;
static VkDebugUtilsMessengerEXT messenger;
static VkDevice device;
static VkCommandPool command_pool;

static VKAPI_ATTR VkBool32 VKAPI_CALL fail(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                           VkDebugUtilsMessageTypeFlagsEXT kind,
                                           const VkDebugUtilsMessengerCallbackDataEXT *data,
                                           void *context) {
    (void)severity, (void)kind, (void)context;
    fprintf(stderr, "validation: %s\n", data->pMessage);
    _Exit(1);
}

static larder_vulkan_options open_gpu(void) {
    void *loader = dlopen("libvulkan.so.1", RTLD_NOW);
    CHECK(loader);
    void *symbol = dlsym(loader, "vkGetInstanceProcAddr");
    memcpy(&find_function, &symbol, sizeof symbol);

    INFO(VkApplicationInfo, application, APPLICATION_INFO);
    application.apiVersion = VK_API_VERSION_1_2;
    const char *layer = "VK_LAYER_KHRONOS_validation", *extension = "VK_EXT_debug_utils";
    INFO(VkInstanceCreateInfo, info, INSTANCE_CREATE_INFO);
    info.pApplicationInfo = &application;
    info.enabledLayerCount = info.enabledExtensionCount = 1;
    info.ppEnabledLayerNames = &layer, info.ppEnabledExtensionNames = &extension;
    CHECK(!VK(CreateInstance)(&info, NULL, &instance));
    INFO(VkDebugUtilsMessengerCreateInfoEXT, listener, DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT);
    listener.messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                               VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT;
    listener.messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT;
    listener.pfnUserCallback = fail;
    CHECK(!VK(CreateDebugUtilsMessengerEXT)(instance, &listener, NULL, &messenger));

    VkPhysicalDevice card;
    uint32_t count = 1;
    CHECK(VK(EnumeratePhysicalDevices)(instance, &count, &card) >= 0 && count == 1);
    const float priority = 1;
    INFO(VkDeviceQueueCreateInfo, queue, DEVICE_QUEUE_CREATE_INFO);
    queue.queueCount = 1, queue.pQueuePriorities = &priority;
    INFO(VkPhysicalDeviceVulkan12Features, features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    features.bufferDeviceAddress = VK_TRUE;
    INFO(VkDeviceCreateInfo, device_info, DEVICE_CREATE_INFO);
    device_info.pNext = &features;
    device_info.queueCreateInfoCount = 1, device_info.pQueueCreateInfos = &queue;
    CHECK(!VK(CreateDevice)(card, &device_info, NULL, &device));
    INFO(VkCommandPoolCreateInfo, pool_info, COMMAND_POOL_CREATE_INFO);
    CHECK(!VK(CreateCommandPool)(device, &pool_info, NULL, &command_pool));

    larder_vulkan_options options = LARDER_INIT(larder_vulkan_options);
    options.get_instance_proc_addr = find_function;
    options.instance = instance, options.physical_device = card, options.device = device;
    return options;
}

static void close_gpu(void) {
    VK(DestroyCommandPool)(device, command_pool, NULL);
    VK(DestroyDevice)(device, NULL);
    VK(DestroyDebugUtilsMessengerEXT)(instance, messenger, NULL);
    VK(DestroyInstance)(instance, NULL);
}

static VkCommandBuffer begin_commands(void) {
    INFO(VkCommandBufferAllocateInfo, info, COMMAND_BUFFER_ALLOCATE_INFO);
    info.commandPool = command_pool, info.commandBufferCount = 1;
    INFO(VkCommandBufferBeginInfo, begin, COMMAND_BUFFER_BEGIN_INFO);
    VkCommandBuffer commands;
    CHECK(!VK(AllocateCommandBuffers)(device, &info, &commands));
    CHECK(!VK(BeginCommandBuffer)(commands, &begin));
    return commands;
}

// Runs transfers to their end. Later transfers and the host see what they wrote.
static void run_commands(VkCommandBuffer commands) {
    INFO(VkMemoryBarrier, written, MEMORY_BARRIER);
    written.srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT;
    written.dstAccessMask = VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_HOST_READ_BIT;
    VK(CmdPipelineBarrier)(commands, VK_PIPELINE_STAGE_TRANSFER_BIT,
                           VK_PIPELINE_STAGE_TRANSFER_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &written,
                           0, NULL, 0, NULL);
    CHECK(!VK(EndCommandBuffer)(commands));
    INFO(VkSubmitInfo, batch, SUBMIT_INFO);
    batch.commandBufferCount = 1, batch.pCommandBuffers = &commands;
    VkQueue queue;
    VK(GetDeviceQueue)(device, 0, 0, &queue);
    CHECK(!VK(QueueSubmit)(queue, 1, &batch, VK_NULL_HANDLE) && !VK(QueueWaitIdle)(queue));
    VK(FreeCommandBuffers)(device, command_pool, 1, &commands);
}

static VkBufferCreateInfo buffer_of(VkDeviceSize size) {
    INFO(VkBufferCreateInfo, info, BUFFER_CREATE_INFO);
    info.size = size;
    info.usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    return info;
}

// It has four bytes for each pixel.
static VkImageCreateInfo image_of(uint32_t side) {
    INFO(VkImageCreateInfo, info, IMAGE_CREATE_INFO);
    info.imageType = VK_IMAGE_TYPE_2D, info.format = VK_FORMAT_R8G8B8A8_UNORM;
    info.extent.width = info.extent.height = side;
    info.extent.depth = info.mipLevels = info.arrayLayers = 1;
    info.samples = VK_SAMPLE_COUNT_1_BIT;
    info.usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    return info;
}

#endif
