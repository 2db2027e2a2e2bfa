/* Preloaded, it makes perf_event_open refuse what Linux 4.18 does not know. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/syscall.h>

/* Words of a perf_event_attr, and how many bits of each that version defines. */
enum { READ_FORMAT = 4, READ_FORMAT_BITS = 4, FLAGS = 5, FLAG_BITS = 29 };
enum { SAMPLE_TYPE = 3, SAMPLE_READ = 1 << 4, INHERIT = 1 << 1 };

static int is_unknown(const uint64_t *attr) {
    int reads_in_new_threads = attr[SAMPLE_TYPE] & SAMPLE_READ && attr[FLAGS] & INHERIT;
    return attr[READ_FORMAT] >> READ_FORMAT_BITS || attr[FLAGS] >> FLAG_BITS || reads_in_new_threads;
}

long syscall(long number, ...) {
    long given[6];
    va_list rest;
    va_start(rest, number);
    for (int index = 0; index < 6; index++) given[index] = va_arg(rest, long);
    va_end(rest);
    const uint64_t *attr = (const uint64_t *)given[0];
    if (number == SYS_perf_event_open && is_unknown(attr)) {
        errno = EINVAL;
        return -1;
    }
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, given[0], given[1], given[2], given[3], given[4], given[5]);
}
