/* A caller that knows nothing of C's types: it puts each of a plan's pieces where the plan says, and
   junk everywhere else. It stands in for Cranelift where that has no back end, and proves the places
   that a plan prints where it has one. */

#include <string.h>

#include "driver.h"

enum bank { END, GENERAL, FLOATING, VECTOR, X87, RESULT_ADDRESS, STACK };
enum kind { BYTES, SIGNED, UNSIGNED, DOUBLE, ADDRESS };

/* `place` is a register's position in its bank, or an offset on the stack. */
struct piece {
  enum bank bank;
  int place;
  enum kind kind;
  int value, offset, size;
};

/* For each test: its arguments, END, its results, END. */
extern const struct piece *const plans[];

typedef int quad __attribute__((vector_size(16)));
#if defined __i386__ || defined __x86_64__
/* The compiler aligns the stack for this, as far as any plan here asks. */
struct __attribute__((aligned(64))) stack { union { char bytes[2048]; __float128 aligned; }; };
#else
struct stack { char bytes[2048]; };
#endif

static struct {
  long general[8];
  union { double real; float single; quad quad; } floating[13], vector[12];
  long double x87[2];
  void *result;
  _Alignas(64) struct stack stack;
} frame;

#define G(n) frame.general[n]
#define D(n) frame.floating[n].real
#define Q(n) frame.floating[n].quad
#define V(n) frame.vector[n].quad
#define FOUR(f, n) f(n), f(n + 1), f(n + 2), f(n + 3)
#define EIGHT(f) FOUR(f, 0), FOUR(f, 4)
/* Where a struct goes by address, the stack's words are arguments of their own. */
#define W(n) ((long *)frame.stack.bytes)[n]
#define W16(n) FOUR(W, n), FOUR(W, n + 4), FOUR(W, n + 8), FOUR(W, n + 12)
#define WORDS W16(0), W16(16), W16(32), W16(48), W16(64), W16(80), W16(96), W16(112)

/* Each ABI gives the arguments that fill every register and the stack, and for each bank a result
   type that comes back in all of it. A call has no prototype, which leaves these types as they are. */
struct two_longs { long part[2]; };
struct two_doubles { double part[2]; };
#if defined __i386__
#define ARGUMENTS frame.stack
#define GENERAL_RESULT long long
#define FLOATING_RESULT quad
#elif defined __powerpc64__
#define ARGUMENTS EIGHT(G), *(struct stack *)(frame.stack.bytes + 64), EIGHT(D), FOUR(D, 8), D(12), EIGHT(V), FOUR(V, 8)
#define FOUR_TYPES(type) type, type, type, type
#define PROTOTYPE FOUR_TYPES(long), FOUR_TYPES(long), struct stack, FOUR_TYPES(double), FOUR_TYPES(double), \
  FOUR_TYPES(double), double, FOUR_TYPES(quad), FOUR_TYPES(quad), FOUR_TYPES(quad)
#define FLOATING_RESULT struct { double part[8]; }
#define VECTOR_RESULT struct { quad part[8]; }
#elif defined __x86_64__
#define ARGUMENTS FOUR(G, 0), G(4), G(5), EIGHT(Q), frame.stack
#define VECTOR_RESULT quad
#elif defined __aarch64__
#define ARGUMENTS EIGHT(G), EIGHT(Q), WORDS
#define FLOATING_RESULT struct { quad part[4]; }
#elif defined __riscv
#define ARGUMENTS EIGHT(G), EIGHT(D), WORDS
#elif defined __s390x__
#define ARGUMENTS FOUR(G, 0), G(4), FOUR(D, 0), WORDS
#define GENERAL_RESULT long
#define FLOATING_RESULT double
#endif
#ifndef PROTOTYPE
#define PROTOTYPE
#endif
#ifndef GENERAL_RESULT
#define GENERAL_RESULT struct two_longs
#endif
#ifndef FLOATING_RESULT
#define FLOATING_RESULT struct two_doubles
#endif
#ifndef VECTOR_RESULT
#define VECTOR_RESULT quad
#endif
#define CALL(type) ((type (*)(PROTOTYPE))callee)(ARGUMENTS)

