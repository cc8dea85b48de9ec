// Builds with different FRAME_BYTES have their calls at the same offsets, under different rules.
void enter(void (*probe)(void *), void *data) {
    char buffer[FRAME_BYTES];
    probe(data);
    __asm__ volatile("" : : "r"(buffer) : "memory");
}
