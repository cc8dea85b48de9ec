// What the ImGui panel shows is what the program did.
#include "editor.hpp"

#include <sys/wait.h>
#include <unistd.h>

constexpr size_t MIB = 1 << 20;
// It would be a format, and the end of a label, if ImGui were given it as one.
static const char *const ODD_NAME = "100%s%n ##x###y";

__attribute__((noinline)) void *load_music(size_t bytes) {
    void *volatile block = larder_malloc_in("Audio", bytes);
    return block;
}

__attribute__((noinline)) void *spawn_sprite() {
    void *volatile block = larder_malloc_in(ODD_NAME, 1024);
    return block;
}

static unsigned pixel(const std::vector<unsigned> &picture, float x, float y) {
    return picture[int(y) * Editor::width + int(x)];
}

static void categories_stand_against_their_budgets(Editor &editor) {
    editor.wait_for("Tracking is off");
    editor.click("Full");
    CHECK(larder_current_level() == LARDER_LEVEL_FULL && !editor.find("Tracking is off"));
    CHECK_OK(larder_set_budget(larder_category_named("Audio"), 4 * MIB));
    CHECK_OK(larder_set_budget(larder_category_named(ODD_NAME), 1));
    CHECK(load_music(3 * MIB) && larder_malloc_in("Two\nlines", 4096));
    editor.wait_for("Audio 3.0 MiB 75% of 4.0 MiB");
    editor.wait_for("Two lines 4.0 KiB");

    for (int count = 0; count < 300; count++) spawn_sprite();
    editor.wait_for(std::string(ODD_NAME) + " is over its budget");
    editor.wait_for(std::string(ODD_NAME) + " 300.0 KiB");
}

static void the_history_has_each_category_in_its_colour(Editor &editor) {
    void *brief = larder_malloc_in("Brief", 2 * MIB);
    editor.wait_for("Brief 2.0 MiB");
    larder_free(brief);
    editor.wait_for("Brief 0 B");
    larder_free(larder_malloc_in("Later", 16));
    editor.wait_for("Later 0 B");
    const ImVec2 row = editor.wait_for("Brief"), now = editor.wait_for("now");
    const std::vector<unsigned> picture = editor.picture();
    const auto count = [&](float from, float to) {
        int found = 0;
        for (float y = 0; y < now.y; y++) {
            for (float x = from; x < to; x++) {
                found += pixel(picture, x, y) == pixel(picture, row.x - 12, row.y);
            }
        }
        return found;
    };
    CHECK(count(0, now.x) > 10 && count(now.x + 17, Editor::width) == 0);
    editor.save_picture("overview");
}

static void sites_are_ranked_under_their_real_callers(Editor &editor) {
    editor.click("Sites");
    const ImVec2 sprites = editor.wait_for("spawn_sprite() 300.0 KiB panel.cpp:17 100%s");
    ImVec2 music;
    CHECK(editor.find("load_music(unsigned long) 3.0 MiB panel.cpp:12 Audio 1", &music) && music.y < sprites.y);

    editor.click("spawn_sprite");
    editor.wait_for(std::string("Category ") + ODD_NAME);
    editor.wait_for("spawn_sprite() at panel.cpp:17");
    editor.click("Copy stack");
    CHECK(strstr(ImGui::GetClipboardText(), "/imgui/panel.cpp:17"));
    editor.save_picture("sites");
}

static void a_baseline_shows_what_was_gained(Editor &editor) {
    editor.click("Baseline");
    editor.click("Set baseline");
    editor.wait_for(" blocks in ");
    for (int count = 0; count < 200; count++) spawn_sprite();
    editor.wait_for("spawn_sprite() +200.0 KiB");
    editor.wait_for(std::string(ODD_NAME) + " +200.0 KiB +200 200 500.0 KiB");
    CHECK(!editor.find("load_music"));
    editor.save_picture("baseline");
}

