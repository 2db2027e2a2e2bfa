// What the parts of the preloaded library know of each other.
//
// It runs inside `malloc`, so it calls nothing that allocates, and it makes its system calls through
// `syscall`, at which no thread is cancelled.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "protocol.h"

#pragma GCC visibility push(hidden)

typedef uintptr_t Word;

struct Thread {
    // The bytes until the next pick. At zero, every call takes the slow way.
    uint64_t distance;
    bool has_distance;
    // What an allocator allocates for a call is part of that call.
    bool is_allocating;
    Word inner_result;
    // A signal handler must not wait for what its thread holds.
    bool is_reporting;
    uint64_t random;
    // Its last pick, and the distance just after it.
    uint64_t last_block, distance_after_last;
    int32_t pid, tid;
    unsigned ring;
    // What is known to be its own stack.
    Word stack_bottom, stack_top;
};

extern __thread struct Thread self __attribute__((tls_model("initial-exec")));

enum { COARSE_BITS = 12, FINE_BITS = 18, LARGEST_PAGE = 64 << 10 };

struct Pick {
    Word address;
    uint64_t block;
};

// The kernel clears all of it in the child of a fork.
struct Process {
    // How many picked addresses have each hash, so that `free` seldom needs the table. The coarse
    // counts stay in the CPU's cache, and the fine ones serve a large heap.
    _Alignas(LARGEST_PAGE) _Atomic uint8_t coarse[1 << COARSE_BITS];
    _Atomic uint8_t fine[1 << FINE_BITS];
    pthread_mutex_t lock;
    struct Pick *picks;
    size_t capacity, count;
    // Zero until the recorder has been told of it.
    _Atomic int32_t pid;
    _Atomic uint64_t loads, described_loads, description_expires;
};

extern struct Process process;
// Null in a process that is not recorded.
extern struct Shared *shared;

static inline uint64_t hash_of(Word address) { return address * 0x9e3779b97f4a7c15; }

static inline _Atomic uint8_t *coarse_count(Word address) {
    return &process.coarse[hash_of(address) >> (64 - COARSE_BITS)];
}

static inline _Atomic uint8_t *fine_count(Word address) {
    return &process.fine[hash_of(address) >> (64 - FINE_BITS)];
}

static inline bool may_be_picked(Word address) {
    return atomic_load_explicit(coarse_count(address), memory_order_relaxed) != 0 &&
           atomic_load_explicit(fine_count(address), memory_order_relaxed) != 0;
}

// picks.c: the picked blocks that are live. Both return the block that had the address, or zero.
uint64_t remember_pick(Word address, uint64_t block);
uint64_t forget_pick(Word address);

// channel.c
void attach(const char *settings);
uint64_t now(void);
// Room for a message, or null if the recorder does not keep its side. `publish` must follow.
void *claim(size_t length);
// A length of zero sends nothing.
void publish(struct Header *message, enum Kind kind, size_t length);

// stack.c
void find_stack(void);
size_t stack_length(Word pointer, size_t limit);
size_t copy_stack(void *to, Word pointer, size_t length);

// report.c
uint64_t draw_distance(void);
void report_start(void);
// For a message that is only a header.
void report_fact(enum Kind kind);
void report_allocation(Word address, size_t size, const uint64_t *registers);
void report_free(uint64_t block, bool was_short_lived);

#pragma GCC visibility pop
