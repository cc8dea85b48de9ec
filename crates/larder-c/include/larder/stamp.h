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
#endif

#endif
