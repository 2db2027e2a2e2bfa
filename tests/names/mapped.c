/* Runs code that is mapped in an unusual way, until the file ./stop exists. With a second argument,
   it stops soon by itself and leaves its perf map.
     memfd          the function `packed` of ./packed.so, loaded from a memfd
     archive        the same, from 12 kB into ./archive
     file, deleted, shared, moved
                    a generated loop that a perf map calls `generated`
     huge, huge-fd  its own `own_loop`, after its code was copied to anonymous memory or to a memfd
     patched        the same, but the copy differs from the file */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define RX (PROT_READ | PROT_EXEC)
#define RW (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

#ifdef PACKED
void packed(void) {
    for (long step = 0; step < 2000000; step++) __asm__ volatile("");
}
#else
/* mov $2000000,%ecx; 1: dec %ecx; jnz 1b; ret */
static const char LOOP[] = "\xb9\x80\x84\x1e\x00\xff\xc9\x75\xfc\xc3";

/* It has a page to itself, whose last byte nothing runs. */
__attribute__((noinline, aligned(4096), section("own"))) void own_loop(void) {
    for (long step = 0; step < 2000000; step++) __asm__ volatile("");
}
__asm__(".pushsection own, 1, \"ax\", @progbits\n.balign 4096\n.popsection");

static void *load_from_memfd(void) {
    char path[64];
    int file = memfd_create("plugin", 0);
    sendfile(file, open("packed.so", O_RDONLY), 0, 1 << 20);
    sprintf(path, "/proc/self/fd/%d", file);
    return dlsym(dlopen(path, RTLD_NOW), "packed");
}

static void *map_from_archive(void) {
    Dl_info library;
    char *function = dlsym(dlopen("./packed.so", RTLD_NOW), "packed");
    dladdr(function, &library);
    long offset = function - (char *)library.dli_fbase;
    char *page = mmap(0, 4096, RX, MAP_PRIVATE, open("archive", O_RDONLY), 12288 + (offset & -4096));
    return page + offset % 4096;
}

static void *generate(const char *how) {
    char path[64], *code;
    if (strcmp(how, "moved") == 0) {
        code = memcpy(mmap(0, 4096, RW | RX, ANONYMOUS, -1, 0), LOOP, sizeof LOOP);
        code = mremap(code, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, (void *)0x70000000);
    } else {
        int file = strcmp(how, "shared") ? open("code", O_RDWR | O_CREAT, 0600) : memfd_create("jit", 0);
        if (pwrite(file, LOOP, sizeof LOOP, 8192) < 0) return 0;
        if (strcmp(how, "deleted") == 0) unlink("code");
        code = mmap(0, 4096, RX, MAP_SHARED, file, 8192);
        close(file);
    }
    sprintf(path, "/tmp/perf-%d.map", getpid());
    dprintf(creat(path, 0600), "%p 10 generated\n", code);
    return code;
}

static void *replace_own_code(const char *how) {
    char *page = (char *)own_loop;
    int file = strcmp(how, "huge-fd") ? -1 : memfd_create("huge", 0);
    if (file >= 0 && ftruncate(file, 4096) != 0) return 0;
    char *copy = memcpy(mmap(0, 4096, RW, file < 0 ? ANONYMOUS : MAP_SHARED, file, 0), page, 4096);
    copy[4095] ^= strcmp(how, "patched") == 0;
    mremap(copy, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, page);
    mprotect(page, 4096, RX);
    return page;
}

int main(int argc, char **argv) {
    char path[64], *how = argv[1];
    void (*code)(void) = strcmp(how, "memfd") == 0                  ? load_from_memfd()
                         : strcmp(how, "archive") == 0              ? map_from_archive()
                         : how[0] == 'h' || !strcmp(how, "patched") ? replace_own_code(how)
                                                                    : generate(how);
    alarm(100);
    close(creat("ready", 0600));
    for (int round = 0; argc < 3 ? access("stop", F_OK) != 0 : round < 100; round++) code();
    sprintf(path, "/tmp/perf-%d.map", getpid());
    if (argc < 3) unlink(path);
    else puts(path);
}
#endif
