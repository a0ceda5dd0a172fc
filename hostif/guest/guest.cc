#include "hostif/guest/guest.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <filesystem>
#include <optional>
#include <utility>

#include "hostif/ethernet/sideband.h"
#include "hostif/guest/agent_link.h"
#include "hostif/guest/initramfs.h"
#include "hostif/guest/kernel_log.h"
#include "hostif/guest/qemu.h"
#include "hostif/guest/remote_program.h"
#include "hostif/guest/slots.h"
#include "hostif/guest/standstill.h"
#include "hostif/machine/child_process.h"
#include "hostif/machine/files.h"
#include "hostif/machine/output_pipe.h"
#include "hostif/machine/room.h"
#include "hostif/vfio_user/server.h"
#include "model/pci/function.h"

namespace weft::guest {
namespace {

namespace fs = std::filesystem;
using std::chrono::seconds;

// A kernel that has printed nothing by now is not running.
constexpr seconds kKvmPatience{10};
// Longer than a few of a driver's own timeouts, on a crowded machine.
constexpr seconds kBootPatience{300};
constexpr std::chrono::milliseconds kLogInterval{250};
// A guest's spinning processors give way to the simulator, whose answers they are waiting for.
constexpr int kQemuNiceness = 10;
constexpr uint32_t kBridgeClass = 0x06;
constexpr size_t kMostQemuWordsBytes = 2000;

class Guest : public machine::Machine {
 public:
  Guest(boost::asio::io_context& io, Image image, GuestConfig config,
        const std::vector<pci::Function*>& functions)
      : io_(io),
        image_(std::move(image)),
        config_(std::move(config)),
        alarm_(io),
        log_alarm_(io),
        link_(io,
              {.on_ready = [this] { OnReady(); },
               .on_notice = [this](const std::string& text) { Notice(text); },
               .on_nonsense = [this] { Die("something in the guest garbled its agent's port"); }}) {
    if (config_.sideband != nullptr) {
      sideband_.emplace(io, *config_.sideband, [this](const std::string& text) { Notice(text); });
    }
    for (pci::Function* function : functions) {
      const pci::Description& description = function->description();
      plan_.has_windows |= description.class_code >> 16 == kBridgeClass;
      for (const pci::Bar& bar : description.bars) {
        plan_.largest_bar = std::max(plan_.largest_bar, bar.size);
      }
      servers_.emplace_back(io, *function).SetViolationHandler([this](const std::string& what) {
        Notice("QEMU lost a device by breaking the vfio-user protocol: " + what + ".");
      });
    }
  }

  ~Guest() override { Guest::Stop(); }

  void Start(machine::MachineEvents events) override {
    End();
    events_ = std::move(events);
    if (const absl::Status status = Plan(); !status.ok()) {
      alarm_.Set({}, [this, status] { Die(std::string(status.message())); });
      return;
    }
    Boot();
  }

  std::unique_ptr<machine::Program> Run(const machine::Command& command,
                                        machine::ProgramEvents events) override {
    machine::Command placed = command;
    if (placed.directory.empty()) placed.directory = plan_.writable_directory;
    events.on_exit = [this, on_exit = std::move(events.on_exit)](int status) {
      ReadLog(/*final=*/true);
      if (on_exit) on_exit(status);
    };
    return std::make_unique<RemoteProgram>(io_, link_, placed, std::move(events));
  }

  // Doorbells arrive as messages, and queues lie in memory that the device reads itself.
  bool Poll() override {
    bool active = sideband_ && sideband_->TakeActivity();
    for (vfio_user::Server& server : servers_) active |= server.TakeActivity();
    return active;
  }

  void Stop() override {
    events_ = {};
    for (const auto& [number, program] : link_.programs()) program->Silence();
    PowerOff();
  }

