// The allocator's functions. Most calls only count their bytes and jump on to the real function.

#include "hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "preload.h"

typedef Word Function(Word a, Word b, Word c);

// An outer allocator may put so many bytes before the block that it hands on.
enum { LONGEST_PREFIX = 64 };

__thread struct Thread self __attribute__((tls_model("initial-exec")));
struct Process process;

static Function *real[HOOKS];
// The real function, once its first call has shown whether it gets its block from another hook, as
// most `new`s do from `malloc`. Then that one counts the bytes, and here the mask is zero.
static struct {
    Function *_Atomic function;
    _Atomic uint64_t mask;
} known[HOOKS];
// What the program's own calls reach: a hook, unless the program has the function itself.
static void *(*first_malloc)(size_t);
static int (*first_memalign)(void **, size_t, size_t);
static void (*first_free)(void *);
// The code of the dynamic loader.
static Word loader_start, loader_length;

Word enter_slowly(Word a, Word b, Word c, enum Hook hook, size_t size)
    __attribute__((visibility("hidden")));
// glibc's form of `pthread_atfork`. To need it would keep programs that use musl from starting.
int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *) __attribute__((weak));

static Word refuse(Word a, Word b, Word c) {
    errno = ENOMEM;
    return 0;
}

static Word new_or_null(Word a, Word b, Word c) { return (Word)first_malloc(a); }

static Word aligned_or_null(Word a, Word b, Word c) {
    void *block;
    return first_memalign(&block, b < sizeof block ? sizeof block : b, a) == 0 ? (Word)block : 0;
}

// Only C++'s own library can call the program's handler, and throw.
static Word ask_cxx_library(const char *symbol, Word a, Word b) {
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
    if (!library) library = dlopen("libc++.so.1", RTLD_LAZY | RTLD_NOLOAD);
    Function *function = library ? (Function *)dlsym(library, symbol) : NULL;
    if (!function) abort();
    return function(a, b, 0);
}

static Word new_or_throw(Word a, Word b, Word c) {
    return new_or_null(a, b, c) ?: ask_cxx_library("_Znwm", a, b);
}

static Word aligned_or_throw(Word a, Word b, Word c) {
    return aligned_or_null(a, b, c) ?: ask_cxx_library("_ZnwmSt11align_val_t", a, b);
}

static Word release_by_free(Word a, Word b, Word c) {
    first_free((void *)a);
    return 0;
}

static void find_real_functions(void) {
#define FIND_ALLOCATOR(name, symbol, size, freed, substitute) \
    real[name] = (Function *)dlsym(RTLD_NEXT, symbol) ?: substitute;
#define FIND_RELEASER(name, symbol) \
    known[name].function = real[name] = (Function *)dlsym(RTLD_NEXT, symbol) ?: release_by_free;
    // A search that fails allocates and frees its message.
    FIND_RELEASER(FREE, "free")
    ALLOCATORS(FIND_ALLOCATOR)
    RELEASERS(FIND_RELEASER)
    first_malloc = dlsym(RTLD_DEFAULT, "malloc");
    first_memalign = dlsym(RTLD_DEFAULT, "posix_memalign");
    first_free = dlsym(RTLD_DEFAULT, "free");
    dlerror();
}

static void find_loader(void) {
    const ElfW(Ehdr) *file = (void *)(loader_start = getauxval(AT_BASE));
    for (int index = 0; file && index < file->e_phnum; index++) {
        const ElfW(Phdr) *segment = (const ElfW(Phdr) *)(loader_start + file->e_phoff) + index;
        if (segment->p_type == PT_LOAD) loader_length = segment->p_vaddr + segment->p_memsz;
    }
}

// Children must not all pick at the distance that their parent had.
static void begin_child(void) {
    int saved_errno = errno;
    self.distance = self.random = self.has_distance = 0;
    self.is_reporting = true;
    report_start();
    self.is_reporting = false;
    errno = saved_errno;
}

// A program's own `malloc` comes before any library's.
static bool has_own_malloc(void) {
    self.inner_result = 0;
    first_free(first_malloc(1));
    return self.inner_result == 0;
}

// It runs at the first allocation, which other libraries may make before this one's turn to start.
// That is before there is a second thread, since making one allocates.
static void start(void) {
    static bool has_started;
    if (has_started) return;
    int saved_errno = errno;
    self.is_allocating = true;
    if (!real[FREE]) find_real_functions();
    has_started = environ != NULL;
    const char *settings = getenv(SETTINGS_VARIABLE);
    if (settings && madvise(&process, sizeof process, MADV_WIPEONFORK) == 0) attach(settings);
    if (shared) {
        find_loader();
        self.has_distance = false;
        report_start();
    }
    self.is_allocating = false;
    errno = saved_errno;
}

// What may allocate or take a lock waits until here, since `start` may run inside the C library.
__attribute__((constructor)) static void start_with_program(void) {
    start();
    if (!shared) return;
    uint64_t distance = self.distance;
    self.distance = 0;
    self.is_allocating = true;
    if (__register_atfork) __register_atfork(NULL, NULL, begin_child, NULL);
    if (has_own_malloc()) report_fact(HAS_OWN_MALLOC);
    self.is_allocating = false;
    self.distance = distance;
}

