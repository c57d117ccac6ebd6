/* Wraps entries of Flang's runtime, under the runtime's own names, so that guarded calls see
 * the entries that end the process and those that begin and end I/O statements. It is C because
 * only a shared library can come before another in the loader's search, and because the runtime
 * reports errors through a va_list. It includes no header, so it needs a compiler and no more. */

typedef __SIZE_TYPE__ size;
typedef __UINTPTR_TYPE__ word;
int snprintf(char *, size, const char *, ...);
int vsnprintf(char *, size, const char *, __builtin_va_list);

/* These four mirror interposer.rs, guard/turns.rs and guard/statements.rs. */
enum cause { STOP, ERROR_STOP, EXIT, ABORT, FAIL_IMAGE };
enum action { INTERNAL, CONNECT, WRITE, INSPECT, INSPECT_FILE, OPEN, OPEN_NEW, CLOSE };
struct statement {
  void *cookie, *context;
  void (*abandon)(void *cookie, void *context);
};
static struct host {
  const void *runtime;
  void *(*find)(const void *runtime, const char *symbol);
  /* Returns only if the call is not guarded. */
  void (*fail)(int cause, int code, const char *text, size length);
  void (*report)(const char *message, const char *file, int line);
  const void *units;
  /* Waits for the statement's turn on its unit. */
  struct statement *(*beginning)(const void *units, int action, int unit);
  /* For a statement that has no unit, once it has begun. */
  void (*pushed)(void *cookie, void *context, void (*abandon)(void *cookie, void *context));
  void (*numbered)(const void *units, void *cookie, int unit);
  void (*ended)(void *cookie, int status);
  void (*each_written)(const void *units, void (*visit)(int unit));
} host;

/* Each statement, what it does, and which of its arguments, from a, is the unit. */
#define BEGINNINGS(X)                                                                             \
  X(InternalArrayListOutput, INTERNAL, 0) X(InternalArrayListInput, INTERNAL, 0)                  \
  X(InternalArrayFormattedOutput, INTERNAL, 0) X(InternalArrayFormattedInput, INTERNAL, 0)        \
  X(InternalListOutput, INTERNAL, 0) X(InternalListInput, INTERNAL, 0)                            \
  X(InternalFormattedOutput, INTERNAL, 0) X(InternalFormattedInput, INTERNAL, 0)                  \
  X(ExternalListOutput, WRITE, a) X(ExternalListInput, CONNECT, a)                                \
  X(ExternalFormattedOutput, WRITE, d) X(ExternalFormattedInput, CONNECT, d)                      \
  X(UnformattedOutput, WRITE, a) X(UnformattedInput, CONNECT, a) X(Wait, INSPECT, a)              \
  X(WaitAll, INSPECT, a) X(Close, CLOSE, a) X(Flush, INSPECT, a) X(Backspace, INSPECT, a)         \
  X(Endfile, WRITE, a) X(Rewind, CONNECT, a) X(OpenUnit, OPEN, a) X(OpenNewUnit, OPEN_NEW, 0)     \
  X(InquireUnit, INSPECT, a) X(InquireFile, INSPECT_FILE, 0) X(InquireIoLength, INTERNAL, 0)

#define OTHERS(X)                                                                                 \
  X(StopStatement) X(StopStatementText) X(ProgramEndStatement) X(FailImageStatement) X(Exit)      \
  X(Abort) X(ioEndIoStatement) X(ioEnableHandlers) X(ioSetDecimal) X(ioSetFile) X(ioSetStatus)    \
  X(ioGetNewUnit) X(ioGetIoMsg)

#define FIELD(name, ...) void *name;
static struct { BEGINNINGS(FIELD) OTHERS(FIELD) } real;
#define REAL(name) ((__typeof__(&_FortranA##name))real.name)

void _FortranAStopStatement(int code, _Bool error, _Bool quiet) {
  host.fail(error ? ERROR_STOP : STOP, code, "", 0);
  REAL(StopStatement)(code, error, quiet);
}

void _FortranAStopStatementText(const char *text, size length, _Bool error, _Bool quiet) {
  host.fail(error ? ERROR_STOP : STOP, error, text, length);
  REAL(StopStatementText)(text, length, error, quiet);
}

void _FortranAProgramEndStatement(void) {
  host.fail(STOP, 0, "", 0);
  REAL(ProgramEndStatement)();
}

void _FortranAFailImageStatement(void) {
  host.fail(FAIL_IMAGE, 1, "", 0);
  REAL(FailImageStatement)();
}

void _FortranAExit(int status) {
  host.fail(EXIT, status, "", 0);
  REAL(Exit)(status);
}

void _FortranAAbort(void) {
  host.fail(ABORT, 0, "", 0);
  REAL(Abort)();
}

static void crashed(const char *file, int line, const char *format, __builtin_va_list *arguments) {
  char message[4096];
  __builtin_va_list copy;
  __builtin_va_copy(copy, *arguments);
  vsnprintf(message, sizeof message, format, copy);
  __builtin_va_end(copy);
  host.report(message, file, line);
}

