/* Allocates Vulkan's device memory through entry points that it gets in four ways, and leaks some
   in every frame. With DRIVER, it is instead a library that stands for a card with two heaps. */
#include "check.h"
#include <vulkan/vulkan.h>

#ifdef DRIVER

VkResult vkCreateInstance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *host, VkInstance *made) {
    return *made = (VkInstance)1, VK_SUCCESS;
}

VkResult vkEnumeratePhysicalDevices(VkInstance instance, uint32_t *count, VkPhysicalDevice *found) {
    return *found = (VkPhysicalDevice)2, VK_SUCCESS;
}

void vkGetPhysicalDeviceProperties(VkPhysicalDevice card, VkPhysicalDeviceProperties *out) {
    *out = (VkPhysicalDeviceProperties){.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, .deviceName = "Card"};
}

void vkGetPhysicalDeviceMemoryProperties(VkPhysicalDevice card, VkPhysicalDeviceMemoryProperties *out) {
    *out = (VkPhysicalDeviceMemoryProperties){2, {{0, 1}, {0, 0}}, 2, {{1024 * MIB, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}, {512 * MIB, 0}}};
}

VkResult vkCreateDevice(VkPhysicalDevice card, const VkDeviceCreateInfo *info, const VkAllocationCallbacks *host, VkDevice *made) {
    return *made = (VkDevice)3, VK_SUCCESS;
}

void vkDestroyDevice(VkDevice device, const VkAllocationCallbacks *host) {}

VkResult vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info, const VkAllocationCallbacks *host, VkDeviceMemory *made) {
    static size_t count;
    *made = (VkDeviceMemory)++count;
    return info->allocationSize > 1024 * MIB ? VK_ERROR_OUT_OF_DEVICE_MEMORY : VK_SUCCESS;
}

void vkFreeMemory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks *host) {}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) {
    return strcmp(name, "vkFreeMemory") ? (PFN_vkVoidFunction)vkAllocateMemory : (PFN_vkVoidFunction)vkFreeMemory;
}

PFN_vkVoidFunction vkGetDeviceProcAddr(VkDevice device, const char *name) { return vkGetInstanceProcAddr(NULL, name); }

#else

static VkInstance instance;
static VkDevice device;
static VkDeviceMemory last;
static uint32_t last_type;

#define ALLOCATE(function, size, type) \
    ((PFN_vkAllocateMemory)(function))(device, &(VkMemoryAllocateInfo){VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, size, type}, NULL, &last)

static void linked(void) { CHECK(!ALLOCATE(vkAllocateMemory, 1 * MIB, 0)); }
static void by_dlsym(void) { CHECK(!ALLOCATE(dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkAllocateMemory"), 2 * MIB, 0)); }
static void by_instance(void) { CHECK(!ALLOCATE(vkGetInstanceProcAddr(instance, "vkAllocateMemory"), 3 * MIB, 0)); }
static void by_device(void) { CHECK(!ALLOCATE(vkGetDeviceProcAddr(device, "vkAllocateMemory"), 4 * MIB, last_type)); }
static void refused(void) { CHECK(ALLOCATE(vkAllocateMemory, (uint64_t)1 << 60, 0)); }
static void leak(void) { CHECK(!ALLOCATE(vkAllocateMemory, MIB / 4, 0)); }

static void stage(void) {
    CHECK(!ALLOCATE(vkAllocateMemory, 8 * MIB, 0));
    ((PFN_vkFreeMemory)vkGetDeviceProcAddr(device, "vkFreeMemory"))(device, last, NULL);
}

void end_frame(void) { free(malloc(100)); }

int main(void) {
    VkPhysicalDevice card;
    VkPhysicalDeviceMemoryProperties memory;
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
    CHECK(!vkCreateInstance(&(VkInstanceCreateInfo){VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO}, NULL, &instance));
    CHECK(!vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &card));
    CHECK(!vkCreateDevice(card, &info, NULL, &device));
    vkGetPhysicalDeviceMemoryProperties(card, &memory);
    last_type = memory.memoryTypeCount - 1;
    linked(), by_dlsym(), by_instance(), by_device();
    if (last_type) refused();
    for (int frame = 0; frame < 100; frame++) leak(), stage(), end_frame();
}

#endif
