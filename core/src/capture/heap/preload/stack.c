// Copying the stack without a fault, though it may be a coroutine's or a signal handler's.

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/uio.h>

#include "preload.h"

enum { SMALLEST_PAGE = 4096, LONGEST_STEP = 1 << 20 };

// The first thread's stack ends with what the kernel put there, and any other with its thread-local
// variables.
void find_stack(void) {
    if (self.stack_top != 0) return;
    Word here = (Word)__builtin_frame_address(0);
    self.stack_top = (here > (Word)&self ? getauxval(AT_RANDOM) : (Word)&self) & ~(Word)7;
    self.stack_bottom = self.stack_top;
}

// The kernel reads the new mask before it refuses the request.
static bool is_readable(Word address) {
    return syscall(SYS_rt_sigprocmask, -1, address, NULL, 8) != 0 && errno == EINVAL;
}

static bool is_own(Word pointer) { return self.stack_bottom <= pointer && pointer < self.stack_top; }

// A guard page lies between the thread's own stack and any other.
size_t stack_length(Word pointer, size_t limit) {
    if (pointer < self.stack_bottom && self.stack_bottom - pointer < LONGEST_STEP) {
        Word first = pointer & -(Word)SMALLEST_PAGE, page = first;
        while (page < self.stack_bottom && is_readable(page)) page += SMALLEST_PAGE;
        if (page >= self.stack_bottom) self.stack_bottom = first;
    }
    return is_own(pointer) && self.stack_top - pointer < limit ? self.stack_top - pointer : limit;
}

size_t copy_stack(void *to, Word pointer, size_t length) {
    if (!is_own(pointer)) {
        struct iovec local = {to, length}, remote = {(void *)pointer, length};
        long copied = syscall(SYS_process_vm_readv, syscall(SYS_gettid), &local, 1, &remote, 1, 0);
        if (copied > 0) return (size_t)copied;
        size_t rest_of_page = -pointer % SMALLEST_PAGE;
        if (length > rest_of_page) length = rest_of_page;
    }
    memcpy(to, (void *)pointer, length);
    return length;
}
