#include "hostif/process/supervisor/simulator.h"

#include <sys/uio.h>

#include <algorithm>

#include "hostif/os/socket_message.h"
#include "hostif/process/scheduler/shared_clock_page.h"

namespace weft::process::supervisor {
namespace {

using protocol::Order;

// Linux looks up this much of another process's memory before it copies any. Other threads' calls
// wait for one step, which takes under a millisecond.
constexpr uint64_t kFaultStepBytes = 2 << 20;

// With nothing to copy from or to, the call faults the pages in and changes none.
void FaultIn(pid_t thread, uint64_t address, uint64_t size, bool writable) {
  const iovec nothing{nullptr, size};
  const iovec pages{reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr)
  (writable ? process_vm_writev : process_vm_readv)(thread, &nothing, 1, &pages, 1, 0);
}

}  // namespace

void Simulator::MapClockPage(const std::string& path) {
  const os::Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  clock_page_ = os::Mapping(file.get(), 0, sizeof(scheduler::SharedClockPage));
}

void Simulator::Ask(const Trap& trap, protocol::Request request, Replied replied) {
  if (!alive()) return replied({.result = -EIO}, {});
  request.id = ++last_id_;
  request.process = trap.process();
  request.thread = trap.thread();
  asked_[request.id] = {.thread = request.thread, .replied = std::move(replied)};
  Tell(request);
}

void Simulator::AskAndContinue(const Trap& trap, const protocol::Request& request) {
  Ask(trap, request, [trap](const Order& /*reply*/, os::Descriptor /*given*/) { trap.Continue(); });
}

void Simulator::Tell(const protocol::Request& request) {
  unsent_.push_back(request);
  Send();
}

void Simulator::Send() {
  for (; !unsent_.empty(); unsent_.pop_front()) {
    const protocol::Request& next = unsent_.front();
    if (send(socket_.get(), &next, sizeof next, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 && errno == EAGAIN)
      return;
    if (!clock_page_.valid()) continue;
    auto& page = *reinterpret_cast<scheduler::SharedClockPage*>(clock_page_.bytes().data());
    ++page.supervisor_requests;
    page.WakeScheduler(syscall);
  }
}

pollfd Simulator::wait() const {
  return {.fd = socket_.get(),
          .events = static_cast<int16_t>(POLLIN | (unsent_.empty() ? 0 : POLLOUT))};
}

void Simulator::Serve() {
  Send();
  Order order;
  os::SocketMessage<1> message(&order, sizeof order);
  const ssize_t size = recvmsg(socket_.get(), message.header(), MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size == sizeof order) {
    const bool given = !message.descriptors().empty();
    if (message.truncated()) order.result = -ENFILE;
    return Take(order, given ? os::Descriptor(message.descriptors()[0]) : os::Descriptor());
  }
  if (size < 0 && errno == EAGAIN) return;
  socket_ = {};
  for (const auto& [id, asked] : std::exchange(asked_, {})) asked.replied({.result = -EIO}, {});
}

void Simulator::Take(const Order& order, os::Descriptor given) {
  const auto found = asked_.find(order.id);
  if (order.kind != Order::Kind::kReturn) {
    if (found != asked_.end()) found->second.pinned.push_back(order);
    return obey_(order);
  }
  if (found == asked_.end()) return;
  Asked asked = std::move(asked_.extract(found).mapped());
  if (order.result < 0 || asked.pinned.empty()) return asked.replied(order, std::move(given));
  asked.reply = order;
  faulting_.push_front(std::move(asked));
}

bool Simulator::FaultInSome() {
  if (faulting_.empty()) return false;
  Asked asked = std::move(faulting_.front());
  faulting_.pop_front();
  Order& range = asked.pinned.back();
  const uint64_t step = std::min(range.size, kFaultStepBytes);
  range.size -= step;
  FaultIn(asked.thread, range.address + range.size, step, /*writable=*/range.result != 0);
  if (range.size == 0) asked.pinned.pop_back();
  if (asked.pinned.empty()) {
    asked.replied(asked.reply, {});
  } else {
    faulting_.push_back(std::move(asked));
  }
  return !faulting_.empty();
}

}  // namespace weft::process::supervisor
