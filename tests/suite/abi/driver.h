/* What the driver shares with the generated table of tests. */

enum { MAX_VALUES = 48, MAX_COMPILERS = 2 };

typedef void function(void);

struct test {
  /* A letter for each byte of each value: '.' padding, 'b' 0 or 1, 'x' any other.
     A narrow integer that is a value of its own has 's' if signed, 'u' if not, and 'B' if it is
     a bool. The last value is the result, and may be empty. */
  int count;
  const char *const *masks;
  struct {
    function *caller, *callee;
  } theirs[MAX_COMPILERS];
};

extern const struct test tests[], *current;
extern unsigned char *given[], *seen[];