static void a_pools_map_has_its_blocks_where_they_lie(Editor &editor) {
    larder_pool *pool = larder_pool_create(ODD_NAME);
    const larder_run runs[] = {{0, 1024, LARDER_RUN_USED},
                               {1024, 1024, LARDER_RUN_FREE},
                               {2048, 1024, LARDER_RUN_PURGEABLE},
                               {3072, 1024, LARDER_RUN_PINNED}};
    larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
    figures.capacity = 4096, figures.used = 3072;
    CHECK_OK(larder_pool_publish(pool, &figures));
    CHECK_OK(larder_pool_publish_map(pool, runs, 4));
    editor.click("Pools");
    const ImVec2 head = editor.wait_for(std::string(ODD_NAME) + " 3.0 KiB of 4.0 KiB");
    const std::vector<unsigned> picture = editor.picture();
    float x = head.x + 90;
    for (const char *state : {"used", "free", "purgeable", "pinned"}) {
        ImVec2 key;
        CHECK(editor.find(state, &key));
        CHECK(pixel(picture, x, head.y + 24) == pixel(picture, key.x - 11, key.y));
        CHECK(pixel(picture, x, head.y + 24) != pixel(picture, x + 180, head.y + 24));
        x += 180;
    }
    editor.save_picture("pools");
}

static void saving_replaces_no_file(Editor &editor) {
    for (const char *name : {"memory.larder", "memory-2.larder"}) remove(name);
    editor.click("Save capture");
    editor.wait_for("Saved /");
    editor.click("Save capture");
    // That waits for the capture.
    CHECK_OK(larder_panel_stop());
    CHECK(access("memory.larder", R_OK) == 0 && access("memory-2.larder", R_OK) == 0);
}

static void the_panel_is_in_none_of_its_figures(Editor &editor) {
    // It starts anew here, so its threads' first steps are seen too.
    editor.wait_for("Audio 3.0 MiB");
    for (const char *name : {"Drawing", "(none)"}) {
        larder_usage usage = LARDER_INIT(larder_usage);
        CHECK_OK(larder_category_stats(larder_category_named(name), &usage));
        CHECK(usage.allocations == 0);
    }
}

// The renderer here has only 16-bit indices, and ImGui asserts on a draw list that outgrows them.
static void any_size_of_window_holds_the_busiest_maps(Editor &editor) {
    std::vector<larder_run> runs;
    for (uint32_t run = 0; run < 1500; run++) runs.push_back({run * 64u, 64, run % 4});
    for (int count = 0; count < 40; count++) {
        CHECK_OK(larder_pool_publish_map(larder_pool_create("Busy"), runs.data(), runs.size()));
    }
    CHECK(larder_pool_create("Last"));
    editor.click("Pools");
    ImGui::GetIO().MousePos = editor.wait_for("Busy");
    editor.step();
    CHECK(!editor.find("Last"));
    ImGui::GetIO().MouseWheel = -1000;
    editor.wait_for("Last");

    static ImVec2 size;
    editor.draw = [] {
        ImGui::SetNextWindowSize(size);
        ImGui::Begin("Docked");
        larder::memory_panel();
        ImGui::End();
    };
    ImGui::GetIO().DisplaySize = ImVec2(4000, 4000);
    for (const ImVec2 each : {ImVec2(3000, 3000), ImVec2(1, 1), ImVec2(100, 600), ImVec2(0, 0)}) {
        size = each;
        for (int frame = 0; frame < 3; frame++) editor.step();
        CHECK(each.x < 3000 || ImGui::GetDrawData()->TotalVtxCount > 50000);
    }
}

static void a_forked_child_does_not_wait_for_its_parents_threads() {
    const pid_t child = fork();
    if (child == 0) _Exit(larder_panel_stop());
    int ending = -1;
    CHECK(waitpid(child, &ending, 0) == child && ending == 0);
}

int main() {
    Editor editor;
    categories_stand_against_their_budgets(editor);
    the_history_has_each_category_in_its_colour(editor);
    sites_are_ranked_under_their_real_callers(editor);
    a_baseline_shows_what_was_gained(editor);
    a_pools_map_has_its_blocks_where_they_lie(editor);
    saving_replaces_no_file(editor);
    the_panel_is_in_none_of_its_figures(editor);
    any_size_of_window_holds_the_busiest_maps(editor);
    a_forked_child_does_not_wait_for_its_parents_threads();
}
