// The functions that the library stands in for. None has more than three arguments, `a`, `b` and
// `c`, and each is a word, so one type serves for all.
#pragma once

// Name, symbol, the size that it asks for, the block that it may free, and what to call if no later
// library has the symbol, as in a C program that loads C++ code.
#define ALLOCATORS(X)                                                                         \
    X(MALLOC, "malloc", a, 0, refuse)                                                         \
    X(CALLOC, "calloc", product(a, b), 0, refuse)                                             \
    X(REALLOC, "realloc", b, a, refuse)                                                       \
    X(REALLOCARRAY, "reallocarray", product(b, c), a, refuse)                                 \
    X(POSIX_MEMALIGN, "posix_memalign", c, 0, refuse)                                         \
    X(ALIGNED_ALLOC, "aligned_alloc", b, 0, refuse)                                           \
    X(MEMALIGN, "memalign", b, 0, refuse)                                                     \
    X(VALLOC, "valloc", a, 0, refuse)                                                         \
    X(PVALLOC, "pvalloc", a, 0, refuse)                                                       \
    X(STRDUP, "strdup", strlen((char *)a) + 1, 0, refuse)                                     \
    X(STRNDUP, "strndup", strnlen((char *)a, b) + 1, 0, refuse)                               \
    X(NEW, "_Znwm", a, 0, new_or_throw)                                                       \
    X(NEW_ARRAY, "_Znam", a, 0, new_or_throw)                                                 \
    X(NEW_NOTHROW, "_ZnwmRKSt9nothrow_t", a, 0, new_or_null)                                  \
    X(NEW_ARRAY_NOTHROW, "_ZnamRKSt9nothrow_t", a, 0, new_or_null)                            \
    X(NEW_ALIGNED, "_ZnwmSt11align_val_t", a, 0, aligned_or_throw)                            \
    X(NEW_ARRAY_ALIGNED, "_ZnamSt11align_val_t", a, 0, aligned_or_throw)                      \
    X(NEW_ALIGNED_NOTHROW, "_ZnwmSt11align_val_tRKSt9nothrow_t", a, 0, aligned_or_null)       \
    X(NEW_ARRAY_ALIGNED_NOTHROW, "_ZnamSt11align_val_tRKSt9nothrow_t", a, 0, aligned_or_null)

// Name and symbol. Each frees `a`.
#define RELEASERS(X)                                                      \
    X(FREE, "free")                                                       \
    X(FREE_SIZED, "free_sized")                                           \
    X(FREE_ALIGNED_SIZED, "free_aligned_sized")                           \
    X(DELETE, "_ZdlPv")                                                   \
    X(DELETE_ARRAY, "_ZdaPv")                                             \
    X(DELETE_SIZED, "_ZdlPvm")                                            \
    X(DELETE_ARRAY_SIZED, "_ZdaPvm")                                      \
    X(DELETE_NOTHROW, "_ZdlPvRKSt9nothrow_t")                             \
    X(DELETE_ARRAY_NOTHROW, "_ZdaPvRKSt9nothrow_t")                       \
    X(DELETE_ALIGNED, "_ZdlPvSt11align_val_t")                            \
    X(DELETE_ARRAY_ALIGNED, "_ZdaPvSt11align_val_t")                      \
    X(DELETE_SIZED_ALIGNED, "_ZdlPvmSt11align_val_t")                     \
    X(DELETE_ARRAY_SIZED_ALIGNED, "_ZdaPvmSt11align_val_t")               \
    X(DELETE_ALIGNED_NOTHROW, "_ZdlPvSt11align_val_tRKSt9nothrow_t")      \
    X(DELETE_ARRAY_ALIGNED_NOTHROW, "_ZdaPvSt11align_val_tRKSt9nothrow_t")

#define HOOK_NAME(name, ...) name,
enum Hook { ALLOCATORS(HOOK_NAME) RELEASERS(HOOK_NAME) HOOKS };
