/* Runs every case in both directions, between our code and each compiler's.

   A caller takes value N from given[N] and a callee leaves it in seen[N]; the result is the last
   value, and goes the other way. Each value ends where an unmapped page begins. */

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

unsigned char *given[MAX_VALUES], *seen[MAX_VALUES];
long long widened[MAX_VALUES][2];
/* Where a callee finds an argument that is aligned to more than 16 bytes. */
void *volatile addresses[MAX_VALUES];
const struct test *current;

static unsigned char *guards[2][MAX_VALUES];
static const char *direction;
static sigjmp_buf next_call;
static int report, compiler, calls;

/* Flang's procedures reach the values through these. */
ABI void give_(int *n, void *to) { memcpy(to, given[*n], strlen(current->masks[*n])); }
ABI void see_(int *n, void *from) { memcpy(seen[*n], from, strlen(current->masks[*n])); }
/* The bounds of the substring of `anchor` that has the given address and length. */
ABI long long text_first_(int *n, char *anchor) { return ((long *)given[*n])[0] - (long)anchor + 1; }
ABI long long text_last_(int *n, char *anchor) {
  return text_first_(n, anchor) + ((long *)given[*n])[1] - 1;
}
ABI void see_text_(int *n, void *address, long length) {
  ((void **)seen[*n])[0] = address;
  ((long *)seen[*n])[1] = length;
}

static void fault(const char *what, int value, int byte) {
  dprintf(report, "%d %d %s: %s, value %d, byte %d\n", (int)(current - tests), compiler, direction,
          what, value, byte);
}

static void crash(int number) {
  fault(strsignal(number), -1, -1);
  siglongjmp(next_call, 1);
}

/* No float made of these bytes is a NaN, which a move through a register might change. */
static unsigned char pattern(char mask) {
  static unsigned state = 1;
  state = state * 1664525 + 1013904223;
  unsigned char sign = state >> 31, rest = 1 + (state >> 8) % 0x7b;
  return mask == 'b' || mask == 'B' ? sign : sign << 7 | rest;
}

static long long widen(const char *mask, const void *value) {
  int sign = *mask == 's';
  switch (strlen(mask)) {
  case 1: return sign ? *(signed char *)value : (long long)*(unsigned char *)value;
  case 2: return sign ? *(short *)value : (long long)*(unsigned short *)value;
  default: return sign ? *(int *)value : (long long)*(unsigned *)value;
  }
}

static int is_extended(int n) {
  long long value = widen(current->masks[n], given[n]);
  return widened[n][0] == value && widened[n][1] == (int)value;
}

static void exchange(function *caller, function *callee, int we_call) {
  if (!caller || !callee) return;
  direction = we_call ? "we call" : "we are called";
  for (int n = 0; n < current->count; n++) {
    const char *mask = current->masks[n];
    size_t size = strlen(mask);
    given[n] = guards[0][n] - size;
    seen[n] = guards[1][n] - size;
    addresses[n] = 0;
    for (size_t at = 0; at < size; at++) seen[n][at] = ~(given[n][at] = pattern(mask[at]));
  }
  if (sigsetjmp(next_call, 1)) return;
  ((ABI void (*)(function *))caller)(callee);
  calls++;
  for (int n = 0; n < current->count; n++) {
    const char *mask = current->masks[n];
    size_t at = 0;
    while (mask[at] && (mask[at] == '.' || seen[n][at] == given[n][at])) at++;
    int they_received = we_call == (n < current->count - 1);
    int narrow = *mask == 's' || *mask == 'u' || *mask == 'B';
    if (mask[at]) fault("wrong byte", n, at);
    else if (WIDENS && they_received && narrow && !is_extended(n))
      fault("not extended", n, 0);
    else if (ALIGNS && (long)addresses[n] % 32) fault("not aligned", n, 0);
  }
}

/* `ours` holds a caller and a callee for each test. A wrong call may crash, so a child makes them. */
int run(function **ours, const char *path) {
  int status = 1, child = fork();
  if (child) return child < 0 || waitpid(child, &status, 0) < 0 || status;
  report = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  signal(SIGSEGV, crash), signal(SIGBUS, crash), signal(SIGILL, crash);
  long page = sysconf(_SC_PAGESIZE);
  for (int n = 0; n < 2 * MAX_VALUES; n++) {
    unsigned char *pages = mmap(0, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, page, PROT_READ | PROT_WRITE);
    guards[n % 2][n / 2] = pages + page;
  }
  for (current = tests; current->count; current++, ours += 2)
    for (compiler = 0; compiler < MAX_COMPILERS; compiler++) {
      exchange(ours[0], current->theirs[compiler].callee, 1);
      exchange(current->theirs[compiler].caller, ours[1], 0);
    }
  dprintf(report, "%d calls\n", calls);
  _exit(0);
}

/* A JIT has no need of this: it loads the driver as a library, and calls `run`. */
extern function *ours[] __attribute__((weak));
int main(int count, char **arguments) { return count != 2 || run(ours, arguments[1]); }
