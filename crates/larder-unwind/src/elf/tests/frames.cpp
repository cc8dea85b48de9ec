// Frames of many shapes. Each exported function ends up calling `probe(data)`.
#include <algorithm>
#include <alloca.h>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <string>
#include <sys/mman.h>
#include <ucontext.h>
#include <vector>

using Probe = void (*)(void *);
#define FRAME extern "C" __attribute__((noinline))
// Keeps a value alive, and the call before it from becoming a jump.
#define KEEP(value) asm volatile("" : : "r"(value) : "memory")

static volatile int unknown = 100;
static thread_local Probe saved_probe;
static thread_local void *saved_data;

FRAME void plain(Probe probe, void *data) {
    long a = unknown, b = unknown, c = unknown, d = unknown, e = unknown, f = unknown;
    probe(data); // Enough values live across it to take the frame pointer's register.
    KEEP(a); KEEP(b); KEEP(c); KEEP(d); KEEP(e); KEEP(f);
}

FRAME void with_alloca(Probe probe, void *data) {
    void *buffer = alloca(unknown * 50);
    plain(probe, data);
    KEEP(buffer);
}

FRAME void realigned(Probe probe, void *data) {
    alignas(256) char aligned[256];
    with_alloca(probe, data);
    KEEP(aligned);
}

FRAME void realigned_with_alloca(Probe probe, void *data) {
    alignas(128) char aligned[128];
    void *buffer = alloca(unknown);
    KEEP(aligned);
    realigned(probe, data);
    KEEP(aligned); KEEP(buffer);
}

FRAME void large(Probe probe, void *data) {
    char buffer[200000];
    realigned_with_alloca(probe, data);
    KEEP(buffer);
}

FRAME void through_templates(Probe probe, void *data) {
    std::vector<std::string> words{"b", "a"};
    std::function<void()> call = [&] { large(probe, data); };
    try {
        throw words;
    } catch (std::vector<std::string> &caught) {
        std::stable_sort(caught.begin(), caught.end(), [&](auto &a, auto &b) { return call(), a < b; });
    }
}

FRAME void through_libc(Probe probe, void *data) {
    saved_probe = probe, saved_data = data;
    int numbers[] = {2, 1};
    qsort(numbers, 2, sizeof(int), [](const void *, const void *) { return plain(saved_probe, saved_data), 0; });
    KEEP(numbers);
}

// A stack with an unreadable page on both sides.
struct Stack {
    static constexpr size_t guard = 65536, size = 4 * guard;
    char *start = (char *)mmap(nullptr, size + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + guard;
    Stack() { mprotect(start, size, PROT_READ | PROT_WRITE); }
    ~Stack() { munmap(start - guard, size + 2 * guard); }
};

static void resume(int) {
    with_alloca(saved_probe, saved_data);
    KEEP(0);
}

FRAME void in_signal_handler(Probe probe, void *data) {
    saved_probe = probe, saved_data = data;
    Stack stack;
    stack_t alternate{stack.start, 0, Stack::size}, previous;
    sigaltstack(&alternate, &previous);
    struct sigaction action{};
    action.sa_handler = resume;
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGUSR1, &action, nullptr);
    raise(SIGUSR1);
    sigaltstack(&previous, nullptr);
}

FRAME void in_fiber(Probe probe, void *data) {
    saved_probe = probe, saved_data = data;
    Stack stack;
    ucontext_t home, fiber;
    getcontext(&fiber);
    fiber.uc_stack = {stack.start, 0, Stack::size};
    fiber.uc_link = &home;
    makecontext(&fiber, (void (*)())resume, 1, 0);
    swapcontext(&home, &fiber);
}

#ifdef __x86_64__
// Switches stacks, while its unwind data says that the caller is just above: in the guard page.
extern "C" void switch_and_call(void *data, Probe probe, void *top);
asm(".pushsection .text; switch_and_call: .cfi_startproc;"
    "push %rbx; .cfi_adjust_cfa_offset 8; mov %rsp, %rbx; mov %rdx, %rsp;"
    "call *%rsi; mov %rbx, %rsp; pop %rbx; ret; .cfi_endproc; .popsection");

FRAME void under_wrong_unwind_data(Probe probe, void *data) {
    Stack stack;
    switch_and_call(data, probe, stack.start + Stack::size);
}

FRAME void under_generated_code(Probe probe, void *data) {
    const unsigned char code[] = {0x50, 0xff, 0xd6, 0x58, 0xc3}; // push rax; call rsi; pop rax; ret
    Stack memory;
    std::copy(std::begin(code), std::end(code), memory.start);
    mprotect(memory.start, Stack::size, PROT_READ | PROT_EXEC);
    ((void (*)(void *, Probe))memory.start)(data, probe);
}
#endif
