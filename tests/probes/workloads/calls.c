// Calls functions from the main thread, another thread and a child. Each call prints, after its
// probe's name, the values that the probe must see.
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#if __has_attribute(noipa)
#define CALLED __attribute__((noipa))
#else
#define CALLED __attribute__((noinline))
#endif

enum colour { RED, GREEN = 5, BLUE = -2 };
static const char *const COLOURS[] = {"RED", "GREEN", "BLUE"};

struct order {
    short count;
    bool paid;
    int change : 5;
    unsigned flags : 9;
    enum colour colour;
    double price;
    const char *label;
    char code[8];
    long sizes[2][3];
    struct order *next;
};

long opened = -77;
__thread volatile long sink;

CALLED long handle(int id, struct order *order, const char *who) {
    long total = id * 3L + order->count;
    sink = total;
    return total + (who[0] == '\0');
}

static inline __attribute__((always_inline)) void note(int amount) {
    sink = amount;
    sink += 1;
}

CALLED void twice(int id) {
    note(id);
    if (id % 2)
        note(id + 1000);
}

CALLED void rounds(int count) {
    for (int round = 0; round < count; round++) {
        sink = round * 7; // in the loop
    }
}

CALLED long wild(struct order *order, double scale) {
    return (order != NULL) + (scale > 2);
}

static void *work(void *name) {
    const char *who = name;
    for (int id = who[0]; id < who[0] + 3; id++) {
        struct order last = {.count = -id};
        struct order order = {
            -3, id % 2, -4, 300 + id, (enum colour[]){RED, GREEN, BLUE}[id % 3], id + 0.25,
            who, "abc", {{1, 2, 3}, {4, 5, -id}}, &last,
        };
        long result = handle(id, &order, who);
        printf("handle id=%d who=\"%s\" count=-3 paid=%s change=-4 flags=%d colour=%s price=%d.25 "
               "label=\"%s\" code=\"abc\" size=%d last=%d opened=-77 hex=0x%x\n",
               id, who, id % 2 ? "true" : "false", 300 + id, COLOURS[id % 3], id, who, -id, -id, id);
        printf("plain id=%d\nresult retval=%ld\n", id, result);
        twice(id);
        printf("note amount=%d\n", id);
        if (id % 2)
            printf("note amount=%d\n", id + 1000);
        rounds(id % 4);
        for (int round = 0; round < id % 4; round++)
            printf("loop round=%d\n", round);
        sink = wild((struct order *)8, id);
        sink = wild(&last, id);
        printf("wild count=<fault> next=<fault> label=<fault> deep=<fault> code=<fault>\n");
        printf("wild count=%d next=<fault> label=NULL deep=<fault> code=\"\"\n", -id);
    }
    fflush(stdout);
    return NULL;
}

int main(int count, char **words) {
    (void)words;
    if (count > 1 && puts("ready") && !fflush(stdout) && getchar() == EOF)
        return 0;
    pthread_t thread;
    work("main");
    if (pthread_create(&thread, NULL, work, "thread") || pthread_join(thread, NULL))
        return 1;
    int status = 1;
    if (fork() == 0)
        exit(work("child") != NULL);
    wait(&status);
    return status != 0;
}
