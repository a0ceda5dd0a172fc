// What libgcc's unwinder calls in the C library. glibc before 2.35 lacks these or their versions,
// and would refuse to load a library that imports them.
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <span>

#include "hostif/process/preload/client.h"

namespace weft::preload {

int FindObject(void* address, dl_find_object* result) __asm__("_dl_find_object");
int RunOnce(pthread_once_t* control, void (*function)()) __asm__("pthread_once");
int ThreadsAreActive() __asm__("__pthread_key_create");

namespace {

struct Search {
  ElfW(Addr) address;
  dl_find_object* result;
};

int LookInObject(dl_phdr_info* object, size_t /*size*/, void* data) {
  const Search& search = *static_cast<Search*>(data);
  bool holds = false;
  ElfW(Addr) frames = 0;
  for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const ElfW(Addr) start = object->dlpi_addr + segment.p_vaddr;
    holds |= segment.p_type == PT_LOAD && search.address - start < segment.p_memsz;
    if (segment.p_type == PT_GNU_EH_FRAME) frames = start;
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (holds) search.result->dlfo_eh_frame = reinterpret_cast<void*>(frames);
  return holds ? 1 : 0;
}

}  // namespace

// The unwinder reads only `dlfo_eh_frame`. The C library's own function takes no lock.
int FindObject(void* address, dl_find_object* result) {
  static void* own = nullptr;
  static void* iterate = nullptr;
  if (iterate == nullptr) {
    if (void* found = Next(own, "_dl_find_object"))
      return reinterpret_cast<decltype(&FindObject)>(found)(address, result);
  }
  Search search{reinterpret_cast<ElfW(Addr)>(address), result};
  const auto each = reinterpret_cast<decltype(&dl_iterate_phdr)>(Next(iterate, "dl_iterate_phdr"));
  return each(LookInObject, &search) != 0 ? 0 : -1;
}

// The unwinder fills one table, with the same values each time, so threads may both do it.
int RunOnce(pthread_once_t* control, void (*function)()) {
  if (__atomic_load_n(control, __ATOMIC_ACQUIRE) == PTHREAD_ONCE_INIT) function();
  __atomic_store_n(control, 1, __ATOMIC_RELEASE);
  return 0;
}

// Only its address is tested.
int ThreadsAreActive() { return 0; }

}  // namespace weft::preload