// The recorder notices an end only a moment later, when another process may have begun.
__attribute__((destructor)) static void end_with_program(void) {
    if (self.is_reporting) return;
    uint64_t distance = self.distance;
    self.distance = 0;
    self.is_reporting = true;
    report_fact(EXITING);
    self.is_reporting = false;
    self.distance = distance;
}

// Whether its thread has allocated nothing since.
static bool is_short_lived(uint64_t block, uint64_t distance) {
    return block == self.last_block && distance == self.distance_after_last;
}

static Word call(enum Hook hook, Word a, Word b, Word c, Word *block) {
    Word result = (real[hook] ?: refuse)(a, b, c);
    *block = hook != POSIX_MEMALIGN ? result : (int)result == 0 ? *(Word *)a : 0;
    return result;
}

static void learn(enum Hook hook, Word block) {
    bool hands_on = hook != MALLOC && hook != REALLOC && block - self.inner_result <= LONGEST_PREFIX;
    known[hook].mask = hands_on ? 0 : UINT64_MAX;
    known[hook].function = real[hook];
}

__attribute__((used)) Word allocate_slowly(Word a, Word b, Word c, enum Hook hook, size_t size,
                                           const uint64_t *registers) {
    Word block;
    if (self.is_allocating || self.is_reporting) {
        Word result = call(hook, a, b, c, &block);
        self.inner_result = block;
        return result;
    }
    start();
    uint64_t distance = self.has_distance ? self.distance : draw_distance();
    self.distance = self.inner_result = 0;
    self.is_allocating = self.is_reporting = true;
    // Once the old block is free, another thread may pick its address.
    uint64_t old = hook == REALLOC || hook == REALLOCARRAY ? forget_pick(a) : 0;
    self.is_reporting = false;

    Word result = call(hook, a, b, c, &block);

    int saved_errno = errno;
    self.is_reporting = true;
    if (block != 0 && !known[hook].function) learn(hook, block);
    if (block != 0 || size == 0)
        report_free(old, is_short_lived(old, distance));
    else if (old != 0)
        remember_pick(a, old);
    if (size < distance) {
        distance -= size + 1;
    } else {
        self.last_block = 0;
        if (block != 0) report_allocation(block, size, registers);
        self.distance_after_last = distance = draw_distance();
    }
    self.distance = distance;
    self.has_distance = true;
    self.is_allocating = self.is_reporting = false;
    errno = saved_errno;
    return result;
}

// The unwinder calls it when an exception, such as `bad_alloc`, passes `enter_slowly`.
__attribute__((used)) int leave_by_exception(int version, int actions) {
    enum { CLEANUP_PHASE = 2, CONTINUE_UNWIND = 8 };
    if (actions & CLEANUP_PHASE) self.is_allocating = self.has_distance = false;
    return CONTINUE_UNWIND;
}

__attribute__((noinline)) static Word release_slowly(Word a, Word b, Word c, enum Hook hook) {
    if (!self.is_allocating) start();
    if (!self.is_reporting) {
        int saved_errno = errno;
        uint64_t distance = self.distance;
        self.distance = 0;
        self.is_reporting = true;
        uint64_t block = forget_pick(a);
        report_free(block, is_short_lived(block, distance));
        self.is_reporting = false;
        self.distance = distance;
        errno = saved_errno;
    }
    return real[hook] ? real[hook](a, b, c) : 0;
}

static inline size_t product(size_t count, size_t size) {
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

// The loader calls `calloc` when it has mapped a library. To ask it instead would take its lock,
// which the child of a fork may find held for ever.
static inline void notice_loader(void *caller) {
    if (__builtin_expect((Word)caller - loader_start < loader_length, 0)) process.loads++;
}

#define EXPORT(name, symbol)                                                     \
    __attribute__((visibility("default"))) Function hook_##name __asm__(symbol); \
    Word hook_##name(Word a, Word b, Word c)

#define DEFINE_ALLOCATOR(name, symbol, wanted, freed, substitute)                                    \
    EXPORT(name, symbol) {                                                                           \
        if (name == CALLOC) notice_loader(__builtin_return_address(0));                              \
        size_t size = wanted;                                                                        \
        Function *function = known[name].function;                                                   \
        bool is_plain = size < self.distance && function && !(freed && may_be_picked(freed));        \
        if (__builtin_expect(!is_plain, 0)) return enter_slowly(a, b, c, name, size);                \
        self.distance -= (size + 1) & atomic_load_explicit(&known[name].mask, memory_order_relaxed); \
        return function(a, b, c);                                                                    \
    }
ALLOCATORS(DEFINE_ALLOCATOR)

#define DEFINE_RELEASER(name, symbol)                           \
    EXPORT(name, symbol) {                                      \
        Function *function = known[name].function;              \
        if (__builtin_expect(may_be_picked(a) || !function, 0)) \
            return release_slowly(a, b, c, name);               \
        return function(a, b, c);                               \
    }
RELEASERS(DEFINE_RELEASER)
