/* Starts 300 threads and runs itself again, for ever. Any process of its user may trace it. */
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

static void *sleeper(void *unused) { return pause(), unused; }

int main(int argc, char **argv) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_t thread;
    for (int count = 0; count < 300; count++) pthread_create(&thread, NULL, sleeper, NULL);
    return argc && execv(argv[0], argv);
}
