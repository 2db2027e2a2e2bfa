/* Preloaded into everything that a supervisor starts, it plants one cost in the inner profiler.
 * PLANT says which:
 *   spin   the thread that writes the recording computes for 300 ms, once
 *   disk   each write of that thread sleeps for 150 ms
 *   crash  that thread kills its process at its third write
 *   open   a reader sleeps for 700 ms when it first maps ./shares, or a copy of it */
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include "spin.h"

static const char *command = "", *plant = "";

__attribute__((constructor)) static void start(int argc, char **argv) {
    if (argc > 1) command = argv[1];
    if (getenv("PLANT")) plant = getenv("PLANT");
}

NOINLINE void planted_cost(void) { SPIN(300); }

ssize_t write(int fd, const void *bytes, size_t size) {
    static int writes;
    char thread[16] = "";
    struct stat file;
    prctl(PR_GET_NAME, thread);
    /* The journal is the file without a name. */
    if (!strcmp(command, "record") && !strcmp(thread, "write") && !fstat(fd, &file) && file.st_nlink) {
        writes++;
        if (!strcmp(plant, "spin") && writes == 1) planted_cost();
        if (!strcmp(plant, "disk")) usleep(150000);
        if (!strcmp(plant, "crash") && writes == 3) raise(SIGKILL);
    }
    return syscall(SYS_write, fd, bytes, size);
}

void *mmap64(void *at, size_t size, int protection, int flags, int fd, off64_t offset) {
    static int slept;
    struct stat file, workload;
    if (!strcmp(command, "report") && !strcmp(plant, "open") && !fstat(fd, &file) &&
        !stat("shares", &workload) && file.st_size == workload.st_size && !slept++)
        usleep(700000);
    return (void *)syscall(SYS_mmap, at, size, protection, flags, fd, offset);
}