 private:
  absl::Status Plan() {
    if (config_.memory_bytes < kLeastMemoryBytes) {
      return absl::InvalidArgumentError(
          fmt::format("a guest needs at least {} MiB of memory", kLeastMemoryBytes >> 20));
    }
    if (servers_.size() > kMostDevices) {
      return absl::InvalidArgumentError(
          fmt::format("a guest takes at most {} devices", kMostDevices));
    }
    auto scratch = machine::ScratchDirectory::Create();
    if (!scratch.ok()) return scratch.status();
    const std::string& directory = scratch_.emplace(std::move(*scratch)).path();

    std::error_code error;
    plan_.writable_directory = fs::current_path(error).string();
    // Writing to the root would be writing to everything.
    if (plan_.writable_directory == "/") plan_.writable_directory.clear();
    plan_.kvm = KvmIsWorthTrying(image_);
    plan_.initramfs = directory + "/initramfs";
    plan_.kernel_log = fmt::format("{}/{}.kernel.log", LogDirectory(directory), config_.host.name);
    // What an earlier run left there is not this guest's.
    if (!std::exchange(has_booted_, true)) unlink(plan_.kernel_log.c_str());
    if (config_.debugged) plan_.debugger_socket = directory + "/gdb";
    plan_.device_sockets.clear();
    for (vfio_user::Server& server : servers_) {
      plan_.device_sockets.push_back(fmt::format("{}/{}", directory, plan_.device_sockets.size()));
      if (absl::Status status = server.Listen(plan_.device_sockets.back()); !status.ok()) {
        return status;
      }
    }
    return WriteInitramfs(image_, config_, plan_.writable_directory, plan_.initramfs);
  }

  std::string LogDirectory(const std::string& otherwise) const {
    std::string directory = config_.log_directory;
    if (const char* chosen = getenv("WEFT_KERNEL_LOGS"); directory.empty() && chosen != nullptr) {
      directory = chosen;
    }
    if (directory.empty()) return otherwise;
    std::error_code error;  // QEMU will say so if it cannot write there.
    fs::create_directories(directory, error);
    return directory;
  }

  void Boot() {
    const machine::Descriptor agent_socket = link_.Open();
    plan_.agent_socket = agent_socket.get();
    std::vector<int> inherited = {agent_socket.get()};
    const machine::Descriptor sideband_socket =
        sideband_ ? sideband_->OpenSocket() : machine::Descriptor();
    plan_.sideband_socket = sideband_socket.get();
    if (sideband_socket.valid()) inherited.push_back(sideband_socket.get());
    machine::Descriptor monitor_socket;
    if (config_.standstill != nullptr) {
      monitor_socket = monitor_.emplace(io_, *config_.standstill, config_.debugged).TakeSocket();
      inherited.push_back(plan_.monitor_socket = monitor_socket.get());
    }
    ready_ = false;
    log_ = KernelLog::FromItsEnd(plan_.kernel_log);
    if (config_.on_oops) oopses_.emplace(log_, config_.on_oops);
    WatchLog();
    qemu_words_.clear();
    const int words =
        qemu_output_.emplace(io_, [this](std::string_view text) { OnQemuWords(text); })
            .descriptor();
    qemu_.emplace(io_,
                  machine::Command{.arguments = QemuCommand(image_, config_, plan_),
                                   .environment = machine::CurrentEnvironment(),
                                   .output = words,
                                   .error = words},
                  machine::SpawnOptions{.inherited = inherited,
                                        .before_exec = [] { (void)!nice(kQemuNiceness); }},
                  [this](int status) { OnQemuExit(status); });
    if (config_.debugged) alarm_.Set({}, [this] { InviteDebugger(); });
    if (config_.standstill != nullptr) return;  // A debugger takes the time that it takes.
    if (!plan_.kvm) return AwaitReadiness();
    alarm_.Set(kKvmPatience, [this] { KernelHasSpoken() ? AwaitReadiness() : GiveUpKvm(); });
  }

  void InviteDebugger() {
    if (!fs::exists(plan_.debugger_socket))
      return alarm_.Set(kLogInterval, [this] { InviteDebugger(); });
    Notice(fmt::format("waits for a debugger: gdb -ex 'target remote {}'", plan_.debugger_socket));
  }

  void WatchLog() {
    log_alarm_.Set(kLogInterval, [this] {
      ReadLog(/*final=*/false);
      // QEMU would drop the lines in silence, an oops among them.
      if (const int error = machine::KeepRoomToGrow(plan_.kernel_log))
        return Die(fmt::format("cannot write {}: {}.", plan_.kernel_log, strerror(error)));
      WatchLog();
    });
  }

