/* Linked into the runtime. Its formatted I/O errors go to Terminator::CrashArgs, which unlike
 * Terminator::Crash does not call the crash handler; the linker sends them here first.
 * CRASH_ARGS is that function's C++ name, which depends on the target. */

int vsnprintf(char *, __SIZE_TYPE__, const char *, __builtin_va_list);

#define JOIN(a, b) a##b
#define PREFIXED(prefix, name) JOIN(prefix, name)
#define INVOKE_CRASH_HANDLER _ZNK7Fortran7runtime10Terminator18InvokeCrashHandlerEPKcz

__attribute__((weak)) void INVOKE_CRASH_HANDLER(const void *, const char *, ...);
__attribute__((weak)) void PREFIXED(__real_, CRASH_ARGS)(const void *, const char *, void *);

void PREFIXED(__wrap_, CRASH_ARGS)(const void *terminator, const char *format,
                                   __builtin_va_list *arguments) {
  char message[4096];
  __builtin_va_list copy;
  __builtin_va_copy(copy, *arguments);
  vsnprintf(message, sizeof message, format, copy);
  __builtin_va_end(copy);
  if (INVOKE_CRASH_HANDLER) INVOKE_CRASH_HANDLER(terminator, "%s", message);
  PREFIXED(__real_, CRASH_ARGS)(terminator, format, arguments);
}

/* A unit has a child while a defined I/O procedure runs. If that fails, the child must be taken off,
 * or every later statement on the unit would be taken for part of the procedure. */
#define PUSH _ZN7Fortran7runtime2io16ExternalFileUnit11PushChildIoERNS1_16IoStatementStateE
#define POP _ZN7Fortran7runtime2io16ExternalFileUnit10PopChildIoERNS1_7ChildIoE

__attribute__((weak)) void *PREFIXED(__real_, PUSH)(void *unit, void *parent);
__attribute__((weak)) void PREFIXED(__real_, POP)(void *unit, void *child);

/* Mirrors interposer.rs, which fills it in. */
struct {
  void (*pushed)(void *child, void *unit, void (*abandon)(void *child, void *unit));
  void (*popped)(void *child);
} fortlift_children;

static void abandon_child(void *child, void *unit) { PREFIXED(__real_, POP)(unit, child); }

void *PREFIXED(__wrap_, PUSH)(void *unit, void *parent) {
  void *child = PREFIXED(__real_, PUSH)(unit, parent);
  fortlift_children.pushed(child, unit, abandon_child);
  return child;
}

void PREFIXED(__wrap_, POP)(void *unit, void *child) {
  fortlift_children.popped(child);
  PREFIXED(__real_, POP)(unit, child);
}
