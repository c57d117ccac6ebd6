/* Wraps entries of Flang's runtime, under the runtime's own names, so that guarded calls see
 * the entries that end the process and those that begin and end I/O statements. It is C because
 * only a shared library can come before another in the loader's search, and because the runtime
 * reports errors through a va_list. It includes no header, so it needs a compiler and no more. */

typedef __SIZE_TYPE__ size;
typedef __UINTPTR_TYPE__ word;
int snprintf(char *, size, const char *, ...);
int vsnprintf(char *, size, const char *, __builtin_va_list);

/* These two mirror interposer.rs. */
enum cause { STOP, ERROR_STOP, EXIT, ABORT, FAIL_IMAGE };
static struct host {
  const void *runtime;
  void *(*find)(const void *runtime, const char *symbol);
  /* Returns only if the call is not guarded. */
  void (*fail)(int cause, int code, const char *text, size length);
  void (*report)(const char *message, const char *file, int line);
  void (*began)(void *cookie, void (*abandon)(void *));
  void (*ended)(void *cookie);
} host;

#define BEGINNINGS(X)                                                                             \
  X(InternalArrayListOutput) X(InternalArrayListInput) X(InternalArrayFormattedOutput)            \
  X(InternalArrayFormattedInput) X(InternalListOutput) X(InternalListInput)                       \
  X(InternalFormattedOutput) X(InternalFormattedInput) X(ExternalListOutput)                      \
  X(ExternalListInput) X(ExternalFormattedOutput) X(ExternalFormattedInput)                       \
  X(UnformattedOutput) X(UnformattedInput) X(Wait) X(WaitAll) X(Close) X(Flush) X(Backspace)      \
  X(Endfile) X(Rewind) X(OpenUnit) X(OpenNewUnit) X(InquireUnit) X(InquireFile) X(InquireIoLength)

#define OTHERS(X)                                                                                 \
  X(StopStatement) X(StopStatementText) X(ProgramEndStatement) X(FailImageStatement) X(Exit)      \
  X(Abort) X(ioEndIoStatement) X(ioEnableHandlers) X(ioSetDecimal) X(ioSetFile) X(ioSetStatus)

#define FIELD(name) void *name;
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

static _Thread_local void *closing;

int _FortranAioEndIoStatement(void *cookie) {
  /* CLOSE releases its unit and then may fail; every other statement fails first. */
  _Bool releases_first = cookie == closing;
  if (releases_first) closing = 0, host.ended(cookie);
  int status = REAL(ioEndIoStatement)(cookie);
  if (!releases_first) host.ended(cookie);
  return status;
}

void _FortranAioEnableHandlers(void *, _Bool iostat, _Bool err, _Bool end, _Bool eor, _Bool iomsg);
_Bool _FortranAioSetDecimal(void *, const char *, size);
_Bool _FortranAioSetFile(void *, const char *, size);
_Bool _FortranAioSetStatus(void *, const char *, size);

static void abandon(void *cookie) {
  if (cookie == closing) closing = 0;
  REAL(ioEnableHandlers)(cookie, 1, 1, 1, 1, 0);
  /* A bad keyword marks the statement as failed, so that ending it transfers nothing more. */
  REAL(ioSetDecimal)(cookie, "?", 1);
  REAL(ioEndIoStatement)(cookie);
}

/* Ending an OPEN opens its file, and if the statement has failed the runtime then deletes that
 * file. So it is given one that cannot exist, and that no other thread is opening. */
static void abandon_open(void *cookie) {
  char path[48];
  REAL(ioEnableHandlers)(cookie, 1, 1, 1, 1, 0);
  REAL(ioSetFile)(cookie, path, snprintf(path, sizeof path, "/dev/null/%p", cookie));
  REAL(ioSetStatus)(cookie, "OLD", 3);
  abandon(cookie);
}

#define ENUMERATOR(name) name,
enum statement { BEGINNINGS(ENUMERATOR) };

/* Each takes at most nine integers and pointers, and ignores the surplus. */
#define BEGIN(name)                                                                               \
  void *_FortranAioBegin##name(word a, word b, word c, word d, word e, word f, word g, word h,    \
                               word i) {                                                          \
    void *cookie = ((__typeof__(&_FortranAioBegin##name))real.name)(a, b, c, d, e, f, g, h, i);   \
    return began(cookie, name);                                                                   \
  }

static void *began(void *cookie, enum statement statement) {
  if (statement == Close) closing = cookie;
  host.began(cookie, statement == OpenUnit || statement == OpenNewUnit ? abandon_open : abandon);
  return cookie;
}

BEGINNINGS(BEGIN)

void fortlift_flush(void) {
  void *cookie = ((void *(*)(int unit, const char *file, int line))real.Flush)(6, 0, 0);
  REAL(ioEnableHandlers)(cookie, 1, 0, 0, 0, 0);
  REAL(ioEndIoStatement)(cookie);
}

/* Returns the first entry that the runtime lacks, or null. */
const char *fortlift_attach(const struct host *given, void (*register_crash_handler)(void *)) {
  host = *given;
#define FIND(field, symbol) if (!(real.field = host.find(host.runtime, symbol))) return symbol;
#define FIND_BEGINNING(name) FIND(name, "_FortranAioBegin" #name)
#define FIND_OTHER(name) FIND(name, "_FortranA" #name)
  BEGINNINGS(FIND_BEGINNING)
  OTHERS(FIND_OTHER)
  if (register_crash_handler) register_crash_handler((void *)crashed);
  return 0;
}
