/* Two threads on one core wake each other ROUNDS times. With a second argument, the recorder
 * that launched them is stopped meanwhile, so that its ring overflows. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static sem_t turns[2];
static long rounds;

static void *play(void *argument) {
    long side = (long)argument;
    pthread_setname_np(pthread_self(), side ? "pong" : "ping");
    for (long round = 0; round < rounds; round++) {
        sem_wait(&turns[side]);
        sem_post(&turns[!side]);
    }
    return NULL;
}

int main(int count, char **arguments) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    rounds = atol(arguments[1]);
    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);

    pthread_t other;
    if (count > 2) kill(getppid(), SIGSTOP);
    pthread_create(&other, NULL, play, (void *)1);
    play(NULL);
    if (count > 2) {
        kill(getppid(), SIGCONT);
        usleep(200000);
    }
    pthread_join(other, NULL);
}
