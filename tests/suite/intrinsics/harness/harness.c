/* Calls groups of statements on operands from a file, and writes each result as a line of text.
   The groups are built by flang in one program and by fortlift in another. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  char *base;
  int64_t length;
  int32_t version;
  uint8_t rank, type, attribute, extra;
  struct { int64_t lower, extent, stride; } dimensions[];
} Descriptor;

typedef Descriptor *D;
typedef void Group(D, D, D, D, D, D, D, D, D, D, D, D);
enum { MOST_OPERANDS = 12, REAL10 = 29, COMPLEX10 = 36 };

static FILE *in, *out;

void record_(const Descriptor *x) {
  int64_t count = 1;
  fprintf(out, "type %d, %ld bytes, shape", x->type, (long)x->length);
  for (int d = 0; d < x->rank; d++) {
    fprintf(out, " %ld", (long)x->dimensions[d].extent);
    count *= x->dimensions[d].extent;
  }
  fputc(':', out);
  for (int64_t i = 0; i < count; i++) {
    const char *element = x->base;
    for (int64_t d = 0, rest = i; d < x->rank; rest /= x->dimensions[d++].extent)
      element += rest % x->dimensions[d].extent * x->dimensions[d].stride;
    fputc(' ', out);
    for (int64_t byte = x->length - 1; byte >= 0; byte--)
      if (!((x->type == REAL10 || x->type == COMPLEX10) && byte % 16 >= 10))
        fprintf(out, "%02x", element[byte] & 255);
  }
  fputc('\n', out);
}

static int64_t word(void) {
  int64_t value;
  return fread(&value, sizeof value, 1, in) == 1 ? value : -1;
}

/* Each in an allocation of its own, so that valgrind sees an access beyond it. */
static void *block(void) {
  int64_t size = word();
  void *bytes = malloc(size);
  if (fread(bytes, 1, size, in) != (size_t)size) abort();
  return bytes;
}

void run(const char *calls, const char *results, Group *const *groups) {
  if (!(in = fopen(calls, "rb")) || !(out = fopen(results, "w"))) abort();
  /* So that the results show which statement ended the run. */
  setvbuf(out, NULL, _IOLBF, 0);
  for (int64_t group; (group = word()) >= 0;) {
    D x[MOST_OPERANDS] = {0};
    char *data[MOST_OPERANDS] = {0};
    for (int64_t i = 0, count = word(); i < count; i++) {
      x[i] = block();
      data[i] = block();
      x[i]->base = data[i] + (intptr_t)x[i]->base;
    }
    groups[group](x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8], x[9], x[10], x[11]);
    for (int i = 0; i < MOST_OPERANDS; i++) free(x[i]), free(data[i]);
  }
  fclose(in), fclose(out);
}

#ifdef GROUPS
Group GROUPS;

int main(void) { run("calls", "results", (Group *const[]){GROUPS}); }
#endif
