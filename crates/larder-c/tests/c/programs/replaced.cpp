// A program with malloc and new replaced. The argument says how it ends.
#include "check.h"
#include <atomic>
#include <larder/replace.h>
#include <malloc.h>
#include <memory>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#ifdef REGION
static unsigned char memory[8 << 20];

static void *supply(size_t *size, larder_region_options *options) {
    free(strdup("a supplier may allocate"));
    options->checks_frees = 1;
    *size = getenv("TINY_REGION") ? 10 : sizeof memory;
    return memory;
}
LARDER_REPLACE_WITH_SUPPLIER(supply)

static bool is_ours(const void *block) { return larder_region_contains(larder_replace_region(), block); }
#else
LARDER_REPLACE_WITH_HEAP()

static bool is_ours(const void *block) { return larder_heap_contains(block); }
#endif

static const std::string early(1000, 'x');
static void *volatile kept;

struct alignas(256) Aligned { char bytes[256]; };

static void operators() {
    CHECK(is_ours(early.data()) && is_ours(std::make_unique<int[]>(9).get()));
    auto aligned = std::make_unique<Aligned>();
    CHECK(is_ours(aligned.get()) && uintptr_t(aligned.get()) % 256 == 0);
    static int calls;
    volatile size_t impossible = TOO_MUCH;
    std::set_new_handler([] { if (++calls == 3) std::set_new_handler(nullptr); });
    try {
        kept = operator new(impossible);
    } catch (const std::bad_alloc &) {
        calls += 100;
    }
    CHECK(calls == 103 && !operator new[](impossible, std::nothrow));
}

static void threads_and_forks() {
    std::atomic<bool> stops{false};
    std::vector<std::thread> workers;
    for (char letter : {'a', 'b'})
        workers.emplace_back([&stops, letter] {
            for (size_t size = 20; !stops; size = 20 + (size * 7 + 1) % 3000) {
                std::string text(size, letter);
                CHECK(std::string(text + text).find_first_not_of(letter) == std::string::npos);
            }
        });
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(300);
            kept = malloc(100);
            _exit(!is_ours(kept));
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    stops = true;
    for (auto &worker : workers) worker.join();
}

static void statistics() {
    size_t before = mallinfo2().uordblks;
    kept = malloc(2 << 20);
    CHECK(mallinfo2().uordblks - before >= 2 << 20 && mallinfo2().uordblks - before < 3 << 20);
    free(kept);
}

__attribute__((noinline)) static void forget_a_block() { kept = malloc(5000); }

int main(int count, char **arguments) {
    CHECK(count == 2);
    std::string ending = arguments[1];
    operators();
    statistics();
    threads_and_forks();
    printf("done\n");
#ifdef REGION
    CHECK_OK(larder_region_check(larder_replace_region()));
    CHECK(larder_region_destroy(larder_replace_region()) == LARDER_BUSY);
    CHECK(!(kept = malloc(sizeof memory)));
    static unsigned char more[2 * sizeof memory];
    CHECK_OK(larder_region_add_block(larder_replace_region(), more, sizeof more));
    CHECK(is_ours(kept = realloc(malloc(sizeof memory), sizeof memory + 1000)));
    free(kept);
#else
    CHECK(!larder_replace_region());
    CHECK(larder_scratch_alloc(9, 0) && larder_frame_alloc(9, 0));
    CHECK_FAILURE(LARDER_UNSUPPORTED, "no region");
#endif
    if (ending == "nested") {
        const larder_category sky = larder_category_named("Render/Sky");
        CHECK_OK(larder_charge(sky, LARDER_NO_CATEGORY, 1 << 20));
        larder_scope_enter(sky);
    }
    if (ending != "tidy") forget_a_block();
    if (ending == "quiet") larder_replace_list_at_exit(false);
    for (int i = 0; ending == "twice" && i < 2; i++) free(kept);
}