/* Calls within this file go to static functions, since an exported name may be bound to the
 * interposer of another release. */
int _FortranAioEndIoStatement(void *);
static int end(void *cookie) {
  int status = REAL(ioEndIoStatement)(cookie);
  host.ended(cookie, status);
  return status;
}

int _FortranAioEndIoStatement(void *cookie) { return end(cookie); }

_Bool _FortranAioGetNewUnit(void *cookie, int *unit, int kind) {
  _Bool found = REAL(ioGetNewUnit)(cookie, unit, kind);
  if (found) host.numbered(host.units, cookie, *unit);
  return found;
}

void _FortranAioEnableHandlers(void *, _Bool iostat, _Bool err, _Bool end, _Bool eor, _Bool iomsg);
void _FortranAioGetIoMsg(void *, char *, size);
_Bool _FortranAioSetDecimal(void *, const char *, size);
_Bool _FortranAioSetFile(void *, const char *, size);
_Bool _FortranAioSetStatus(void *, const char *, size);

static void abandon(void *cookie, void *context) {
  REAL(ioEnableHandlers)(cookie, 1, 1, 1, 1, 0);
  /* A bad keyword marks the statement as failed, so that ending it transfers nothing more. */
  REAL(ioSetDecimal)(cookie, "?", 1);
  REAL(ioEndIoStatement)(cookie);
}

/* Ending an OPEN opens its file, and if the statement has failed the runtime then deletes that
 * file. So it is given one that cannot exist, and that no other thread is opening. */
static void abandon_open(void *cookie, void *context) {
  char path[48];
  REAL(ioEnableHandlers)(cookie, 1, 1, 1, 1, 0);
  REAL(ioSetFile)(cookie, path, snprintf(path, sizeof path, "/dev/null/%p", cookie));
  REAL(ioSetStatus)(cookie, "OLD", 3);
  abandon(cookie, context);
}

/* CLOSE releases its unit, then writes out the buffer, which may fail, and only then closes the
 * file and frees the unit. No other statement can reach the unit by then, so it is ended again. */
static void abandon_close(void *cookie, void *context) {
  REAL(ioEnableHandlers)(cookie, 1, 1, 1, 1, 0);
  REAL(ioEndIoStatement)(cookie);
}

/* Each takes at most nine integers and pointers, and ignores the surplus. */
#define WORDS word a, word b, word c, word d, word e, word f, word g, word h, word i
#define BEGIN(name, action, unit)                                                                 \
  void *_FortranAioBegin##name(WORDS) {                                                           \
    struct statement *it = action == INTERNAL ? 0 : host.beginning(host.units, action, unit);     \
    return began(it, ((void *(*)(WORDS))real.name)(a, b, c, d, e, f, g, h, i), action);           \
  }

static inline void *began(struct statement *it, void *cookie, enum action action) {
  if (action == INTERNAL) return host.pushed(cookie, 0, abandon), cookie;
  _Bool opens = action == OPEN || action == OPEN_NEW;
  it->abandon = opens ? abandon_open : action == CLOSE ? abandon_close : abandon;
  return it->cookie = cookie;
}

BEGINNINGS(BEGIN)

static void *begin(void *entry, enum action action, int unit) {
  struct statement *it = host.beginning(host.units, action, unit);
  return began(it, ((void *(*)(int unit, const char *file, int line))entry)(unit, 0, 0), action);
}

/* The runtime's own CALL FLUSH would not wait its turn, and with no unit would write to units that
 * other threads are using. */
static void flush_unit(int unit) { end(begin(real.Flush, INSPECT, unit)); }

void flush_(const int *unit) { flush_unit(*unit); }

void _FortranAFlush(int unit) {
  if (unit == -1) host.each_written(host.units, flush_unit);
  else flush_unit(unit);
}

/* Returns IOSTAT, and fills in IOMSG unless that is zero. */
int fortlift_flush(int unit, char *message, size length) {
  void *cookie = begin(real.Flush, INSPECT, unit);
  REAL(ioEnableHandlers)(cookie, 1, 0, 0, 0, 1);
  REAL(ioGetIoMsg)(cookie, message, length);
  return end(cookie);
}

void fortlift_close(int unit) {
  void *cookie = begin(real.Close, CLOSE, unit);
  REAL(ioEnableHandlers)(cookie, 1, 0, 0, 0, 0);
  end(cookie);
}

/* Returns the first entry that the runtime lacks, or null. */
const char *fortlift_attach(const struct host *given, void (*register_crash_handler)(void *)) {
  host = *given;
#define FIND(field, symbol) if (!(real.field = host.find(host.runtime, symbol))) return symbol;
#define FIND_BEGINNING(name, ...) FIND(name, "_FortranAioBegin" #name)
#define FIND_OTHER(name) FIND(name, "_FortranA" #name)
  BEGINNINGS(FIND_BEGINNING)
  OTHERS(FIND_OTHER)
  if (register_crash_handler) register_crash_handler((void *)crashed);
  return 0;
}
