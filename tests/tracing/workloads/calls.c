/* Makes system calls that a careless tracer would disturb, and fails if one ends otherwise than it
 * does untraced. The argument chooses which. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>
#include "spin.h"

#define CHECK(condition) \
    if (!(condition)) fprintf(stderr, "line %d: %s: %m\n", __LINE__, #condition), exit(1)
enum { BLOCK = 4 << 20, ROUNDS = 24, SIGNALS = 3000 };

static double wall_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void work(int steps) {
    for (int step = 0; step < steps; step++) __asm__ volatile("");
}

static pthread_t first, other;
static int ends[2];

/* Two threads wake each other, so each often blocks between the sampler's look and its stop. */
static void *volley(void *side) {
    int end = ends[side != NULL], poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, end, &event) == 0);
    char ball = 0;
    if (!side) CHECK(write(end, &ball, 1) == 1);
    for (int turn = 0; turn < 6000; turn++) {
        CHECK(epoll_wait(poller, &event, 1, turn % 2 ? -1 : 60000) == 1);
        CHECK(read(end, &ball, 1) == 1);
        CHECK(write(end, &ball, 1) == 1);
        work(turn % 50 * 1000);
    }
    return NULL;
}

static void waits(void) {
    pthread_create(&other, NULL, volley, &other);
    volley(NULL);
    pthread_join(other, NULL);
}

static volatile int waiting = 1;
static int pestering;

static void *pester(void *unused) {
    for (int sent = 0; waiting && sent < 1000; sent++) usleep(10000), pthread_kill(first, pestering);
    return unused;
}

/* Signals that do nothing neither end a wait nor keep it from ending. */
static void ignored(void) {
    pestering = SIGWINCH;
    pthread_create(&other, NULL, pester, NULL);
    struct epoll_event event;
    sigset_t none;
    sigemptyset(&none);
    double start = wall_ms();
    CHECK(epoll_wait(epoll_create1(0), &event, 1, 200) == 0);
    CHECK(wall_ms() - start >= 200);
    signal(SIGPIPE, SIG_IGN), pestering = SIGPIPE;
    CHECK(sigtimedwait(&none, NULL, &(struct timespec){0, 200000000}) < 0 && errno == EAGAIN);
    CHECK(wall_ms() - start >= 400 && wall_ms() - start < 8000);
    waiting = 0;
}

static int handled_count;

static void count(int signal) { __atomic_add_fetch(&handled_count, signal > 0, __ATOMIC_SEQ_CST); }

static void *send_signals(void *unused) {
    for (int sent = 0; sent < SIGNALS; work(20000))
        sent += sigqueue(getpid(), SIGRTMIN + 1, (union sigval){0}) == 0;
    return unused;
}

/* A handled signal still ends a wait, and each comes once. */
static void handled(void) {
    signal(SIGRTMIN + 1, count);
    pthread_create(&other, NULL, send_signals, NULL);
    SPIN(100);
    pthread_join(other, NULL);
    usleep(1000);
    CHECK(handled_count == SIGNALS);
    signal(pestering = SIGUSR1, count);
    pthread_create(&other, NULL, pester, NULL);
    struct epoll_event event;
    CHECK(epoll_wait(epoll_create1(0), &event, 1, 60000) < 0 && errno == EINTR);
    waiting = 0;
}

static unsigned char sent[BLOCK], received[BLOCK];

static void *receive(void *unused) {
    for (int round = 0; round < 3 * ROUNDS; round++) {
        struct msghdr message = {.msg_iov = (struct iovec[]){{received, 7}, {received + 7, BLOCK - 7}}, .msg_iovlen = 2};
        if (round % 2) { CHECK(recv(ends[1], received, BLOCK, MSG_WAITALL) == BLOCK); }
        else CHECK(recvmsg(ends[1], &message, MSG_WAITALL) == BLOCK);
        CHECK(memcmp(sent, received, BLOCK) == 0);
    }
    return unused;
}

static void transfers(void) {
    int zeros = open("/dev/zero", O_RDONLY);
    for (int round = 0; round < 8 * ROUNDS; round++) {
        CHECK(read(zeros, sent, BLOCK) == BLOCK && pread(zeros, sent, BLOCK, 0) == BLOCK);
        CHECK(readv(zeros, (struct iovec[]){{sent, BLOCK / 2}, {received, BLOCK / 2}}, 2) == BLOCK);
    }
    for (int round = 0; round < 4; round++) CHECK(getrandom(sent, BLOCK, 0) == BLOCK);
    pthread_create(&other, NULL, receive, NULL);
    struct iovec parts[] = {{sent, 5}, {sent, 0}, {sent + 5, BLOCK / 2 - 5}, {sent + BLOCK / 2, BLOCK / 2}};
    for (int round = 0; round < ROUNDS; round++) {
        CHECK(write(ends[0], sent, BLOCK) == BLOCK);
        CHECK(writev(ends[0], parts, 4) == BLOCK);
        CHECK(sendmsg(ends[0], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 4}, 0) == BLOCK);
    }
    pthread_join(other, NULL);
}

int main(int argc, char **argv) {
    CHECK(argc == 2 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    first = pthread_self();
    if (!strcmp(argv[1], "waits")) waits();
    else if (!strcmp(argv[1], "ignored")) ignored();
    else if (!strcmp(argv[1], "handled")) handled();
    else if (!strcmp(argv[1], "transfers")) transfers();
    else return 2;
    return 0;
}
