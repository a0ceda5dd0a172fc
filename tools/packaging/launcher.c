// Stands in for each program of a portable installation, and starts its code in libexec/. That
// needs a C library as new as the one that it was built with. On an older system it gets the
// bundled one.
//
// This file must itself run with any glibc, so it has no start files and calls only old functions.
#define _GNU_SOURCE
#include <gnu/libc-version.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TEXT(x) #x
#define VERSION(major, minor) TEXT(major) "." TEXT(minor)

enum { kStatusWeftFailed = 125, kRoom = 2 * PATH_MAX };

__attribute__((noreturn)) static void Fail(const char* what) {
  dprintf(STDERR_FILENO, "weft: cannot start %s: %m\n", what);
  _exit(kStatusWeftFailed);
}

// `stack` is as the kernel left it: the count of arguments, and then the arguments.
__attribute__((used, noreturn)) static void Launch(long* stack) {
  const long count = stack[0];
  char** arguments = (char**)(stack + 1);
  char prefix[PATH_MAX] = "";
  if (readlink("/proc/self/exe", prefix, sizeof prefix - 1) < 0) Fail("/proc/self/exe");

  char* end = strrchr(prefix, '/');
  const char* name = end + 1;
  char code[kRoom];
  do {
    *end = '\0';
    snprintf(code, sizeof code, "%s/libexec/%s", prefix, name);
  } while (access(code, F_OK) != 0 && (end = strrchr(prefix, '/')) != NULL);
  if (end == NULL) Fail("its program in libexec");

  if (strverscmp(gnu_get_libc_version(), VERSION(__GLIBC__, __GLIBC_MINOR__)) >= 0) {
    execv(code, arguments);
    Fail(code);
  }
  char loader[kRoom];
  char libraries[kRoom];
  snprintf(loader, sizeof loader, "%s/libexec/ld.so", prefix);
  snprintf(libraries, sizeof libraries, "%s/lib/weft/glibc", prefix);
  char* before[] = {loader, "--library-path", libraries, "--argv0", arguments[0], code};
  enum { kBefore = sizeof before / sizeof *before };
  char* all[kBefore + count];
  for (long i = 0; i < kBefore + count; ++i)
    all[i] = i < kBefore ? before[i] : arguments[i - kBefore + 1];
  execv(loader, all);
  Fail(loader);
}

__asm__(
    ".globl _start\n"
    "_start: mov %rsp, %rdi\n"
    "  and $-16, %rsp\n"
    "  call Launch");
