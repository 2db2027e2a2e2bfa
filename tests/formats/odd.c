/* Threads and functions whose names are hard on every format. */
#include <pthread.h>
#include <sys/prctl.h>
#include "spin.h"

NOINLINE void array(void) { SPIN(30); }
NOINLINE void markup(void) { SPIN(30); }
NOINLINE void escape(void) { SPIN(30); }
NOINLINE void formula(void) { SPIN(30); }

static void *work(void *name) {
    prctl(PR_SET_NAME, name);
    SPIN(3); /* The ptrace sampler may take one more sample under the old name. */
    array();
    markup();
    escape();
    formula();
    return NULL;
}

int main(void) {
    char *names[] = {"[a 0]", "7 8", "", "a\nb", "caf\xc3", "#;=1"};
    for (unsigned i = 0; i < sizeof names / sizeof *names; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, names[i]);
        pthread_join(thread, NULL);
    }
    return 0;
}
