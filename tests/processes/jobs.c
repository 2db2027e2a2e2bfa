/* Processes whose arguments, titles and CPU times are known. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
#include "spin.h"

/* Overwrites the arguments, as servers do. */
static void set_title(int argc, char **argv, const char *title) {
    static size_t room;
    if (!room)
        room = argv[argc - 1] + strlen(argv[argc - 1]) - argv[0];
    strncpy(argv[0], title, room);
}

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "spin")) {
        SPIN(atof(argv[2]));
    } else if (!strcmp(argv[1], "titles")) {
        set_title(argc, argv, "phase one");
        SPIN(500);
        set_title(argc, argv, "phase two");
        SPIN(500);
    } else if (!strcmp(argv[1], "server")) {
        /* An idle parent of a busy child, which both end with whoever started them. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            set_title(argc, argv, "the worker");
            puts("ready");
            fflush(stdout);
            SPIN(20000);
        }
        wait(NULL);
    }
    return 0;
}
