// What larder::memory_window costs its caller in a frame, with 54,000 sites in 248 categories and
// 100 pools, all changing. docs/panel.md says how to build it.
#include "editor.hpp"

constexpr int CATEGORIES = 248, WAYS = 6, PATHS = WAYS * WAYS * WAYS, FRAMES = 240;

// Allocates through one of PATHS stacks.
template <int way> __attribute__((noinline)) void *allocate(int path, int depth, size_t size) {
    void *(*const ways[])(int, int, size_t) = {allocate<0>, allocate<1>, allocate<2>,
                                               allocate<3>, allocate<4>, allocate<5>};
    void *volatile block =
        depth ? ways[path % WAYS](path / WAYS, depth - 1, size + way) : larder_alloc(size + way);
    return block;
}

static larder_category categories[CATEGORIES];

__attribute__((noinline)) static void play(int blocks) {
    static void *live[CATEGORIES * PATHS];
    static unsigned turn;
    for (; blocks > 0; blocks--) {
        const int slot = int(++turn % (CATEGORIES * PATHS));
        const larder_category outer = larder_scope_enter(categories[slot % CATEGORIES]);
        larder_free(live[slot]);
        live[slot] = allocate<0>(slot / CATEGORIES, 3, 16 + turn * 0x9e3779b9u % 1999);
        larder_scope_leave(outer);
    }
    larder_mark_frame();
}

static void start_game() {
    CHECK_OK(larder_set_level(LARDER_LEVEL_FULL));
    for (int index = 0; index < CATEGORIES; index++) {
        categories[index] = larder_category_named(("System " + std::to_string(index)).c_str());
        CHECK_OK(larder_set_budget(categories[index], 1 << 20));
    }
    std::vector<larder_run> runs;
    for (uint32_t run = 0; run < 4000; run++) runs.push_back({run * 64u, 64, run * 5 / 3 % 4});
    for (int count = 0; count < 100; count++) {
        CHECK_OK(larder_pool_publish_map(larder_pool_create("Pool"), runs.data(), runs.size()));
    }
    play(CATEGORIES * PATHS);
}

// Plays at least FRAMES frames, and on until the words are shown. Returns the slowest.
static double measure(Editor &editor, const char *tab, const char *words) {
    std::vector<double> times;
    while (times.size() < FRAMES || !editor.find(words)) {
        std::this_thread::sleep_for(std::chrono::milliseconds(16));
        play(1000);
        times.push_back(editor.step());
    }
    const double first = times[0];
    std::sort(times.begin(), times.end());
    printf("%-9s first %.3f ms, median %.3f, 99%% %.3f, slowest %.3f\n", tab, first,
           times[times.size() / 2], times[times.size() * 99 / 100], times.back());
    fflush(stdout);
    return times.back();
}

int main() {
    start_game();
    Editor editor;
    ImGui::GetIO().BackendFlags |= ImGuiBackendFlags_RendererHasVtxOffset;
    double slowest = measure(editor, "Overview", "System");
    editor.click("Sites");
    slowest = std::max(slowest, measure(editor, "Sites", "cost.cpp:"));
    editor.click("Threads");
    slowest = std::max(slowest, measure(editor, "Threads", "Threads by name"));
    editor.click("Pools");
    slowest = std::max(slowest, measure(editor, "Pools", "Peak 0 B"));
    editor.click("Baseline");
    editor.click("Set baseline");
    slowest = std::max(slowest, measure(editor, "Baseline", "cost.cpp:"));
    printf("The slowest frame of a click took %.3f ms, and of all %.3f. The target is 1 ms.\n",
           editor.slowest_click, std::max(slowest, editor.slowest_click));
}
