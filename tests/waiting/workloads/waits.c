// Waits of each kind and of known lengths. Each mode prints `function nanoseconds` by its own clock.
#include <alloca.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define OWN __attribute__((noinline, noclone))
#define TIMED(function, ...)                                \
    do {                                                    \
        long start = clock_ns(CLOCK_MONOTONIC);             \
        function(__VA_ARGS__);                              \
        printf(#function " %ld\n", clock_ns(CLOCK_MONOTONIC) - start); \
    } while (0)

enum { WAIT_US = 100000 };
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER, queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static int pipe_ends[2], sockets[2], fifo;
static volatile int sink, is_held;

static long clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static inline __attribute__((always_inline)) void compute(long microseconds) {
    long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + microseconds * 1000;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)
        for (int round = 0; round < 20000; round++) sink += round;
}

OWN void napping(long microseconds) { sink += usleep(microseconds); }
OWN void napping_briefly(long microseconds) { sink += usleep(microseconds) + 1; }
OWN void computing(long microseconds) { compute(microseconds); }
OWN void rare_work(long microseconds) { compute(microseconds + 1); }
OWN void locking(void) { sink += pthread_mutex_lock(&table_lock); }
OWN void reading_pipe(void) { sink += read(pipe_ends[0], &(char){0}, 1); }
OWN void reading_fifo(void) { sink += read(fifo, &(char){0}, 1); }
OWN void reading_socket(void) { sink += read(sockets[0], &(char){0}, 1); }
OWN void polling(void) { sink += poll(NULL, 0, WAIT_US / 1000); }
OWN void reaping(void) { sink += wait(NULL); }

// Its frame's size is not in its instructions.
OWN void napping_on_alloca(int bytes) {
    char *room = memset(alloca(bytes), 0, bytes);
    __asm__ volatile("" : : "r"(room) : "memory");
    sink += usleep(WAIT_US) + room[1];
}

OWN void holding(void) {
    pthread_mutex_lock(&table_lock);
    is_held = 1;
    usleep(WAIT_US);
    sink += pthread_mutex_unlock(&table_lock);
}

static void *helper(void *unused) {
    holding();
    for (int *end = (int[]){pipe_ends[1], fifo, sockets[1], 0}; *end; end++) {
        usleep(WAIT_US);
        sink += write(*end, "x", 1);
    }
    return unused;
}

static void *napper(void *unused) {
    napping(WAIT_US);
    return unused;
}

static void *idle_worker(void *unused) {
    pthread_mutex_lock(&queue_lock);
    for (;;) pthread_cond_wait(&has_work, &queue_lock);
    return unused;
}

OWN void each_kind(void) {
    pthread_t thread;
    mkfifo("named", 0600);
    if (pipe(pipe_ends) || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets)) exit(1);
    fifo = open("named", O_RDWR);
    pthread_create(&thread, NULL, idle_worker, NULL);
    TIMED(napping, WAIT_US);
    TIMED(napping_on_alloca, 300 + (sink & 16));
    TIMED(polling);
    pthread_create(&thread, NULL, helper, NULL);
    while (!is_held) {}
    TIMED(locking);
    TIMED(reading_pipe);
    TIMED(reading_fifo);
    TIMED(reading_socket);
    if (fork() == 0) _exit(usleep(WAIT_US));
    TIMED(reaping);
}

OWN void many_short(void) {
    for (int round = 0; round < 1500; round++) napping_briefly(200);
}

OWN void serve(int request) {
    computing(200);
    if (request == 37) rare_work(120000);
    if (request == 71) napping(2 * WAIT_US);
    sink += request;
}

int main(int count, char **words) {
    char *mode = count > 1 ? words[1] : "";
    if (!strcmp(mode, "kinds")) each_kind();
    if (!strcmp(mode, "short")) TIMED(many_short);
    if (!strcmp(mode, "serve"))
        for (int request = 0; request < 200; request++) serve(request);
    if (!strcmp(mode, "mix")) {
        computing(30000);
        napping(atol(words[2]) * 1000);
        computing(30000);
    }
    if (!strcmp(mode, "join")) {
        pthread_t thread;
        pthread_create(&thread, NULL, napper, NULL);
        pthread_join(thread, NULL);
    }
    if (!strcmp(mode, "crowd")) {
        pthread_t thread;
        for (int index = 0; index < atoi(words[2]); index++) pthread_create(&thread, NULL, idle_worker, NULL);
        TIMED(napping, atol(words[3]) * 1000);
    }
    return 0;
}