  void ReadLog(bool final) {
    if (oopses_) oopses_->Read(final);
  }

  void AwaitReadiness() {
    alarm_.Set(kBootPatience, [this] {
      Die(fmt::format("the guest was not ready after {} s.{}", kBootPatience.count(),
                      log_.Ending()));
    });
  }

  bool KernelHasSpoken() const { return !log_.Ending().empty(); }

  void GiveUpKvm() {
    qemu_.reset();
    plan_.kvm = false;
    gave_up_kvm_ = true;
    Boot();
  }

  void OnReady() {
    ReadLog(/*final=*/true);
    ready_ = true;
    alarm_.Cancel();
    // Only now is it clear that KVM was what failed.
    if (std::exchange(gave_up_kvm_, false)) {
      RememberThatKvmFailed(image_);
      Notice("KVM does not work on this machine, so the guest is emulated.");
    }
    if (const auto on_ready = std::exchange(events_.on_ready, nullptr)) on_ready();
  }

  void OnQemuWords(std::string_view text) {
    qemu_words_ += text.substr(0, kMostQemuWordsBytes - qemu_words_.size());
    // When KVM fails under it, QEMU says so and pauses for ever.
    const auto said = [this](const char* words) {
      return qemu_words_.find(words) != std::string::npos;
    };
    if (plan_.kvm && qemu_ && (said("KVM internal error") || said("KVM: entry failed"))) {
      qemu_->Signal(SIGKILL);
    }
  }

  void OnQemuExit(int status) {
    if (plan_.kvm && !ready_) return GiveUpKvm();
    if (qemu_output_) qemu_output_->Drain();
    if (status == 0 && ready_ && log_.EndsInRestart()) {
      Notice("the guest reboots.");
      return Start(events_);
    }
    if (status == 0) return Die("the guest halted." + log_.Ending());
    std::string reason =
        status > machine::StatusOfSignal(0)
            ? fmt::format("QEMU was killed by signal {}.", status - machine::StatusOfSignal(0))
            : fmt::format("QEMU failed with status {}.", status);
    qemu_words_.erase(qemu_words_.find_last_not_of('\n') + 1);
    Die(qemu_words_.empty() ? reason : reason + " It said: " + qemu_words_);
  }

  void Notice(const std::string& text) const {
    if (const auto on_notice = events_.on_notice) on_notice(text);
  }

  void Die(const std::string& reason) {
    End();
    if (const auto on_died = std::exchange(events_, {}).on_died) on_died(reason);
  }

  void End() {
    ReadLog(/*final=*/true);
    PowerOff();
    for (const auto& [number, program] : link_.programs()) program->Abandon();
  }

  void PowerOff() {
    alarm_.Cancel();
    log_alarm_.Cancel();
    oopses_.reset();
    monitor_.reset();
    qemu_.reset();
    qemu_output_.reset();
    link_.Close();
    if (sideband_) sideband_->Close();
    for (vfio_user::Server& server : servers_) server.Close();
    scratch_.reset();
  }

  boost::asio::io_context& io_;
  Image image_;
  GuestConfig config_;
  machine::MachineEvents events_;
  machine::Alarm alarm_;
  machine::Alarm log_alarm_;
  KernelLog log_;
  std::optional<OopsWatch> oopses_;
  std::optional<Monitor> monitor_;
  std::optional<machine::ScratchDirectory> scratch_;
  std::deque<vfio_user::Server> servers_;
  std::optional<ethernet::Sideband> sideband_;
  AgentLink link_;
  QemuPlan plan_;
  std::optional<machine::OutputPipe> qemu_output_;
  std::string qemu_words_;
  std::optional<machine::ChildProcess> qemu_;
  bool has_booted_ = false;
  bool gave_up_kvm_ = false;
  bool ready_ = false;
};

}  // namespace

std::unique_ptr<machine::Machine> MakeGuest(boost::asio::io_context& io, Image image,
                                            GuestConfig config,
                                            const std::vector<pci::Function*>& functions) {
  return std::make_unique<Guest>(io, std::move(image), std::move(config), functions);
}

}  // namespace weft::guest