static char *place(const struct piece *piece) {
  int big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ && piece->kind == BYTES;
  switch (piece->bank) {
  case GENERAL: return (char *)&G(piece->place) + (big_endian ? 8 - piece->size : 0);
  case FLOATING: return (char *)&frame.floating[piece->place];
  case VECTOR: return (char *)&frame.vector[piece->place];
  case RESULT_ADDRESS: return (char *)&frame.result;
  default: return frame.stack.bytes + piece->place;
  }
}

static long extended(const struct piece *piece, const void *from) {
  int sign = piece->kind == SIGNED;
  switch (piece->size) {
  case 1: return sign ? *(signed char *)from : (long)*(unsigned char *)from;
  case 2: return sign ? *(short *)from : (long)*(unsigned short *)from;
  default: return sign ? *(int *)from : (long)*(unsigned *)from;
  }
}

static void put(const struct piece *piece) {
  static _Alignas(64) char copies[MAX_VALUES][512];
  int n = piece->value;
  if (piece->kind == BYTES) {
    memcpy(place(piece), given[n] + piece->offset, piece->size);
#ifdef __powerpc64__
    /* A floating-point register holds a float in double format. */
    if (piece->bank == FLOATING && piece->size == 4) D(piece->place) = *(float *)place(piece);
#endif
    return;
  }
  if (piece->kind == DOUBLE) {
    memcpy(place(piece), &(double){*(float *)given[n]}, 8);
    return;
  }
  long word = piece->kind != ADDRESS ? extended(piece, given[n])
              : n == current->count - 1 ? (long)seen[n]
              : (long)memcpy(copies[n], given[n], strlen(current->masks[n]));
  memcpy(place(piece), &word, sizeof word);
}

/* Calls again for each piece of the result, as a function that returns in that piece's bank. */
static void take(function *callee, const struct piece *piece, int pieces) {
  void *to = seen[piece->value] + piece->offset;
#define COPY(type, step, skip) \
  { __auto_type all = CALL(type); memcpy(to, (char *)&all + piece->place * (step) + (skip), piece->size); }
  if (piece->bank == GENERAL)
    COPY(GENERAL_RESULT, sizeof(long), __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 8 - piece->size : 0)
#if defined __i386__ || defined __x86_64__
  else if (piece->bank == X87 && piece->size == 4) *(float *)to = CALL(long double);
  else if (piece->bank == X87 && piece->size == 8) *(double *)to = CALL(long double);
  else if (piece->bank == X87 && pieces == 1) COPY(long double, 0, 0)
  else if (piece->bank == X87) COPY(_Complex long double, 16, 0)
#elif defined __powerpc64__
  else if (piece->bank == FLOATING && piece->size == 4) *(float *)to = CALL(FLOATING_RESULT).part[piece->place];
#endif
#ifdef __aarch64__
  else COPY(FLOATING_RESULT, 16, 0)
#else
  else if (piece->size == 16) COPY(VECTOR_RESULT, 16, 0)
  else COPY(FLOATING_RESULT, 8, 0)
#endif
}

static void put_all(const struct piece *piece) {
  /* All ones also boxes a narrow float in a RISC-V register. */
  memset(&frame, 0xff, sizeof frame);
  for (; piece->bank != END; piece++) put(piece);
}

ABI void call_by_pieces(function *callee) {
  const struct piece *arguments = plans[current - tests], *results = arguments, *end;
  while (results++->bank != END) {}
  for (end = results; end->bank != END; end++) {}
  put_all(arguments);
#ifdef __aarch64__
  /* The compiler sets x8 for a result in memory. */
  if (arguments->bank == RESULT_ADDRESS) {
    struct stack result = CALL(struct stack);
    memcpy(frame.result, &result, strlen(current->masks[arguments->value]));
    return;
  }
#endif
  /* On i386 the callee may pop the result's address: the frame pointer undoes that. */
  if (results == end) CALL(void);
  for (const struct piece *piece = results; piece < end; piece++) {
    put_all(arguments);
    take(callee, piece, end - results);
  }
}
