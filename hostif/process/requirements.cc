#include "hostif/process/requirements.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "hostif/os/descriptor.h"

namespace weft::process {
namespace {

// `attempt` is true if it worked. A lack of processes or descriptors is for others to report.
std::optional<std::string> WhyRefused(bool (*attempt)(pid_t), std::string_view need) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return std::nullopt;
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == parent) pause();
    _exit(0);
  }
  const int error = attempt(child) ? 0 : errno;
  kill(child, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  if (error != EPERM && error != EACCES && error != ENOSYS) return std::nullopt;
  return fmt::format(
      "{}, and this machine refuses it ({}). Set kernel.yama.ptrace_scope to 1 or less, or give "
      "the container the capability SYS_PTRACE",
      need, strerror(error));
}

bool ReachMemory(pid_t child) {
  // The child has its copy at the same address.
  static char byte = 0;
  const iovec both{&byte, 1};
  const os::Descriptor file(open(fmt::format("/proc/{}/mem", child).c_str(), O_RDWR | O_CLOEXEC));
  return file.valid() && process_vm_writev(child, &both, 1, &both, 1, 0) == 1;
}

}  // namespace

std::optional<std::string> WhyNoMemoryAccess() {
  return WhyRefused(ReachMemory, "process hosts need access to their programs' memory");
}

std::optional<std::string> WhyNoTracing() {
  return WhyRefused([](pid_t child) { return ptrace(PTRACE_SEIZE, child, 0, 0) == 0; },
                    "the stacks of a hang, the virtual clock and mremap of registered memory need "
                    "ptrace");
}

std::optional<std::string> MissingProviderFile(std::string_view provider) {
  std::string file = fmt::format("/etc/libibverbs.d/{}.driver", provider);
  return access(file.c_str(), F_OK) == 0 ? std::nullopt : std::optional(std::move(file));
}

}  // namespace weft::process
