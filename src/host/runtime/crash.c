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
