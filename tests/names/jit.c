/* Runs three copies of a loop in anonymous memory, 40 ms each, then waits for the end of its input.
   With the argument `dump` it describes them in a jitdump, and runs the first again under a new
   name. Any other argument is a shell command that installs ./map.txt as $MAP. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include "spin.h"

/* mov $200000,%ecx; 1: dec %ecx; jnz 1b; ret */
static const char LOOP[] = "\xb9\x40\x0d\x03\x00\xff\xc9\x75\xfc\xc3";

static void run(char *code, double ms) {
    for (double end = thread_cpu_ms() + ms; thread_cpu_ms() < end;) ((void (*)(void))code)();
}

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static void load(FILE *dump, char *code, const char *name) {
    static uint64_t index;
    uint64_t size = 56 + strlen(name) + 1 + sizeof LOOP, address = (uint64_t)code;
    uint64_t fields[] = {size << 32, now(), getpid(), address, address, sizeof LOOP, index++};
    fwrite(fields, sizeof fields, 1, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(LOOP, sizeof LOOP, 1, dump);
    fflush(dump);
}

int main(int argc, char **argv) {
    char path[64];
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int copy = 0; copy < 3; copy++) memcpy(code + 64 * copy, LOOP, sizeof LOOP);

    if (strcmp(argv[1], "dump") == 0) {
        sprintf(path, "jit-%d.dump", getpid());
        FILE *dump = fopen(path, "w+");
        uint64_t header[] = {1ull << 32 | 0x4A695444, 62ull << 32 | 40, (uint64_t)getpid() << 32, now(), 0};
        fwrite(header, sizeof header, 1, dump);
        mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
        load(dump, code, "interpreted");
        run(code, 120);
        load(dump, code, "optimised");
    } else {
        FILE *map = fopen("map.txt", "w");
        fprintf(map, "%lx 80 replaced\n%p 40 with spaces (a.js:1)\n", (long)code, code);
        fprintf(map, "%lx 40 last", (long)code + 128);
        fclose(map);
        sprintf(path, "/tmp/perf-%d.map", getpid());
        unlink(path); /* An earlier process of this number may have left one. */
        setenv("MAP", path, 1);
        if (system("echo $MAP > map.path") != 0 || system(argv[1]) != 0) return 1;
    }
    for (int copy = 0; copy < 3; copy++) run(code + 64 * copy, 40);
    getchar();
}
