// Stamps each module with the ABI that it was compiled for, which larder_check_modules() reads.
// Include <larder.h> instead.
#ifndef LARDER_STAMP_H
#define LARDER_STAMP_H

#ifdef __ELF__
#define LARDER_QUOTE_(text) #text
#define LARDER_QUOTE(text) LARDER_QUOTE_(text)
// An ELF note. In assembly, because a sanitizer would pad a variable.
__asm__(".pushsection .note.larder,\"a\",%note\n"
        ".balign 4\n"
        ".long 7, 4, 3\n"
        ".asciz \"Larder\"\n"
        ".balign 4\n"
        ".long " LARDER_QUOTE(LARDER_ABI_VERSION) "\n"
        ".popsection");
#undef LARDER_QUOTE
#undef LARDER_QUOTE_

#elif defined(_WIN32) || defined(__APPLE__)
// A record in a section of its own. Its reader skips padding.
struct larder_stamp_ {
    char owner[8];
    uint32_t kind, version;
};
#define LARDER_STAMP_ {"Larder", 3, LARDER_ABI_VERSION}

#if defined(__APPLE__)
__attribute__((used, section("__DATA,__larder"))) static const struct larder_stamp_
    larder_own_stamp_ = LARDER_STAMP_;

#elif defined(_MSC_VER)
// One for each version in the module, which the linker is told to keep.
#define LARDER_JOIN_(left, right) left##right
#define LARDER_STAMP_NAME_(version) LARDER_JOIN_(larder_stamp_, version)
#define LARDER_QUOTE_(text) #text
#define LARDER_QUOTE(text) LARDER_QUOTE_(text)
#pragma section(".larder", read)
#pragma comment(linker, "/include:larder_stamp_" LARDER_QUOTE(LARDER_ABI_VERSION))
#ifdef __cplusplus
extern "C"
#endif
__declspec(allocate(".larder")) __declspec(selectany) const struct larder_stamp_
    LARDER_STAMP_NAME_(LARDER_ABI_VERSION) = LARDER_STAMP_;
#undef LARDER_QUOTE
#undef LARDER_QUOTE_
#undef LARDER_STAMP_NAME_
#undef LARDER_JOIN_

#else
// --gc-sections drops a section that nothing refers to, but keeps what a constructor uses.
__attribute__((constructor)) static void larder_keep_stamp_(void) {
    __attribute__((section(".larder"))) static const struct larder_stamp_ stamp = LARDER_STAMP_;
    __asm__ volatile("" : : "r"(&stamp));
}
#endif

#undef LARDER_STAMP_
#endif

#endif
