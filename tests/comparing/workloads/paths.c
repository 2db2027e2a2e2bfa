/* Never run: recordings are built over it. Tests find its lines by the words in their comments. */
volatile int sink;

void leaf(void) {
    sink += 1; /* first */
    sink += 2; /* second */
    sink += 3; /* third */
}

static void helper(void) {
    sink += 4; /* helping */
}

void left(void) {
    leaf(); /* from left */
    leaf(); /* left again */
    helper();
}

void right(void) {
    leaf(); /* from right */
}

int main(void) {
    left(); /* go left */
    right(); /* go right */
    return 0;
}
