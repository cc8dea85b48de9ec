// Device memory from C++: owners that leave nothing behind, on several threads and across moves.
#include "gpu.h"

#include <larder/vulkan.hpp>

#include <thread>
#include <vector>

namespace vk = larder::vulkan;

constexpr size_t BYTES = 200 * KIB;

static void owners_end_once(vk::Allocator &memory) {
    {
        vk::Image image = memory.create_image(image_of(32), LARDER_VULKAN_USAGE_DEVICE);
        vk::Buffer first = memory.create_buffer(buffer_of(KIB), LARDER_VULKAN_USAGE_UPLOAD);
        vk::Buffer second = memory.create_buffer(buffer_of(2 * KIB), LARDER_VULKAN_USAGE_UPLOAD);
        const VkBuffer kept = second.get();
        first = std::move(second);
        CHECK(first.get() == kept && !second && !second.get() && !second.memory().placement().memory);
        CHECK(memory.stats().used == 2 * KIB + image.memory().placement().size);
        CHECK(second.replace(kept, 1) == LARDER_INVALID_ARGUMENT && !second.get());
        CHECK(image.destroy_after(1) == LARDER_OK && !image && !image.get());
        CHECK(!memory.create_buffer(buffer_of(0), LARDER_VULKAN_USAGE_UPLOAD));

        vk::Allocation bare =
            memory.try_alloc({KIB, 256, UINT32_MAX}, VK_IMAGE_TILING_LINEAR, LARDER_VULKAN_USAGE_UPLOAD);
        CHECK(bare.flush() == LARDER_OK && bare.invalidate() == LARDER_OK);
        CHECK(bare.free_after(1) == LARDER_OK && !bare);

        const VkImageCreateInfo info = image_of(16);
        VkImage own;
        CHECK(!VK(CreateImage)(device, &info, nullptr, &own));
        CHECK(memory.bind_image(own, info.tiling, LARDER_VULKAN_USAGE_DEVICE));
        VK(DestroyImage)(device, own, nullptr);
    }
    CHECK(memory.retire(1) == 2 && memory.stats().used == 0);
}

static vk::Buffer filled(vk::Allocator &memory, size_t number) {
    vk::Buffer buffer = memory.create_buffer(buffer_of(BYTES), LARDER_VULKAN_USAGE_UPLOAD);
    const std::vector<char> contents(BYTES, char(number));
    CHECK_OK(buffer.memory().write(0, contents.data(), BYTES));
    return buffer;
}

static void threads_share_it(vk::Allocator &memory) {
    const auto work = [&memory](size_t number) {
        for (int turn = 0; turn < 50; ++turn) {
            vk::Buffer buffer = filled(memory, number);
            memory.retire(0);
            CHECK(holds(buffer.memory().placement().mapped, int(number), BYTES));
            if (turn % 2) CHECK_OK(buffer.destroy_after(0));
        }
    };
    std::thread other(work, 1);
    work(2);
    other.join();
    memory.retire(0);
    CHECK(memory.stats().used == 0);
}

static void defragmenting_keeps_contents(vk::Allocator &memory) {
    // Four chunks of 20 buffers, of which one in five stays.
    std::vector<vk::Buffer> buffers;
    for (size_t i = 0; i < 80; ++i) buffers.push_back(filled(memory, i));
    for (size_t i = 0; i < 80; ++i) {
        if (i % 5) buffers[i].reset();
    }
    CHECK(memory.stats().capacity == 16 * MIB);
    CHECK_OK(buffers[0].memory().set_movable(false));
    const VkBuffer unmoved = buffers[0].get();

    const larder_vulkan_move *moves;
    size_t count;
    CHECK_OK(larder_vulkan_plan_moves(memory.get(), UINT64_MAX, &moves, &count));
    REFUSED(larder_vulkan_plan_moves(memory.get(), 1, &moves, &count), LARDER_BUSY, "planned moves");
    CHECK_OK(larder_vulkan_cancel_moves(memory.get()));
    CHECK_OK(larder_vulkan_plan_moves(memory.get(), UINT64_MAX, &moves, &count));
    const VkDeviceMemory stays = moves[0].from.memory;
    CHECK_OK(larder_vulkan_skip_move(memory.get(), moves[0].from.handle));
    for (size_t i = 1; i < count; ++i) CHECK_OK(larder_vulkan_skip_move(memory.get(), moves[i].to.handle));
    CHECK_OK(larder_vulkan_commit_moves(memory.get()));
    larder_vulkan_allocation skipped;
    CHECK(!larder_vulkan_get(memory.get(), moves[0].from.handle, &skipped) && skipped.memory == stays);

    for (uint64_t frame = 2; frame < 6; ++frame) {
        CHECK_OK(larder_vulkan_plan_moves(memory.get(), UINT64_MAX, &moves, &count));
        const VkCommandBuffer commands = begin_commands();
        for (const larder_vulkan_move *move = moves; move < moves + count; ++move) {
            vk::Buffer &buffer = buffers.at(*static_cast<unsigned char *>(move->from.mapped));
            REFUSED(buffer.memory().write(0, "", 1), LARDER_BUSY, "planned moves");
            const VkBufferCreateInfo info = buffer_of(BYTES);
            const VkBufferCopy all{0, 0, BYTES};
            VkBuffer moved;
            CHECK(!VK(CreateBuffer)(device, &info, nullptr, &moved));
            CHECK(!VK(BindBufferMemory)(device, moved, move->to.memory, move->to.offset));
            VK(CmdCopyBuffer)(commands, buffer.get(), moved, 1, &all);
            CHECK_OK(buffer.replace(moved, frame));
        }
        CHECK_OK(larder_vulkan_commit_moves_after(memory.get(), frame));
        run_commands(commands);
        memory.retire(frame);
    }

    CHECK_OK(larder_vulkan_trim(memory.get(), nullptr));
    CHECK(memory.stats().capacity == 4 * MIB && buffers[0].get() == unmoved);
    std::vector<char> seen(BYTES);
    for (size_t i = 0; i < 80; i += 5) {
        CHECK(buffers[i].memory().read(0, seen.data(), BYTES) == LARDER_OK && holds(seen.data(), int(i), BYTES));
    }
}

int main() {
    vk::Allocator memory(open_gpu());
    CHECK(memory);
    owners_end_once(memory);
    threads_share_it(memory);
    defragmenting_keeps_contents(memory);
    CHECK(memory.stats().used == 0 && memory.check() == LARDER_OK);
    memory = vk::Allocator();
    close_gpu();
}
