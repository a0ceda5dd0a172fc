// The parent of one program of a process host: `supervisor SOCKET ROOT PROGRAM [ARGUMENT]...`.
//
// It handles the system calls that the filter stops, for the program and all that it starts. It
// lives as long as any of them, and kills them when the host stops, even if the simulator is
// killed.
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "hostif/os/socket_message.h"
#include "hostif/os/spawn.h"
#include "hostif/process/supervisor/children.h"
#include "hostif/process/supervisor/supervisor.h"

namespace weft::process::supervisor {
namespace {

namespace fs = std::filesystem;
using protocol::Order;
using std::chrono::steady_clock;

// How long programs have to act on their fatal event when the simulator has died.
constexpr std::chrono::milliseconds kGrace{2000};

Rules AllRules(const protocol::Profile& profile) {
  Rules all = profile.virtual_clock ? ClockRules() : Rules();
  for (const auto part : {FileRules, DirectoryRules, DeviceRules, MemoryRules, SocketRules,
                          InterfaceRules, ProcessRules}) {
    std::ranges::move(part(), std::back_inserter(all));
  }
  return all;
}

std::vector<std::string> PrefixesOf(const protocol::Profile& profile) {
  std::vector<std::string> prefixes;
  for (const char* next = profile.prefixes; *next != '\0'; next += strlen(next) + 1) {
    prefixes.emplace_back(next);
  }
  return prefixes;
}

class Loop {
 public:
  Loop(int socket, const fs::path& root, const protocol::Profile& profile)
      : rules_(AllRules(profile)),
        supervisor_{.profile = profile,
                    .paths = {root, PrefixesOf(profile)},
                    .simulator = {socket, [this](const Order& order) { Obey(order); }}} {
    if (profile.virtual_clock)
      supervisor_.simulator.MapClockPage(root.string() + protocol::kClockPagePath);
  }

  // False if there is no process for the program.
  bool Start(std::vector<std::string> arguments);
  // Returns when all processes have ended. False if the simulator has died.
  bool Run();

 private:
  // Runs in the program's process, and sends the filter's descriptor.
  void BecomeSupervised(int socket) const;
  void Obey(const Order& order);
  void HandleCall();

  const Rules rules_;
  Supervisor supervisor_;
  Children children_;
  os::Descriptor listener_;
  bool stopped_ = false;
};

void Loop::BecomeSupervised(int socket) const {
  const uint64_t limit = supervisor_.profile.locked_memory_limit;
  const rlimit locked{limit, limit};
  setrlimit(RLIMIT_LOCKS, &locked);
  if (supervisor_.profile.virtual_clock) personality(personality(UINT32_MAX) | ADDR_NO_RANDOMIZE);
  std::vector<Pattern> patterns;
  std::ranges::transform(rules_, std::back_inserter(patterns), &Rule::pattern);
  const os::Descriptor listener = InstallFilter(patterns);
  if (!listener.valid()) {
    perror("weft: cannot install a seccomp filter");
    _exit(os::kStatusCannotExecute);
  }
  // Nobody can answer yet, so this must pass the filter.
  char byte = 0;
  const int given = listener.get();
  os::SocketMessage<1> message(&byte, 1, {&given, 1});
  syscall(SYS_sendmsg, uint64_t{protocol::kUnfilteredTag} << 32 | socket, message.header(), 0);
}

bool Loop::Start(std::vector<std::string> arguments) {
  auto ends = os::OpenSocketPair(SOCK_SEQPACKET);
  const pid_t program = os::Spawn({.arguments = std::move(arguments),
                                   .environment = os::CurrentEnvironment(),
                                   .input = STDIN_FILENO,
                                   .output = STDOUT_FILENO,
                                   .error = STDERR_FILENO},
                                  {.before_exec = [&] { BecomeSupervised(ends[1].get()); }});
  if (program < 0) {
    supervisor_.simulator.Tell(
        {.call = protocol::Call::kCannotFork, .size = static_cast<uint64_t>(errno)});
    return false;
  }
  children_.Adopt(program, [this](int status) {
    supervisor_.simulator.Tell(
        {.call = protocol::Call::kExited, .size = static_cast<uint64_t>(status)});
  });
  ends[1] = {};
  char byte = 0;
  os::SocketMessage<1> message(&byte, 1);
  recvmsg(ends[0].get(), message.header(), MSG_CMSG_CLOEXEC);
  for (const int given : message.descriptors()) listener_ = os::Descriptor(given);

  // Whoever reads the program's output must see its end.
  const os::Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing.get(), stream);
  os::AllowManyFiles();
  return true;
}

bool Loop::Run() {
  enum Wait : uint8_t { kCalls, kSimulator, kExits, kBlockedCalls };
  std::vector<pollfd> waits;
  std::optional<steady_clock::time_point> deadline;
  while (!stopped_ && (!deadline || steady_clock::now() < *deadline)) {
    BlockedCalls& blocked = supervisor_.blocked;
    const bool busy = supervisor_.simulator.FaultInSome();
    waits = {{listener_.get(), POLLIN, 0},
             supervisor_.simulator.wait(),
             {children_.descriptor(), POLLIN, 0}};
    blocked.AddWaits(waits);
    const int timeout = blocked.empty() && !deadline ? -1 : BlockedCalls::kPeriod.count();
    poll(waits.data(), waits.size(), busy ? 0 : timeout);

    if (waits[kSimulator].revents != 0) supervisor_.simulator.Serve();
    if ((waits[kCalls].revents & POLLIN) != 0) HandleCall();
    if (waits[kCalls].revents == POLLHUP) listener_ = {};
    if (!blocked.empty()) blocked.Serve();
    if (waits[kExits].revents != 0 && !children_.Reap()) break;
    if (!supervisor_.simulator.alive() && !deadline) deadline = steady_clock::now() + kGrace;
  }
  children_.KillAll();
  return !deadline && !os::IsReady(supervisor_.simulator.wait().fd, POLLRDHUP);
}

void Loop::Obey(const Order& order) {
  if (order.kind == Order::Kind::kPinned) {
    supervisor_.watched.Add(order.process, order.address, order.address + order.size);
  } else if (order.kind == Order::Kind::kSignal) {
    children_.Signal(static_cast<int>(order.result));
  } else {
    stopped_ = true;
  }
}

void Loop::HandleCall() {
  seccomp_notif notice{};
  if (ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0) return;
  const Trap trap(listener_.get(), notice);
  const auto rule = std::ranges::find_if(
      rules_, [&](const Rule& each) { return each.pattern.Matches(notice.data); });
  rule != rules_.end() ? rule->handle(supervisor_, trap) : trap.Continue();
}

int Supervise(int socket, fs::path root, std::vector<std::string> arguments) {
  std::error_code error;
  root = fs::canonical(root, error);
  static protocol::Profile profile;
  if (!std::ifstream(root.string() + protocol::kProfilePath)
           .read(reinterpret_cast<char*>(&profile), sizeof profile)) {
    perror("weft: cannot read the host's files");
    return os::kStatusCannotExecute;
  }
  Loop loop(socket, root, profile);
  if (!loop.Start(std::move(arguments))) return os::kStatusCannotExecute;
  if (!loop.Run()) fs::remove_all(root.parent_path(), error);
  return 0;
}

}  // namespace
}  // namespace weft::process::supervisor

int main(int count, char** arguments) {
  if (count < 3) return 2;
  return weft::process::supervisor::Supervise(static_cast<int>(strtol(arguments[1], nullptr, 10)),
                                              arguments[2], {arguments + 3, arguments + count});
}
