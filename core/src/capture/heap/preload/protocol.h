// The memory that the recorder shares with every process of the workload. `../protocol.rs` is the
// other side of this file.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define SETTINGS_VARIABLE "SELFPROF_HEAP"

enum { RINGS = 64, RING_BYTES = 512 << 10, LONGEST_MESSAGE = 64 << 10 };

enum State { WAITING, SAMPLING, CLOSED };

// One thread at a time writes to a ring. A message counts once `head` has passed it, so a
// writer that is killed leaves no half of one, and holds up no other ring.
struct Ring {
    _Alignas(64) _Atomic uint64_t writer;
    _Atomic uint64_t head;
    _Alignas(64) _Atomic uint64_t tail;
};

struct Shared {
    // Tells this memory from any that later gets its number.
    uint64_t token;
    uint64_t interval;
    uint64_t stack_bytes;
    uint64_t wants_mappings;
    // If it is not zero, all other processes are left alone.
    uint64_t only_pid;
    _Atomic uint64_t state;
    // It grows while the recorder works.
    _Atomic uint64_t heartbeat;
    // The heartbeat at which a writer last lost patience.
    _Atomic uint64_t stalled_at;
    _Atomic uint64_t dropped;
    _Atomic uint64_t last_time;
    _Atomic uint64_t last_block;
    // The device of the recorder's /proc, and the inode of its namespace of processes.
    uint64_t proc_device, pid_namespace;
    struct Ring rings[RINGS];
    // A message may run past the end of its ring, so that none is split.
    unsigned char contents[RINGS][RING_BYTES + LONGEST_MESSAGE];
};

enum Kind { STARTED = 1, MAPPINGS, ALLOCATED, FREED, HAS_OWN_MALLOC, EXITING };

struct Header {
    // Of the whole message. The next starts at a multiple of 8.
    uint32_t length;
    uint32_t kind;
    int32_t pid;
    int32_t tid;
    uint64_t time;
};

struct Started {
    struct Header header;
    int32_t parent;
    uint32_t is_exec;
    // Of its program's file.
    uint64_t device, inode;
    char name[16];
};

// A piece of /proc/self/maps.
struct Mappings {
    struct Header header;
    char text[];
};

// The return address, the stack pointer, the frame pointer, and the other preserved registers.
#if defined(__x86_64__)
enum { REGISTERS = 8 };
#elif defined(__aarch64__)
enum { REGISTERS = 13 };
#endif

struct Allocated {
    struct Header header;
    uint64_t block;
    uint64_t size;
    int64_t cpu;
    char name[16];
    uint64_t registers[REGISTERS];
    unsigned char stack[];
};

struct Freed {
    struct Header header;
    uint64_t block;
    uint64_t was_short_lived;
};
