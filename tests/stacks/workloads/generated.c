/* Generates two functions without frame pointers, `outer` and `inner`, and runs them for a while.
   Its argument says what its jitdump holds of them:
     tables   unwind tables; the instructions of `inner` then hide its frame's size
     code     their instructions
     names    nothing else, so that only the process's memory has the instructions */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include "spin.h"

/* sub $24,%rsp; call *%rdi; add $24,%rsp; ret */
static const char OUTER[] = "\x48\x83\xec\x18\xff\xd7\x48\x83\xc4\x18\xc3";
/* sub $40,%rsp; mov $200000,%ecx; 1: dec %ecx; jnz 1b; add $40,%rsp; ret */
static const char INNER[] = "\x48\x83\xec\x28\xb9\x40\x0d\x03\x00\xff\xc9\x75\xfc\x48\x83\xc4\x28\xc3";
/* The same, but it ends: mov $40,%cl; add %rcx,%rsp; ret */
static const char OPAQUE[] =
    "\x48\x83\xec\x28\xb9\x40\x0d\x03\x00\xff\xc9\x75\xfc\xb1\x28\x48\x01\xcc\xc3";

static FILE *dump;

static void record(uint32_t kind, uint32_t body_size) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t header[] = {(16ull + body_size) << 32 | kind, now.tv_sec * 1000000000ull + now.tv_nsec};
    fwrite(header, sizeof header, 1, dump);
}

/* Tables for a function that makes its frame with its first instruction, and frees it before its last. */
static void describe(int size, int frame) {
    int32_t start = -((size + 7) / 8 * 8 + 32);
    uint8_t tables[52] = {
        20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0,
        20, 0, 0, 0, 28, 0, 0, 0, 0, 0, 0, 0, size, 0, 0, 0,
        0, 0x44, 0x0e, frame + 8, 0x40 + size - 5, 0x0e, 8, 0,
    };
    memcpy(tables + 32, &start, 4);
    uint64_t sizes[] = {sizeof tables + 4, 4, 0};
    record(4, sizeof sizes + sizes[0]);
    fwrite(sizes, sizeof sizes, 1, dump);
    fwrite(tables, sizeof tables, 1, dump);
    fwrite("\1\xff\xff\xff", 4, 1, dump);
}

static void load(char *at, const char *name, const char *code, int size, int with_code) {
    memcpy(at, code, size);
    uint64_t fields[] = {getpid(), (uint64_t)at, (uint64_t)at, size, (uint64_t)at};
    record(0, sizeof fields + strlen(name) + 1 + with_code * size);
    fwrite(fields, sizeof fields, 1, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(code, size, with_code, dump);
    fflush(dump);
}

NOINLINE void run(char *code) {
    for (double end = thread_cpu_ms() + 150; thread_cpu_ms() < end;) ((void (*)(char *))code)(code + 64);
}

int main(int argc, char **argv) {
    char path[64];
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sprintf(path, "jit-%d.dump", getpid());
    dump = fopen(path, "w+");
    uint64_t header[] = {1ull << 32 | 0x4A695444, 62ull << 32 | 40, (uint64_t)getpid() << 32, 0, 0};
    fwrite(header, sizeof header, 1, dump);
    mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);

    int tables = strcmp(argv[1], "tables") == 0, with_code = strcmp(argv[1], "names") != 0;
    if (tables) describe(sizeof OUTER - 1, 24);
    load(code, "outer", OUTER, sizeof OUTER - 1, with_code);
    if (tables) describe(sizeof OPAQUE - 1, 40);
    load(code + 64, "inner", tables ? OPAQUE : INNER, (tables ? sizeof OPAQUE : sizeof INNER) - 1, with_code);
    run(code);
    /* The recorder looks at the memory a little later. */
    if (!with_code) sleep(2);
}
