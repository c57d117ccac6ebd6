/* Passes a(1:4:2, 3:1:-2) of a 4 by 3 array, then the same with the wrong rank. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

void pass(void *);

void callee(int *data) {
  for (int i = 0; i < 4; i++) {
    printf("%d ", data[i]);
    data[i] += 100;
  }
}

static void aborted(int number) { _exit(0); }

int main(void) {
  int a[12] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  CFI_CDESC_T(2) d = {a + 8, sizeof(int), CFI_VERSION, 2, CFI_type_int, CFI_attribute_other, 0,
                      {{0, 2, 8}, {0, 2, -32}}};
  pass(&d);
  printf("/ ");
  for (int i = 0; i < 12; i++) printf("%d ", a[i]);
  fflush(stdout);
  dup2(1, 2);
  signal(SIGABRT, aborted);
  d.rank = 1;
  pass(&d);
  return 1;
}
