#include "hostif/process/hang_inspector.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <fstream>

#include "hostif/process/finding_kinds.h"
#include "hostif/process/rdma_cm/event_channel.h"
#include "hostif/process/uverbs/context.h"
#include "model/nic/finding_kinds.h"

namespace weft::process {
namespace {

constexpr size_t kMaxProcesses = 256;
// A thread that waits for more than these is an event loop, and waits for nothing in particular.
constexpr size_t kMaxAwaited = 8;

bool Writes(const PendingCall& call) {
  return std::ranges::count(
             std::array<int64_t, 5>{SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg, SYS_sendfile},
             call.number) != 0;
}

std::vector<int> PolledBy(pid_t process, const PendingCall& call) {
  std::vector<pollfd> polled(call.arguments[1] <= kMaxAwaited ? call.arguments[1] : 0);
  const Descriptor memory(open(ProcPath(process, "mem").c_str(), O_RDONLY | O_CLOEXEC));
  std::vector<int> descriptors;
  if (ReadMemory(memory.get(), call.arguments[0],
                 {reinterpret_cast<uint8_t*>(polled.data()), polled.size() * sizeof(pollfd)})) {
    for (const pollfd& each : polled) descriptors.push_back(each.fd);
  }
  return descriptors;
}

std::vector<int> InEpollSet(pid_t process, int set) {
  std::ifstream file(ProcPath(process, fmt::format("fdinfo/{}", set)));
  std::vector<int> descriptors;
  for (std::string word; file >> word;) {
    if (word == "tfd:") file >> descriptors.emplace_back();
  }
  return descriptors.size() <= kMaxAwaited ? descriptors : std::vector<int>();
}

// The descriptors that a call waits for with no timeout.
std::vector<int> AwaitedBy(pid_t process, const PendingCall& call) {
  const auto integer = [&call](size_t argument) {
    return static_cast<int>(call.arguments[argument]);
  };
  switch (call.number) {
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_accept:
    case SYS_accept4:
      return {integer(0)};
    case SYS_poll:
      return integer(2) < 0 ? PolledBy(process, call) : std::vector<int>();
    case SYS_ppoll:
      return call.arguments[2] == 0 ? PolledBy(process, call) : std::vector<int>();
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
      return integer(3) < 0 ? InEpollSet(process, integer(0)) : std::vector<int>();
    default:
      return Writes(call) ? std::vector{integer(0)} : std::vector<int>();
  }
}

// Whether only another thread or an event can wake it.
bool IsBlocked(pid_t process, const Thread& thread) {
  if (!thread.call) return false;
  const bool endless_futex = thread.call->number == SYS_futex && thread.call->arguments[3] == 0;
  return endless_futex || !AwaitedBy(process, *thread.call).empty();
}

std::optional<FileId> FileOf(pid_t process, int descriptor) {
  struct stat status{};
  if (stat(ProcPath(process, fmt::format("fd/{}", descriptor)).c_str(), &status) != 0)
    return std::nullopt;
  return FileId{status.st_dev, status.st_ino};
}

}  // namespace

ThreadGroup DescribeThread(const Kernel& kernel, pid_t process, const Thread& thread) {
  return {.hosts = {kernel.name},
          .program = CommandOf(process),
          .threads = 1,
          .frames = kernel.stacks->symbols().FramesOf(thread.backtrace)};
}

HangInspector::HangInspector(Kernel& kernel, const uverbs::Devices& devices,
                             const rdma_cm::Manager& cm, const sockets::Sockets* sockets,
                             const scheduler::Scheduler* scheduler)
    : kernel_(kernel),
      devices_(devices),
      cm_(cm),
      sockets_(sockets),
      scheduler_(scheduler),
      hang_{.host = kernel.name} {}

std::vector<const AddressSpace*> HangInspector::DeviceUsers() const {
  std::vector<const AddressSpace*> spaces;
  for (const auto& device : devices_) {
    for (const uverbs::Context* context : device->contexts())
      spaces.push_back(context->opener.space.get());
  }
  return spaces;
}

void HangInspector::ClearPolledFlags() const {
  for (const AddressSpace* space : DeviceUsers())
    WriteMemory(space->memory.get(), space->polled_flag, BytesOf(uint8_t{0}));
}

Hang HangInspector::Inspect(std::span<const pid_t> processes) {
  const std::vector<const AddressSpace*> users = DeviceUsers();
  for (const pid_t process : processes.first(std::min(processes.size(), kMaxProcesses))) {
    const auto user = std::ranges::find(users, process, &AddressSpace::pid);
    uint8_t polled = 0;
    if (user != users.end())
      ReadMemory((*user)->memory.get(), (*user)->polled_flag, MutableBytesOf(polled));
    InspectProcess(process, user != users.end(), polled != 0);
  }
  AddConnections();
  AddObjects();
  return std::move(hang_);
}

void HangInspector::InspectProcess(pid_t process, bool uses_device, bool polls) {
  std::vector<Thread> threads = InspectThreads(process);
  for (Thread& thread : threads) polls |= scheduler_ != nullptr && scheduler_->Describe(thread);
  const auto active = std::ranges::count_if(
      threads, [process](const Thread& thread) { return !IsBlocked(process, thread); });
  const bool blocked = active <= (polls ? 1 : 0);
  hang_.awaits_completions |= polls && blocked;
  for (const Thread& thread : threads) {
    hang_.threads.push_back(DescribeThread(kernel_, process, thread));
    hang_.threads.back().uses_device = uses_device;
    if (!thread.call) continue;
    if (thread.call->number == SYS_futex) AddUnacknowledged(process, thread);
    for (const int descriptor : AwaitedBy(process, *thread.call)) {
      const std::optional<FileId> file = FileOf(process, descriptor);
      const auto events = kernel_.files.Find<uverbs::EventQueue>(file);
      hang_.awaits_completions |=
          blocked && events != nullptr && events->kind() == uverbs::EventQueue::Kind::kCompletions;
      if (const sockets::Socket* socket = file && sockets_ ? sockets_->Find(*file) : nullptr)
        AddSocket(process, thread, *socket, blocked);
    }
  }
}

// The thread is still in the call that made the kernel destroy the object.
void HangInspector::AddUnacknowledged(pid_t process, const Thread& thread) {
  const auto last = kernel_.events_taken.find(thread.id);
  if (last == kernel_.events_taken.end()) return;
  const EventsTaken& taken = last->second;
  const std::span<const CodeAddress> then = ProgramFramesOf(taken.destroyed_at);
  const std::span<const CodeAddress> now = ProgramFramesOf(thread.backtrace);
  if (then.empty() || now.empty() || then.front() != now.front()) return;
  hang_.waits.push_back(
      {.kind = &kEventNotAcknowledged,
       .where = kernel_.name,
       .text = fmt::format("runs {}, which is destroying a {} and waits for its events to be "
                           "acknowledged. It has taken {}, and must pass each to {} first.",
                           CommandOf(process), taken.object, taken.count, taken.acknowledged_by),
       .stack = kernel_.stacks->Describe("waits", thread.backtrace)});
}

std::string HangInspector::NameOf(const net::IpAddress& address) const {
  const auto& hosts = kernel_.network.known_hosts();
  const auto known = std::ranges::find(hosts, address, &os::KnownHost::address);
  return known != hosts.end() ? known->name : ToString(address);
}

void HangInspector::AddSocket(pid_t process, const Thread& thread, const sockets::Socket& socket,
                              bool blocked) {
  const std::optional<sockets::Listing> listing = socket.listing();
  if (!listing) return;
  const std::string_view protocol = socket.protocol() == IPPROTO_TCP ? "TCP" : "UDP";
  HostWait wait{.kind = &nic::kWaiting,
                .where = kernel_.name,
                .stack = kernel_.stacks->Describe("waits", thread.backtrace),
                .idle = !blocked || listing->remote.port == 0};
  std::string what = fmt::format("for a peer on {} port {}", protocol, listing->local.port);
  if (listing->remote.port != 0) {
    what = fmt::format("{} its {} connection with port {} of {}",
                       Writes(thread.call.value()) ? "for room in" : "for data on", protocol,
                       listing->remote.port, NameOf(listing->remote.address));
    wait.subject.peer = ToString(listing->remote.address);
    if (blocked) wait.blocked_by = fmt::format("{} waits {}", CommandOf(process), what);
  }
  wait.text = fmt::format("runs {}, of which a thread waits {}.", CommandOf(process), what);
  hang_.waits.push_back(std::move(wait));
}

void HangInspector::AddConnections() {
  for (const auto& [number, id] : cm_.ids()) {
    const rdma_cm::Connection* connection = id->connection();
    if (connection == nullptr) continue;
    const rdma_cm::Route& route = id->route();
    const std::string peer = NameOf(route.destination.address);
    HostWait wait{.kind = &nic::kWaiting,
                  .where = route.device->identity().place,
                  .subject = {.peer = ToString(route.destination.address)}};
    if (connection->owes_answer()) {
      wait.kind = &kConnectionNotAccepted;
      wait.text = fmt::format(
          "has a connection request from {} for port {}, which its program {}.", peer,
          route.source.port,
          id->request_taken ? "has taken, but answered with neither rdma_accept nor rdma_reject"
                            : "has not taken with rdma_get_cm_event or rdma_get_request");
      wait.stack = kernel_.stacks->Describe(id->request_taken ? "taken" : "listener started",
                                            id->last_step_at);
    } else if (connection->awaits_reply()) {
      wait.text = fmt::format("waits for {} to accept its connection request for port {}.", peer,
                              route.destination.port);
      wait.stack = kernel_.stacks->Describe("connected", id->last_step_at);
    } else if (connection->owes_ready_to_use()) {
      wait.text = fmt::format(
          "has been accepted by {}, but its program has not taken that event, or has its own QP "
          "and has not called rdma_establish.",
          peer);
      wait.stack = kernel_.stacks->Describe("connected", id->last_step_at);
    } else {
      continue;
    }
    hang_.connecting = true;
    hang_.waits.push_back(std::move(wait));
  }
}

void HangInspector::AddObjects() {
  for (const auto& device : devices_) {
    for (const uverbs::Context* context : device->contexts()) {
      for (const auto& [handle, object] : context->objects()) {
        const std::optional<uverbs::ObjectWait> own = object->Wait();
        if (!own) continue;
        hang_.waits.push_back({.kind = &own->kind,
                               .where = device->identity().place,
                               .text = own->text,
                               .stack = kernel_.stacks->Describe(
                                   fmt::format("{} created", object->kind()), object->created_at),
                               .idle = own->idle});
      }
    }
  }
}

}  // namespace weft::process
