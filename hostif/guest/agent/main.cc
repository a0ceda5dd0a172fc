// The agent: process 1 of a booted guest. It runs programs for the launcher.
//
// usage: agent NOTICES HOTPLUG...
// Standard input leads to the launcher, both ways, which is told the lines of NOTICES. The command
// HOTPLUG is run with the kernel's variables for each network or auxiliary device that appears.

#include <linux/netlink.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <utility>

#include "hostif/guest/agent/driver_errors.h"
#include "hostif/guest/agent/job.h"
#include "hostif/guest/agent/listeners.h"
#include "hostif/os/spawn.h"

namespace weft::guest {
namespace {

using os::Descriptor;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kListenerPollPeriod{50};

// The kernel panics when process 1 exits, and the launcher shows the end of its log.
[[noreturn]] void Die(const char* what) {
  perror(what);
  _exit(1);
}

Descriptor OpenChildSignals() {
  const sigset_t signals = os::SignalSet({SIGCHLD});
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return Descriptor(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
}

Descriptor OpenKernelEvents() {
  Descriptor events(
      socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT));
  const int room = 4 << 20;  // Loading a driver sends hundreds at once.
  setsockopt(events.get(), SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof room);
  const sockaddr_nl address{.nl_family = AF_NETLINK, .nl_groups = 1};
  if (bind(events.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    Die("agent: kernel events");
  }
  return events;
}

// Whether there was anything to read.
bool Discard(const Descriptor& events) {
  char buffer[4096];
  bool any = false;
  while (read(events.get(), buffer, sizeof buffer) > 0) any = true;
  return any;
}

class Agent {
 public:
  explicit Agent(std::vector<std::string> hotplug) : hotplug_(std::move(hotplug)) {}

  void Send(const AgentMessage& message) const {
    const std::string bytes = Encode(message);
    for (size_t done = 0; done < bytes.size();) {
      const ssize_t count = write(port_.get(), &bytes[done], bytes.size() - done);
      if (count < 0 && errno != EINTR) Die("agent: writing to the launcher");
      done += std::max<ssize_t>(count, 0);
    }
  }

  void Step() {
    std::vector<pollfd> waits;
    for (const Descriptor* source : {&port_, &child_signals_, &device_opens_, &kernel_events_}) {
      waits.push_back({.fd = source->get(), .events = POLLIN});
    }
    waits.push_back({.fd = driver_errors_.descriptor().get(), .events = POLLIN});
    bool awaits_listener = false;
    for (const auto& [number, job] : jobs_) {
      job.AddWaits(waits);
      awaits_listener |= job.awaits_listener();
    }
    poll(waits.data(), waits.size(), awaits_listener ? kListenerPollPeriod.count() : -1);

    NoticeDeviceOpens();
    if (waits[4].revents != 0) ReportDriverErrors();
    if (waits[0].revents != 0) Receive();
    if (waits[1].revents != 0) Reap();
    if (waits[3].revents != 0) HandleKernelEvents();
    if (awaits_listener) LookForListeners();
    for (auto& [number, job] : jobs_) job.Pump();
    std::erase_if(jobs_, [](const auto& entry) { return entry.second.finished(); });
  }

 private:
  void Receive() {
    char buffer[64 << 10];
    const ssize_t count = read(port_.get(), buffer, sizeof buffer);
    if (count <= 0) Die("agent: reading from the launcher");
    reader_.Add({buffer, static_cast<size_t>(count)});
    while (const std::optional<AgentMessage> message = reader_.Next()) {
      if (message->verb == Verb::kRun) {
        WatchDevices();
        jobs_.try_emplace(message->program, *message,
                          [this](const AgentMessage& reply) { Send(reply); });
      } else if (message->verb == Verb::kSignalAll) {
        // Linux spares process 1, and lets no fork escape.
        kill(-1, static_cast<int>(message->value));
      } else if (message->verb == Verb::kSuspend) {
        Suspend();
      } else if (const auto job = jobs_.find(message->program); job != jobs_.end()) {
        job->second.Handle(*message);
      }
    }
  }

  // Returns when the machine is awake again.
  void Suspend() const {
    if (std::ofstream("/sys/power/state") << "mem" << std::flush) return;
    Send({.verb = Verb::kNotice,
          .data = std::string("the guest did not suspend: ") + strerror(errno) + "."});
  }

  void Reap() {
    Discard(child_signals_);
    ReportDriverErrors();
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      NoticeDeviceOpens();
      for (auto& [number, job] : jobs_) {
        if (job.pid() == pid) job.OnExit(os::ShellStatus(status));
      }
    }
  }

  // The directory goes and comes with the drivers, so this is repeated.
  void WatchDevices() const { inotify_add_watch(device_opens_.get(), "/dev/infiniband", IN_OPEN); }

  // The kernel does not say who opened a device, so it counts for every running program.
  void NoticeDeviceOpens() {
    if (!Discard(device_opens_)) return;
    for (auto& [number, job] : jobs_) job.OnDeviceOpened();
  }

  // Of a burst, only the first is of use.
  void ReportDriverErrors() {
    const std::vector<std::string> errors = driver_errors_.Take();
    if (!errors.empty()) Send({.verb = Verb::kDriverError, .data = errors.front()});
  }

  void LookForListeners() {
    if (Clock::now() < next_look_) return;
    const std::set<std::string> listeners = Listeners();
    for (auto& [number, job] : jobs_) job.OnListeners(listeners);
    next_look_ = Clock::now() + kListenerPollPeriod;
  }

  void HandleKernelEvents() {
    char event[4096];
    for (ssize_t size = 0; (size = recv(kernel_events_.get(), event, sizeof event - 1, 0)) > 0;) {
      event[size] = '\0';
      os::Command command{.arguments = hotplug_, .output = 1, .error = 2};
      for (const char* at = event; at < event + size; at += command.environment.back().size() + 1) {
        command.environment.emplace_back(at);
      }
      const auto has = [&](const char* text) {
        return std::ranges::count(command.environment, text) != 0;
      };
      if (has("ACTION=add") && (has("SUBSYSTEM=net") || has("SUBSYSTEM=auxiliary"))) {
        os::Spawn(command);
      }
    }
    WatchDevices();
  }

  Descriptor port_{STDIN_FILENO};
  std::vector<std::string> hotplug_;
  Descriptor child_signals_ = OpenChildSignals();
  Descriptor device_opens_{inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
  Descriptor kernel_events_ = OpenKernelEvents();
  DriverErrors driver_errors_;
  AgentMessageReader reader_;
  std::map<uint32_t, Job> jobs_;
  Clock::time_point next_look_;
};

}  // namespace
}  // namespace weft::guest

int main(int argc, char** argv) {
  if (argc < 3) {
    fputs("usage: agent NOTICES HOTPLUG...\n", stderr);
    return 2;
  }
  using weft::guest::Verb;
  signal(SIGPIPE, SIG_IGN);
  weft::guest::Agent agent({argv + 2, argv + argc});
  std::ifstream notices(argv[1]);
  for (std::string line; std::getline(notices, line);) {
    agent.Send({.verb = Verb::kNotice, .data = line});
  }
  agent.Send({.verb = Verb::kReady});
  for (;;) agent.Step();
}
