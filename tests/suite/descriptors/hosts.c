/* Calls internal procedures of an object file, recursively and from several threads. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

long host(long depth);
double wide_host(void);

long apply_(long (*f)(long *), long *x) { return f(x); }

struct big { long v[40]; };
typedef long double wide(long, long, long, long, long, long, long, long, long, struct big);

double call_wide(wide *f) {
  struct big big = {{[0] = 100, [39] = 2000}};
  return f(1, 2, 3, 4, 5, 6, 7, 8, 9, big);
}

long double wide_internal(long a, long b, long c, long d, long e, long f, long g, long h, long i,
                          struct big big, long *link) {
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + big.v[0] + big.v[39] +
         *link + 0.5L;
}

static void *work(void *total) {
  for (int round = 0; round < 20; round++) *(long *)total += host(100);
  return 0;
}

int main(void) {
  pthread_t threads[4];
  long totals[4] = {0};
  for (int i = 0; i < 4; i++) pthread_create(threads + i, 0, work, totals + i);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
  printf("%ld %ld %ld %ld %ld %.1f\n", totals[0], totals[1], totals[2], totals[3], host(3000),
         wide_host());
  char line[512];
  for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
    if (strstr(line, " rwx")) fputs(line, stdout);
}
