// A server with no present call. Each function that could be its frame function is called 20 times,
// and must still work. With -DPLUGIN it is a library with one more.
#include "check.h"
#include <unistd.h>

#define KEPT __attribute__((noinline))

#ifdef PLUGIN
extern "C" int plugin_tick(int frame) { return 3 * frame + 1; }
#else
namespace game {
struct Server {
    double time = 0;
    KEPT void tick(double step, long a, long b, long c, long d, long e, long on_stack) {
        time += step * (a + b + c + d + e + on_stack);
    }
};
KEPT int overloaded(int x) { return 5 * x + getpid(); }
KEPT int overloaded(long x) { return 7 * x + getpid(); }
}

static KEPT void local(int frame, int unused) {
    for (int i = 0; i < (frame == 7 ? 500 : 1); i++) free(malloc(100));
}

extern "C" {
int counter;
void raise_it() { throw 7; }
void (*raiser)() = raise_it;
int relative(), branching(int), jumping(), tiny(), crowded(), looping(int), uncalled();
void calling(), calling_through();
}

// Each starts with another kind of instruction that depends on its address.
#define FUNCTION(name, code) \
    asm(".text; .balign 16; .type " #name ", @function; " #name ": .cfi_startproc; " code "; .cfi_endproc; .size " #name ", . - " #name)
FUNCTION(relative, "endbr64; addl $1, counter(%rip); mov counter(%rip), %eax; ret");
FUNCTION(branching, "test %edi, %edi; jz 1f; mov $11, %eax; ret; 1: mov $22, %eax; ret");
FUNCTION(jumping, "jmp relative");
FUNCTION(calling, "push %rax; .cfi_adjust_cfa_offset 8; call raise_it; ud2");
FUNCTION(calling_through, "push %rax; .cfi_adjust_cfa_offset 8; call *raiser(%rip); ud2");
FUNCTION(tiny, "xor %eax, %eax; ret");
FUNCTION(crowded, "xor %eax, %eax; ret");
asm("push %rbp; ud2");
FUNCTION(looping, "xor %eax, %eax; 1: inc %eax; dec %edi; jg 1b; ret");
FUNCTION(uncalled, "mov $1, %eax; ret");

static bool throws(void (*function)()) {
    try {
        function();
    } catch (int) {
        return true;
    }
    return false;
}

int main() {
    game::Server server;
    void *plugin = nullptr;
    for (int frame = 1; frame <= 20; frame++) {
        if (frame % 10 == 1) {
            CHECK(!plugin || !dlclose(plugin));
            CHECK(plugin = dlopen("./plugin.so", RTLD_NOW));
        }
        CHECK(((int (*)(int))dlsym(plugin, "plugin_tick"))(frame) == 3 * frame + 1);
        local(frame, 1);
        server.tick(0.5, frame, 1, 1, 1, 1, -frame);
        CHECK(server.time == 2.0 * frame);
        CHECK(game::overloaded(frame) + 2 * frame == game::overloaded(long{frame}));
        CHECK(jumping() == frame && branching(frame % 2) == (frame % 2 ? 11 : 22));
        CHECK(throws(calling) && throws(calling_through));
        CHECK(tiny() + crowded() + looping(frame) == frame);
        usleep(1);
    }
    puts("done");
}
#endif
