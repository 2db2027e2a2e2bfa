// Choosing allocations, and telling the recorder of them and of the code that they come from.

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "preload.h"

#define NEVER (UINT64_MAX / 2)

enum { PIECE_OF_MAPPINGS = 16 << 10 };
// Generated code appears unannounced, so mappings are sent again after this time, or as much later
// as keeps their cost below one part in so many.
enum { LIFE_OF_MAPPINGS_NS = 250000000, COST_OF_MAPPINGS = 200 };

// It outlasts a fork, and so names the parent.
static int32_t last_pid;

// SplitMix64.
static uint64_t next_random(void) {
    if (self.random == 0) self.random = hash_of(shared->token + ++shared->last_block) ^ now();
    uint64_t bits = self.random += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

// -ln(bits / 2^64), to eight places. The maths library is not in every process.
static double exponential(uint64_t bits) {
    int zeros = __builtin_clzll(bits | 1);
    double fraction = (double)((bits | 1) << zeros) * 0x1p-64;
    double ratio = (1 - fraction) / (1 + fraction), sum = 0;
    for (int odd = 15; odd > 0; odd -= 2) sum = sum * ratio * ratio + 1.0 / odd;
    return zeros * 0.6931471805599453 + 2 * ratio * sum;
}

// An allocation takes up its size and one more, so it is picked with a chance of
// 1 - exp(-(size + 1) / interval), whatever came before it.
uint64_t draw_distance(void) {
    if (!shared || shared->state == CLOSED) return NEVER;
    if (shared->interval <= 1) return 0;
    return (uint64_t)(exponential(next_random()) * (double)shared->interval);
}

// All zeros if there is no such file.
static struct stat status_of(const char *path) {
    struct stat status = {0};
    syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0);
    return status;
}

// Without /proc, a process can only go by the number that it or its parent was known by.
static bool has_recorders_numbers(void) {
    uint64_t namespace = status_of("/proc/self/ns/pid").st_ino;
    if (namespace != 0) return namespace == shared->pid_namespace;
    return last_pid > 0 && (syscall(SYS_getpid) == last_pid || syscall(SYS_getppid) == last_pid);
}

// In a new namespace, only the recorder's /proc tells the numbers that the recorder knows. Its own
// would name some other process, so without that it is not recorded.
static void identify_thread(void) {
    char link[48] = {0}, *rest = link;
    self.pid = self.tid = -1;
    if (has_recorders_numbers()) {
        self.pid = (int32_t)syscall(SYS_getpid);
        self.tid = (int32_t)syscall(SYS_gettid);
    } else if (status_of("/proc").st_dev == shared->proc_device &&
               syscall(SYS_readlinkat, AT_FDCWD, "/proc/thread-self", link, sizeof link - 1) > 0) {
        self.pid = (int32_t)strtoul(link, &rest, 10);
        self.tid = (int32_t)strtoul(rest + strlen("/task/"), NULL, 10);
    }
    find_stack();
}

static bool is_recorded(void) {
    return self.tid > 0 && (shared->only_pid == 0 || shared->only_pid == (Word)self.pid);
}

static void report_mappings(void) {
    uint64_t loads = process.loads, began = now();
    if (!shared->wants_mappings ||
        (loads == process.described_loads && began < process.description_expires))
        return;
    long file = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    uint64_t cost = 0;
    for (long length = 1; file >= 0 && length > 0;) {
        struct Mappings *message = claim(sizeof *message + PIECE_OF_MAPPINGS);
        if (!message) break;
        began = now();
        length = syscall(SYS_read, file, message->text, PIECE_OF_MAPPINGS);
        cost += COST_OF_MAPPINGS * (now() - began);
        publish(&message->header, MAPPINGS, length > 0 ? sizeof *message + (size_t)length : 0);
    }
    if (file >= 0) syscall(SYS_close, file);
    process.described_loads = loads;
    process.description_expires = now() + (cost > LIFE_OF_MAPPINGS_NS ? cost : LIFE_OF_MAPPINGS_NS);
}

void report_start(void) {
    identify_thread();
    if (atomic_exchange(&process.pid, self.pid) != 0) return;
    int32_t parent = last_pid;
    last_pid = self.pid;
    struct Started *message = is_recorded() ? claim(sizeof *message) : NULL;
    if (!message) return;
    message->is_exec = parent == 0;
    message->parent = parent ?: has_recorders_numbers() ? (int32_t)syscall(SYS_getppid) : 0;
    struct stat program = status_of("/proc/self/exe");
    message->device = program.st_dev;
    message->inode = program.st_ino;
    syscall(SYS_prctl, PR_GET_NAME, message->name);
    publish(&message->header, STARTED, sizeof *message);
    // Later the program may have shut itself off from /proc.
    if (parent == 0) report_mappings();
}

// A process that was made without the C library's `fork` is only noticed here.
static bool may_report(void) {
    if (!shared || shared->state == CLOSED) return false;
    if (process.pid == 0) report_start();
    if (self.pid != process.pid) identify_thread();
    self.pid = process.pid;
    return is_recorded();
}

void report_fact(enum Kind kind) {
    struct Header *message = may_report() ? claim(sizeof *message) : NULL;
    if (message) publish(message, kind, sizeof *message);
}

void report_allocation(Word address, size_t size, const uint64_t *registers) {
    if (!may_report() || shared->state != SAMPLING) return;
    report_mappings();
    size_t longest = LONGEST_MESSAGE - sizeof(struct Allocated), limit = shared->stack_bytes;
    size_t length = stack_length(registers[1], limit < longest ? limit : longest);
    struct Allocated *message = claim(sizeof *message + length);
    if (!message) return;
    uint64_t block = message->block = self.last_block = ++shared->last_block;
    message->size = size;
    message->cpu = sched_getcpu();
    syscall(SYS_prctl, PR_GET_NAME, message->name);
    memcpy(message->registers, registers, sizeof message->registers);
    length = copy_stack(message->stack, registers[1], length);
    publish(&message->header, ALLOCATED, sizeof *message + length);
    // A block that still had this address was freed by a function that has no hook.
    report_free(remember_pick(address, block), false);
}

void report_free(uint64_t block, bool was_short_lived) {
    struct Freed *message = block != 0 && may_report() ? claim(sizeof *message) : NULL;
    if (!message) return;
    message->block = block;
    message->was_short_lived = was_short_lived;
    publish(&message->header, FREED, sizeof *message);
}
