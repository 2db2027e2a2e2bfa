// The picked blocks that are live: a hash table with linear probing, in memory of its own.

#include <sys/mman.h>

#include "preload.h"

enum { FIRST_CAPACITY = 1024 };

static size_t home_of(Word address) { return (hash_of(address) >> 24) & (process.capacity - 1); }

static size_t after(size_t slot) { return (slot + 1) & (process.capacity - 1); }

// The slot that holds the address, or else the one that would.
static size_t slot_of(Word address) {
    size_t slot = home_of(address);
    while (process.picks[slot].address != 0 && process.picks[slot].address != address)
        slot = after(slot);
    return slot;
}

static bool grow(void) {
    struct Pick *old = process.picks;
    size_t old_capacity = process.capacity, capacity = old ? 2 * old_capacity : FIRST_CAPACITY;
    struct Pick *picks = mmap(NULL, capacity * sizeof *picks, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (picks == MAP_FAILED) return false;
    madvise(picks, capacity * sizeof *picks, MADV_DONTFORK);
    process.picks = picks;
    process.capacity = capacity;
    for (size_t slot = 0; slot < old_capacity; slot++)
        if (old[slot].address != 0) picks[slot_of(old[slot].address)] = old[slot];
    if (old) munmap(old, old_capacity * sizeof *old);
    return true;
}

// A count that has reached its limit stays there.
static void add_to(_Atomic uint8_t *count, int change) {
    uint8_t old = atomic_load_explicit(count, memory_order_relaxed);
    if (old != UINT8_MAX) atomic_store_explicit(count, (uint8_t)(old + change), memory_order_relaxed);
}

static void count_in_filter(Word address, int change) {
    add_to(coarse_count(address), change);
    add_to(fine_count(address), change);
}

// Closes the gap, so that no search ends early at it.
static void remove_slot(size_t gap) {
    size_t mask = process.capacity - 1;
    for (size_t slot = after(gap); process.picks[slot].address != 0; slot = after(slot)) {
        if (((slot - home_of(process.picks[slot].address)) & mask) >= ((slot - gap) & mask)) {
            process.picks[gap] = process.picks[slot];
            gap = slot;
        }
    }
    process.picks[gap] = (struct Pick){0};
}

uint64_t remember_pick(Word address, uint64_t block) {
    uint64_t displaced = 0;
    pthread_mutex_lock(&process.lock);
    if (2 * process.count < process.capacity || grow() || process.count + 1 < process.capacity) {
        struct Pick *pick = &process.picks[slot_of(address)];
        displaced = pick->block;
        *pick = (struct Pick){address, block};
        if (displaced == 0) {
            process.count++;
            count_in_filter(address, 1);
        }
    } else {
        shared->dropped++;
    }
    pthread_mutex_unlock(&process.lock);
    return displaced;
}

uint64_t forget_pick(Word address) {
    if (address == 0 || !may_be_picked(address)) return 0;
    pthread_mutex_lock(&process.lock);
    size_t slot = slot_of(address);
    uint64_t block = process.picks[slot].block;
    if (block != 0) {
        remove_slot(slot);
        process.count--;
        count_in_filter(address, -1);
    }
    pthread_mutex_unlock(&process.lock);
    return block;
}
