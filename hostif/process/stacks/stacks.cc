#include "hostif/process/stacks/stacks.h"

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "hostif/process/stacks/threads.h"
#include "model/core/random.h"

namespace weft::process {
namespace {

constexpr size_t kMaxUnwinders = 64;

}  // namespace

Backtrace Stacks::OfCaller(pid_t process, pid_t thread) {
  const std::optional<PendingCall> call = PendingCallOf(thread);
  return call ? Share(UnwinderOf(process).Unwind(call->registers)) : nullptr;
}

void Stacks::Forget(pid_t process) {
  unwinders_.remove_if([process](const auto& known) { return known.first == process; });
}

Unwinder& Stacks::UnwinderOf(pid_t process) {
  const auto known = std::ranges::find(unwinders_, process, &std::pair<pid_t, Unwinder>::first);
  if (known != unwinders_.end()) {
    unwinders_.splice(unwinders_.begin(), unwinders_, known);
  } else {
    unwinders_.remove_if([](const auto& old) { return kill(old.first, 0) != 0 && errno == ESRCH; });
    if (unwinders_.size() == kMaxUnwinders) unwinders_.pop_back();
    unwinders_.emplace_front(process, process);
  }
  return unwinders_.front().second;
}

Backtrace Stacks::Share(Backtrace backtrace) {
  if (backtrace == nullptr) return nullptr;
  pruner_.Prune(shared_, [](const Backtrace& known) { return known.use_count() == 1; });
  return *shared_.insert(std::move(backtrace)).first;
}

std::span<const CodeAddress> ProgramFramesOf(const Backtrace& backtrace) {
  if (backtrace == nullptr) return {};
  return {std::ranges::find_if_not(*backtrace, IsRuntimeLibrary, &CodeAddress::object),
          backtrace->end()};
}

uint64_t DigestOf(const Backtrace& backtrace) {
  uint64_t digest = 0;
  for (const CodeAddress& frame : ProgramFramesOf(backtrace)) digest = Mix(digest + frame.offset);
  return digest;
}

}  // namespace weft::process
