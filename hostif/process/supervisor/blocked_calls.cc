#include "hostif/process/supervisor/blocked_calls.h"

#include "hostif/process/syscalls/procfs.h"

namespace weft::process::supervisor {
namespace {

// ERESTARTSYS. Linux turns it into EINTR or a new call, as the signal's handler has asked.
constexpr int kRestart = 512;

// A signal, a stop or a tracer wakes the thread, which then goes back to an uninterruptible sleep.
bool IsWanted(pid_t thread) {
  const char state = StateOf(thread);
  return state == '\0' || state == 'D';
}

}  // namespace

void BlockedCalls::AddOnPipe(const Trap& trap, std::function<void()> repeat) {
  if ((trap.FlagsOf(trap.Int(0)) & O_NONBLOCK) != 0) return trap.Return(-EAGAIN);
  os::Descriptor pipe(open(trap.LinkTo(trap.Int(0)).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!pipe.valid()) return trap.Return(-errno);
  calls_.push_back({trap, std::move(repeat), std::move(pipe)});
}

bool BlockedCalls::Remove(const Trap& trap) {
  return calls_.remove_if([&](const Call& call) { return call.trap.id() == trap.id(); }) != 0;
}

void BlockedCalls::AddWaits(std::vector<pollfd>& waits) const {
  for (const Call& call : calls_) {
    if (call.pipe.valid()) waits.push_back({.fd = call.pipe.get(), .events = POLLIN});
  }
}

void BlockedCalls::Serve() {
  const auto now = std::chrono::steady_clock::now();
  const bool due = now >= next_look_;
  if (due) next_look_ = now + kPeriod;
  calls_.remove_if([due](const Call& call) {
    if (due && (!call.trap.waiting() || IsWanted(call.trap.thread()))) {
      call.trap.Return(-kRestart);
      return true;
    }
    if (char token = 0; !call.pipe.valid() || read(call.pipe.get(), &token, 1) < 0) return false;
    call.repeat();
    return true;
  });
}

}  // namespace weft::process::supervisor
