#include "hostif/process/programs.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <optional>
#include <utility>

#include "hostif/os/child_process.h"
#include "hostif/process/process_tree.h"
#include "hostif/process/syscalls/procfs.h"

namespace weft::process {
namespace {

using protocol::Call;
using protocol::Order;

// A process in uninterruptible sleep can hold its supervisor up.
constexpr int kStopMilliseconds = 5000;
// At one go, so that programs which call without pause cannot starve the simulation.
constexpr int kMaxRequests = 16;

}  // namespace

// A program and all that it has started.
class Programs::Family : public std::enable_shared_from_this<Family> {
 public:
  Family(Programs& programs, os::Command command, os::ProgramEvents events)
      : programs_(programs), events_(std::move(events)), notice_(programs.io_) {
    auto [ours, theirs] = os::OpenSocketPair(SOCK_SEQPACKET);
    // The shortage ends the run.
    if (!ours.valid()) return;
    *socket_ = std::move(ours);
    theirs = Descriptor::Duplicate(theirs.get());
    if (!theirs.valid()) return;
    command.arguments.insert(command.arguments.begin(),
                             {programs.supervisor_, std::to_string(theirs.get()), programs.root_});
    const os::SpawnOptions options{.inherited = {theirs.get()}};
    supervisor_.emplace(programs.io_, command, options,
                        [this](int status) { OnSupervisorExit(status); });
    receiving_ = true;
  }

  // On the virtual clock, its calls are taken only in its threads' turns.
  void Begin() {
    if (!receiving_) return;
    scheduler::Scheduler* scheduler = programs_.scheduling_.scheduler;
    if (scheduler == nullptr) {
      return watch_.emplace(programs_.io_, socket_->get()).WhenReadable([this] {
        Receive(kMaxRequests);
      });
    }
    *command_ = {.host = programs_.scheduling_.host,
                 .supervisor = supervisor(),
                 .socket = socket_,
                 .receive = [weak = weak_from_this()] {
                   if (const auto self = weak.lock()) self->Receive(INT_MAX);
                 }};
    scheduler->Start(command_);
  }

  pid_t supervisor() const { return supervisor_ ? supervisor_->pid() : -1; }
  void Send(const Order& order) const { SendOrder(socket_->get(), order); }
  void Signal(int signal) const {
    scheduler::Scheduler* scheduler = programs_.scheduling_.scheduler;
    if (command_->ended || (scheduler != nullptr && scheduler->Signal(*command_, signal))) return;
    Send({.kind = Order::Kind::kSignal, .result = signal});
  }

  void Disown() {
    events_ = {};
    Signal(SIGKILL);
  }

  // A supervisor needs nothing from the simulator to fork.
  void AwaitFirstProcess() const {
    for (int waited = 0; waited < kStopMilliseconds && DescendantsOf(supervisor()).empty();
         ++waited) {
      if (os::IsReady(socket_->get(), POLLRDHUP, /*milliseconds=*/1)) return;
    }
  }

  // After Order::Kind::kStop.
  void AwaitEnd() {
    pollfd end{.fd = socket_->get(), .events = POLLRDHUP};
    while (supervisor_ && poll(&end, 1, kStopMilliseconds) < 0 && errno == EINTR) {
    }
    events_ = {};
    notice_.Cancel();
    receiving_ = false;
    watch_.reset();
    supervisor_.reset();
  }

  void NoteListening() {
    notice_.Set({}, [this] { TellListening(); });
    listening_ = true;
  }

  bool opened_device = false;

 private:
  void Receive(int most) {
    const std::shared_ptr<Family> self = shared_from_this();
    // Until it is known where pinned pages are, nothing else may happen.
    bool moving = false;
    for (; receiving_ && (most > 0 || moving); --most) {
      if (moving) os::IsReady(socket_->get(), POLLIN, kStopMilliseconds);
      protocol::Request request;
      const ssize_t size = recv(socket_->get(), &request, sizeof request, MSG_DONTWAIT);
      // If the supervisor left an order unread, that is the first thing that the socket tells.
      if (size < 0 && errno != EAGAIN) continue;
      if (size < 0) break;
      if (size != sizeof request) return;
      moving = request.tentative ||
               (moving && request.call != Call::kSucceeded && request.call != Call::kFailed);
      Dispatch(request);
    }
    if (watch_) watch_->WhenReadable([this] { Receive(kMaxRequests); });
  }

  void Dispatch(const protocol::Request& request) {
    if (request.call == Call::kExited) return Exit(static_cast<int>(request.size));
    if (request.call == Call::kCannotFork) {
      os::NoteFailedFork(static_cast<int>(request.size));
      return Exit(os::kStatusCannotExecute);
    }
    const std::string directory =
        ProcPath(request.thread != 0 ? request.thread : request.process, "");
    auto syscall = std::make_unique<Syscall>(
        socket_, request, Descriptor(open(directory.c_str(), O_PATH | O_CLOEXEC)));
    scheduler::Scheduler* scheduler = programs_.scheduling_.scheduler;
    scheduler != nullptr ? scheduler->Serve(command_, std::move(syscall), programs_.handlers_.serve)
                         : programs_.handlers_.serve(std::move(syscall));
  }

