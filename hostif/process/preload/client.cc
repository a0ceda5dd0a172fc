#include "hostif/process/preload/client.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include <string_view>

namespace weft::preload {
namespace {

namespace protocol = process::protocol;

const Profile* profile;
bool profile_settled;

void LoadProfile() {
  const Temporary file(Raw(SYS_openat, AT_FDCWD, protocol::kProfilePath, O_RDONLY | O_CLOEXEC));
  const long mapped =
      Raw(SYS_mmap, nullptr, sizeof(Profile), PROT_READ, MAP_SHARED, file.get(), off_t{0});
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (mapped > 0) profile = reinterpret_cast<const Profile*>(mapped);
}

auto RealSetCancelType() { return WEFT_REAL(pthread_setcanceltype); }

// Other libraries' constructors may call a hook before this runs.
[[gnu::constructor]] void LoadAtStart() {
  Host();
  profile_settled = true;
  RealSetCancelType();
}

// Hooked functions whose first version has another ABI.
struct Revised {
  std::string_view name;
  const char* first;
  const char* current;
};
constexpr Revised kRevised[] = {{"ibv_create_ah", "IBVERBS_1.0", "IBVERBS_1.1"},
                                {"ibv_create_cq", "IBVERBS_1.0", "IBVERBS_1.1"},
                                {"ibv_create_qp", "IBVERBS_1.0", "IBVERBS_1.1"},
                                {"ibv_create_srq", "IBVERBS_1.0", "IBVERBS_1.1"},
                                {"mlx5dv_init_obj", "MLX5_1.0", "MLX5_1.2"},
                                {"realpath", "GLIBC_2.2.5", "GLIBC_2.3"}};

// Before glibc 2.36, RTLD_NEXT finds a function's first version.
void* CurrentVersionOf(void* function, const char* name) {
  for (const Revised& revised : kRevised) {
    if (function != nullptr && revised.name == name &&
        function == dlvsym(RTLD_NEXT, name, revised.first))
      function = dlvsym(RTLD_NEXT, name, revised.current);
  }
  return function;
}

}  // namespace

// The oldest version, which every C library has. Before glibc 2.34 it lies in libdl.
__asm__(".symver dlvsym, dlvsym@GLIBC_2.2.5");

// RTLD_NEXT goes by the caller's address, so a wrapper of dlsym() would give the wrong answer.
void* FindSymbol(void* library, const char* name) {
  const auto find = reinterpret_cast<decltype(&dlsym)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  void* volatile found = find(library, name);  // A tail call would change the caller too.
  return found;
}

void* Next(void*& known, const char* name) {
  void* function = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (function == nullptr) {
    const KeepErrno keep;
    function = CurrentVersionOf(FindSymbol(RTLD_NEXT, name), name);
    __atomic_store_n(&known, function, __ATOMIC_RELAXED);
  }
  return function;
}

// Wrappers have no version, so dlvsym() passes them over.
bool IsLast(int8_t& known, const char* name, const char* version) {
  if (__atomic_load_n(&known, __ATOMIC_RELAXED) == 0) {
    const KeepErrno keep;
    const bool last = FindSymbol(RTLD_NEXT, name) == dlvsym(RTLD_NEXT, name, version);
    __atomic_store_n(&known, last ? 1 : -1, __ATOMIC_RELAXED);
  }
  return __atomic_load_n(&known, __ATOMIC_RELAXED) > 0;
}

const Profile* Host() {
  if (profile == nullptr && !profile_settled) LoadProfile();
  return profile;
}

Mark MarkOf(int descriptor) {
  struct stat status;
  if (Host() == nullptr || Raw(SYS_fstat, Unfiltered(descriptor), &status) != 0) return Mark::kNone;
  return protocol::MarkOf(status.st_mode);
}

// The simulator unwinds the caller's stack, and Linux tells it only the stack pointer. So the frame
// pointer is put where the unwinding tables show it.
[[gnu::naked, gnu::noinline]] static long CallWithSavedFrame(uint64_t /*first*/,
                                                             const void* /*second*/,
                                                             uint64_t /*third*/, long /*number*/) {
  __asm__(
      "push %rbp; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %rbp, 0;"
      "mov %rcx, %rax; syscall;"
      "pop %rbp; .cfi_adjust_cfa_offset -8; .cfi_restore %rbp; ret");
}

// A tool that traces or emulates system calls sees one that it knows.
int64_t CallSimulator(Call call, int descriptor, uint64_t size, const void* address) {
  const uint64_t tag = protocol::kCallTag | static_cast<uint32_t>(call);
  int64_t result = 0;
  do {
    result = CallWithSavedFrame(tag << 32 | static_cast<uint32_t>(descriptor), address, size,
                                call == Call::kWrite ? SYS_write : SYS_lseek);
  } while (result == -EINTR);
  return result;
}

long Cancellable(long number, uint64_t first, const void* second, uint64_t third, uint64_t fourth) {
  int former = 0;
  RealSetCancelType()(PTHREAD_CANCEL_ASYNCHRONOUS, &former);
  const long result = Raw(number, first, second, third, fourth);
  RealSetCancelType()(former, &former);
  return result;
}

Temporary::~Temporary() {
  if (valid()) Raw(SYS_close, number_);
}

}  // namespace weft::preload

// GCC's AddressSanitizer otherwise refuses to start unless it is the first library.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}
