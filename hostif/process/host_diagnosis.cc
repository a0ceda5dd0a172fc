// What a host adds to findings, and what it tells of programs that hang or crash.
#include <cstring>

#include "hostif/process/host.h"
#include "hostif/process/object_stacks.h"
#include "hostif/process/uverbs/context.h"

namespace weft::process {
namespace {

using protocol::Call;

constexpr std::chrono::milliseconds kSocketSilence{400};
constexpr size_t kMaxCrashedThreads = 4096;

}  // namespace

void Host::AddStacks(const Finding& finding) {
  if (described_ && !stopped_) AddObjectStacks(kernel_, devices_, mapping_changes_, finding);
}

HangInspector Host::inspector() {
  const bool silent = std::chrono::steady_clock::now() - last_socket_use_ >= kSocketSilence;
  return {kernel_, devices_, cm_, silent ? &sockets_ : nullptr, shared_.thread_scheduler.get()};
}

void Host::ExplainFailure() {
  kernel_.refusals.ReportUnshown();
  if (sanitizer_ != nullptr) sanitizer_->held_data().RemarkOnLongest();
}

std::optional<uint32_t> Host::SendQueueDepth(std::string_view place, uint32_t number) const {
  for (const auto& device : devices_) {
    if (device->identity().place != place) continue;
    for (const uverbs::Context* context : device->contexts()) {
      for (const auto& [handle, object] : context->objects()) {
        const auto* qp = dynamic_cast<const uverbs::Qp*>(object.get());
        if (qp != nullptr && qp->number == number) return qp->capacities.max_send_wr;
      }
    }
  }
  return std::nullopt;
}

void Host::ServeCrash(Syscall& syscall) {
  const char* signal = sigabbrev_np(static_cast<int>(syscall.request().size));
  auto crashed = static_cast<pid_t>(syscall.request().size >> 32);
  if (shared_.thread_scheduler != nullptr) crashed = shared_.thread_scheduler->RealId(crashed);
  std::vector<ThreadGroup>& crashes = *shared_.crashes;
  if (signal == nullptr || crashes.size() >= kMaxCrashedThreads) return syscall.Return(0);
  const std::string program = CommandOf(syscall.pid());
  syscall.DeliverBy({});
  std::vector<Thread> threads = InspectThreads(syscall.pid(), [&syscall] { syscall.Return(0); });
  // In a PID namespace the process has other numbers for its threads.
  const bool known = std::ranges::count(threads, crashed, &Thread::id) != 0;
  for (const Thread& thread : threads) {
    ThreadGroup& group = crashes.emplace_back(DescribeThread(kernel_, syscall.pid(), thread));
    group.program = program;
    group.uses_device = true;
    if (thread.id == (known ? crashed : syscall.request().thread))
      group.signal = fmt::format("SIG{}", signal);
  }
}

// The call touches pinned pages.
void Host::NoteMappingChange(const Syscall& syscall) {
  const protocol::Request& request = syscall.request();
  const bool takes_pages = request.call == Call::kUnmapping || request.call == Call::kDiscarding ||
                           request.call == Call::kRemoving;
  if (!takes_pages && request.call != Call::kMoving && request.call != Call::kProtecting) return;
  mapping_changes_.Add({memory_.SpaceOf(syscall), request.address, request.size,
                        request.call == Call::kUnmapping,
                        takes_pages ? kernel_.StackOf(syscall) : nullptr});
  if (sanitizer_ != nullptr) sanitizer_->PublishMappingChanges();
}

}  // namespace weft::process