  void TellListening() {
    if (const auto on_listening = std::exchange(events_.on_listening, {})) on_listening();
  }

  void Exit(int status) {
    command_->ended = true;
    programs_.handlers_.on_exit();
    if (listening_) TellListening();
    if (const auto on_exit = std::exchange(events_, {}).on_exit) on_exit(status);
  }

  // Its own status counts only if it could not start the program, or was killed.
  void OnSupervisorExit(int status) {
    const std::shared_ptr<Family> self = shared_from_this();
    std::erase(programs_.families_, self);
    Receive(INT_MAX);
    receiving_ = false;
    watch_.reset();
    if (!command_->ended || programs_.scheduling_.scheduler == nullptr) Exit(status);
  }

  Programs& programs_;
  os::ProgramEvents events_;
  std::shared_ptr<Descriptor> socket_ = std::make_shared<Descriptor>();
  std::optional<os::ChildProcess> supervisor_;
  std::shared_ptr<scheduler::Command> command_ = std::make_shared<scheduler::Command>();
  bool receiving_ = false;
  std::optional<os::Watch> watch_;
  os::Alarm notice_;
  bool listening_ = false;
};

class Programs::Handle : public os::Program {
 public:
  explicit Handle(std::shared_ptr<Family> family) : family_(std::move(family)) {}
  ~Handle() override { family_->Disown(); }

  void Signal(int signal) override { family_->Signal(signal); }
  bool opened_device() const override { return family_->opened_device; }

 private:
  std::shared_ptr<Family> family_;
};

Programs::Programs(boost::asio::io_context& io, std::string supervisor, std::string root,
                   Handlers handlers, Scheduling scheduling)
    : io_(io),
      supervisor_(std::move(supervisor)),
      root_(std::move(root)),
      handlers_(std::move(handlers)),
      scheduling_(scheduling) {}

std::unique_ptr<os::Program> Programs::Run(os::Command command, os::ProgramEvents events) {
  families_.push_back(std::make_shared<Family>(*this, std::move(command), std::move(events)));
  families_.back()->Begin();
  return std::make_unique<Handle>(families_.back());
}

std::vector<pid_t> Programs::AwaitSupervisors() const {
  std::vector<pid_t> supervisors;
  for (const auto& family : families_) {
    if (family->supervisor() <= 0) continue;
    family->AwaitFirstProcess();
    supervisors.push_back(family->supervisor());
  }
  return supervisors;
}

void Programs::KillAll() {
  KillDescendants(AwaitSupervisors());
  if (scheduling_.scheduler != nullptr) scheduling_.scheduler->NoteKilled(scheduling_.host);
}

void Programs::FreezeAll(bool frozen) {
  const bool held =
      scheduling_.scheduler != nullptr && scheduling_.scheduler->Freeze(scheduling_.host, frozen);
  if (frozen ? held : !frozen_) return;
  frozen_ = frozen;
  frozen ? FreezeDescendants(AwaitSupervisors()) : ThawDescendants(AwaitSupervisors());
}

void Programs::StopAll() {
  // A supervisor takes no order while its program is frozen before its exec.
  if (frozen_) KillAll();
  for (const auto& family : families_) family->Send({.kind = Order::Kind::kStop});
  for (const auto& family : std::exchange(families_, {})) family->AwaitEnd();
}

// The last supervisor may not have gone yet.
bool Programs::AllEnded() const { return families_.size() <= 1 && ListProcesses().size() <= 1; }

std::vector<pid_t> Programs::ListProcesses() const {
  std::vector<pid_t> all;
  for (const auto& family : families_) {
    std::ranges::copy(DescendantsOf(family->supervisor()), std::back_inserter(all));
  }
  return all;
}

Programs::Family* Programs::FamilyOf(pid_t process) const {
  for (; process > 1; process = ParentOf(process)) {
    for (const auto& family : families_) {
      if (family->supervisor() == process) return family.get();
    }
  }
  return nullptr;
}

void Programs::NoteListening(pid_t process) {
  if (Family* family = FamilyOf(process)) family->NoteListening();
}

void Programs::NoteOpenedDevice(pid_t process) {
  if (Family* family = FamilyOf(process)) family->opened_device = true;
}

void Programs::Watch(pid_t process, uint64_t address, uint64_t size) {
  if (const Family* family = FamilyOf(process)) {
    family->Send(
        {.kind = Order::Kind::kPinned, .process = process, .address = address, .size = size});
  }
}

}  // namespace weft::process
