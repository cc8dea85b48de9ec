// The real zlib, Lua and SDL, each on Larder through its own hooks.
#include "cases.h"
#include <SDL.h>
#include <lauxlib.h>
#include <lualib.h>
#include <zlib.h>

static void check_balanced(const char *name) {
    larder_usage usage = usage_of(name);
    CHECK(usage.allocations > 0 && usage.frees == usage.allocations && usage.live_bytes == 0);
    CHECK(total_usage().live_blocks == 0 && usage_of("Game").allocations == 0);
    CHECK(tracker_figures().faults == 0);
    CHECK_OK(larder_heap_check());
}

static void zlib_round_trip(void) {
    static unsigned char plain[256 * KIB], packed[sizeof plain], unpacked[sizeof plain];
    for (size_t index = 0; index < sizeof plain; index++) plain[index] = index * index >> 9 & 15;

    z_stream out = {plain, sizeof plain, .next_out = packed, .avail_out = sizeof packed,
                    .zalloc = larder_zlib_alloc, .zfree = larder_zlib_free};
    CHECK(deflateInit(&out, 6) == Z_OK && deflate(&out, Z_FINISH) == Z_STREAM_END);
    CHECK(usage_of("zlib").live_bytes >= 256 * KIB);

    z_stream in = {packed, (uInt)out.total_out, .next_out = unpacked, .avail_out = sizeof unpacked,
                   .zalloc = larder_zlib_alloc, .zfree = larder_zlib_free, .opaque = "Archives"};
    CHECK(inflateInit(&in) == Z_OK && inflate(&in, Z_FINISH) == Z_STREAM_END);
    CHECK(!memcmp(plain, unpacked, sizeof plain) && usage_of("Archives").live_blocks > 0);
    CHECK(deflateEnd(&out) == Z_OK && inflateEnd(&in) == Z_OK);
    check_balanced("zlib");
    check_balanced("Archives");

    larder_set_limit(heap_figures().committed);
    void *rest = NULL, **block;
    while ((block = larder_alloc(64 * KIB))) *block = rest, rest = block;
    CHECK(deflateInit(&out, 6) == Z_MEM_ERROR && usage_of("zlib").live_bytes == 0);
}

static void lua_scripts(void) {
    lua_State *lua = lua_newstate(larder_lua_alloc, NULL);
    lua_State *mods = lua_newstate(larder_lua_alloc, "Mods");
    CHECK(lua && mods && LUA_VERSION_NUM == 504);
    luaL_openlibs(lua);
    CHECK(!luaL_dostring(lua, "units = {}\n"
                              "for i = 1, 20000 do units[i] = {name = 'unit ' .. i} end\n"
                              "return units[12345].name"));
    CHECK(!strcmp(lua_tostring(lua, -1), "unit 12345"));

    // Lua keeps its own count of the bytes that it has asked for.
    uint64_t counted = (uint64_t)lua_gc(lua, LUA_GCCOUNT) * KIB + lua_gc(lua, LUA_GCCOUNTB);
    larder_usage usage = usage_of("Lua");
    CHECK(counted > MIB && usage.live_bytes >= counted && usage_of("Mods").live_bytes < 16 * KIB);
    CHECK(larder_current_level() < LARDER_LEVEL_FULL || usage.requested_bytes == counted);

    larder_set_limit(32 * MIB);
    CHECK(!luaL_loadstring(lua, "local s = 'x' while true do s = s .. s end"));
    CHECK(lua_pcall(lua, 0, 0, 0) == LUA_ERRMEM);
    CHECK(!luaL_dostring(lua, "return #units") && lua_tointeger(lua, -1) == 20000);
    lua_close(lua);
    lua_close(mods);
    check_balanced("Lua");
    check_balanced("Mods");
}

static int make_surface(void *surface) {
    *(SDL_Surface **)surface = SDL_CreateRGBSurfaceWithFormat(0, 64, 64, 32, SDL_PIXELFORMAT_RGBA32);
    return 0;
}

static void sdl_frames(void) {
    setenv("SDL_VIDEODRIVER", "dummy", 1);
    CHECK(!SDL_SetMemoryFunctions(larder_sdl_malloc, larder_sdl_calloc, larder_sdl_realloc,
                                  larder_free));
    CHECK(SDL_Init(SDL_INIT_VIDEO | SDL_INIT_TIMER) == 0);
    SDL_Window *window = SDL_CreateWindow("Larder", 0, 0, 320, 200, 0);
    SDL_Renderer *renderer = SDL_CreateRenderer(window, -1, SDL_RENDERER_SOFTWARE);
    SDL_Surface *surface = NULL;
    SDL_WaitThread(SDL_CreateThread(make_surface, "loader", &surface), NULL);
    SDL_Texture *texture = SDL_CreateTextureFromSurface(renderer, surface);
    CHECK(texture != NULL);
    for (int frame = 0; frame < 10; frame++) {
        for (SDL_Event event; SDL_PollEvent(&event);) continue;
        CHECK(SDL_RenderCopy(renderer, texture, NULL, NULL) == 0);
        SDL_RenderPresent(renderer);
    }
    larder_usage usage = usage_of("SDL");
    CHECK(usage.live_bytes > 320 * 200 * 4);
    CHECK(usage.live_blocks == (uint64_t)SDL_GetNumAllocations());

    SDL_FreeSurface(surface);
    SDL_DestroyTexture(texture);
    SDL_DestroyRenderer(renderer);
    SDL_DestroyWindow(window);
    SDL_Quit();
    check_balanced("SDL");
}

// The game's own scope must get none of a library's blocks.
static void in_the_games_scope(larder_level level, void (*use_library)(void)) {
    CHECK_OK(larder_set_level(level));
    larder_scope_enter(larder_category_named("Game"));
    use_library();
}

int main(void) {
    const larder_level levels[] = {LARDER_LEVEL_CATEGORIES, LARDER_LEVEL_FULL};
    for (size_t index = 0; index < COUNT(levels); index++) {
        RUN(in_the_games_scope(levels[index], zlib_round_trip));
        RUN(in_the_games_scope(levels[index], lua_scripts));
        RUN(in_the_games_scope(levels[index], sdl_frames));
    }
    return 0;
}
