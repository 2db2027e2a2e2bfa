// Writing messages into the shared memory.

#include <stdlib.h>
#include <sys/shm.h>
#include <time.h>

#include "preload.h"

// A writer waits while the recorder's heart beats, and so many pauses longer. They are counted and
// not timed, so that Ctrl-Z, which stops both sides, loses nothing.
enum { PAUSE_NS = 1000000, PATIENCE = 2000 };

struct Shared *shared;

// `settings` is `NUMBER:TOKEN`. System V memory needs no descriptor, which a program might close.
void attach(const char *settings) {
    char *rest;
    int number = (int)strtoul(settings, &rest, 10);
    struct shmid_ds status;
    if (*rest != ':' || shmctl(number, IPC_STAT, &status) != 0 ||
        status.shm_segsz != sizeof(struct Shared))
        return;
    struct Shared *found = shmat(number, NULL, 0);
    if (found == (void *)-1) return;
    if (found->token == strtoul(rest + 1, NULL, 10) && found->state != CLOSED)
        shared = found;
    else
        shmdt(found);
}

uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

// No two messages have the same time, so that their order is clear across rings.
static uint64_t unique_time(void) {
    uint64_t time = now(), last = shared->last_time;
    while (!atomic_compare_exchange_weak(&shared->last_time, &last, time > last ? time : last + 1)) {
    }
    return time > last ? time : last + 1;
}

static bool has_room(struct Ring *ring, size_t length) {
    return ring->head - ring->tail + length + 8 <= RING_BYTES;
}

static void *claim_free_ring(size_t length) {
    for (unsigned tried = 0; tried < RINGS; tried++, self.ring = (self.ring + 1) % RINGS) {
        struct Ring *ring = &shared->rings[self.ring];
        uint64_t nobody = 0;
        if (!has_room(ring, length) ||
            !atomic_compare_exchange_strong(&ring->writer, &nobody, (uint64_t)self.tid))
            continue;
        if (has_room(ring, length)) return &shared->contents[self.ring][ring->head % RING_BYTES & ~7u];
        ring->writer = 0;
    }
    return NULL;
}

void *claim(size_t length) {
    uint64_t heartbeat = shared->heartbeat;
    for (unsigned pauses = 0; shared->state != CLOSED; pauses++) {
        void *room = claim_free_ring(length);
        if (room) return room;
        if (shared->heartbeat != heartbeat) {
            heartbeat = shared->heartbeat;
            pauses = 0;
        }
        if (pauses == PATIENCE || shared->stalled_at == heartbeat) {
            shared->stalled_at = heartbeat;
            shared->dropped++;
            break;
        }
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    }
    return NULL;
}

void publish(struct Header *message, enum Kind kind, size_t length) {
    struct Ring *ring = &shared->rings[self.ring];
    *message = (struct Header){(uint32_t)length, kind, self.pid, self.tid, unique_time()};
    atomic_store_explicit(&ring->head, ring->head + ((length + 7) & ~(size_t)7), memory_order_release);
    atomic_store_explicit(&ring->writer, 0, memory_order_release);
}
