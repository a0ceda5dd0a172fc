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
#include <fstream>
#include <optional>
#include <utility>

#include "hostif/guest/agent_link.h"
#include "hostif/guest/debug_pause.h"
#include "hostif/guest/dropped_accesses.h"
#include "hostif/guest/initramfs.h"
#include "hostif/guest/kernel_log.h"
#include "hostif/guest/kernel_symbols.h"
#include "hostif/guest/memory_watch.h"
#include "hostif/guest/qemu.h"
#include "hostif/guest/remote_program.h"
#include "hostif/guest/root_port.h"
#include "hostif/guest/slots.h"
#include "hostif/guest/suspension.h"
#include "hostif/os/child_process.h"
#include "hostif/os/files.h"
#include "hostif/os/output_pipe.h"
#include "hostif/os/room.h"
#include "hostif/tap/sideband.h"
#include "hostif/vfio_user/server.h"
#include "model/pci/function.h"

namespace weft::guest {
namespace {

namespace fs = std::filesystem;
using std::chrono::seconds;

// A kernel that has printed nothing by now is not running.
constexpr seconds kKvmTimeout{10};
// Longer than a few of a driver's own timeouts, on a crowded machine.
constexpr seconds kBootTimeout{300};
constexpr seconds kDebugBootTimeout{1200};
constexpr std::chrono::milliseconds kLogInterval{250};
constexpr off_t kMaxLogBytes = 256 << 20;
// QEMU gets a lower priority, since a guest that spins is usually waiting for the simulator.
constexpr int kQemuNiceness = 10;
constexpr size_t kMaxQemuTextBytes = 2000;

// What acts on one QEMU through its monitor.
struct Controls {
  Controls(boost::asio::io_context& io, AgentLink& agent)
      : monitor(io), suspension(agent, monitor) {}

  Monitor monitor;
  Suspension suspension;
  std::deque<RootPort> root_ports;
  std::shared_ptr<void> debug_pause;
};

class Guest : public os::Machine {
 public:
  Guest(boost::asio::io_context& io, Image image, GuestConfig config,
        const std::vector<pci::Function*>& functions)
      : io_(io),
        image_(std::move(image)),
        config_(std::move(config)),
        alarm_(io),
        log_alarm_(io),
        dropped_accesses_(functions, config_.on_dropped_access),
        link_(io, {.on_ready = [this] { OnReady(); },
                   .on_notice = [this](const std::string& text) { Notice(text); },
                   .on_protocol_error =
                       [this] { Die("something in the guest garbled its agent's port"); },
                   .on_device_opened =
                       [this] {
                         if (events_.on_device_opened) events_.on_device_opened();
                       },
                   .on_driver_error = config_.on_driver_error}) {
    if (config_.sideband != nullptr) {
      sideband_.emplace(io, *config_.sideband, [this](const std::string& text) { Notice(text); });
    }
    BusLayout layout;
    for (pci::Function* function : functions) {
      plan_.functions.push_back({&function->description(), &function->link().config(),
                                 layout.Add(function->description())});
      servers_.emplace_back(io, *function).SetViolationHandler([this](const std::string& what) {
        Notice("QEMU lost a device by breaking the vfio-user protocol: " + what + ".");
      });
    }
  }

  ~Guest() override { Guest::Stop(); }

  void Start(os::MachineEvents events) override {
    End();
    events_ = std::move(events);
    if (const ErrorOr<Done> status = Plan(); !status.ok()) {
      alarm_.Set({}, [this, status] { Die(status.error()); });
      return;
    }
    Boot();
  }

  std::unique_ptr<os::Program> Run(const os::Command& command, os::ProgramEvents events) override {
    os::Command placed = command;
    if (placed.directory.empty()) placed.directory = plan_.writable_directory;
    events.on_exit = [this, on_exit = std::move(events.on_exit)](int status) {
      if (qemu_output_) qemu_output_->Drain();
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

  void KillPrograms() override { SignalAll(SIGKILL); }
  void FreezePrograms(bool frozen) override { SignalAll(frozen ? SIGSTOP : SIGCONT); }
  void Suspend(bool asleep) override {
    if (controls_) controls_->suspension.Set(asleep);
  }
  void PowerOff() override { End(); }

  void Stop() override {
    events_ = {};
    for (const auto& [number, program] : link_.programs()) program->DropCallbacks();
    Release();
  }

 private:
  void SignalAll(uint32_t signal) { link_.Send({.verb = Verb::kSignalAll, .value = signal}); }

  ErrorOr<Done> Plan() {
    if (config_.memory_bytes < kMinMemoryBytes) {
      return fmt::format("a guest needs at least {} MiB of memory", kMinMemoryBytes >> 20);
    }
    if (std::ranges::any_of(plan_.functions, [](const QemuPlan::Function& function) {
          return function.place.on_root_bus().slot >= kFirstDeviceSlot + kMaxDevices;
        })) {
      return fmt::format("a guest takes at most {} devices", kMaxDevices);
    }
    auto scratch = os::ScratchDirectory::Create();
    if (!scratch.ok()) return scratch.error();
    const std::string& directory = scratch_.emplace(std::move(*scratch)).path();

    std::error_code error;
    plan_.writable_directory = fs::current_path(error).string();
    // Sharing the root for writing would let the guest change every file.
    if (plan_.writable_directory == "/") plan_.writable_directory.clear();
    plan_.kvm = KvmIsWorthTrying(image_);
    plan_.initramfs = directory + "/initramfs";
    const std::string log_name = config_.host.name + std::string(kKernelLogSuffix);
    const std::string& logs = config_.log_directory.empty() ? directory : config_.log_directory;
    fs::create_directories(logs, error);  // QEMU will say so if it cannot write there.
    plan_.kernel_log = logs + "/" + log_name;
    if (!std::exchange(has_booted_, true)) {
      // What an earlier run left there is not this guest's.
      unlink(plan_.kernel_log.c_str());
      std::ofstream(plan_.kernel_log) << KernelLogHeading(log_name);
    }
    if (config_.debugged) plan_.debugger_socket = directory + "/gdb";
    std::vector<PciAddress> addresses;
    for (size_t i = 0; i < servers_.size(); ++i) {
      QemuPlan::Function& function = plan_.functions[i];
      function.socket = fmt::format("{}/{}", directory, i);
      if (ErrorOr<Done> status = servers_[i].Listen(function.socket); !status.ok()) return status;
      addresses.push_back(function.place.address);
    }
    return WriteInitramfs(image_, config_, addresses, plan_.writable_directory, plan_.initramfs);
  }

  void Boot() {
    const os::Descriptor agent_socket = link_.Open();
    plan_.agent_socket = agent_socket.get();
    std::vector<int> inherited = {agent_socket.get()};
    const os::Descriptor sideband_socket = sideband_ ? sideband_->OpenSocket() : os::Descriptor();
    plan_.sideband_socket = sideband_socket.get();
    if (sideband_socket.valid()) inherited.push_back(sideband_socket.get());
    Controls& controls = controls_.emplace(io_, link_);
    const os::Descriptor qmp_socket = controls.monitor.TakeQmpSocket();
    const os::Descriptor qtest_socket = controls.monitor.TakeQtestSocket();
    inherited.push_back(plan_.qmp_socket = qmp_socket.get());
    inherited.push_back(plan_.qtest_socket = qtest_socket.get());
    if (config_.debug_pause != nullptr)
      controls.debug_pause = config_.debug_pause->Join(controls.monitor, config_.debugged);
    for (size_t i = 0; i < servers_.size(); ++i) {
      const QemuPlan::Function& function = plan_.functions[i];
      if (!function.place.root_port) continue;
      controls.root_ports.emplace_back(io_, controls.monitor, servers_[i].endpoint(),
                                       *function.place.root_port,
                                       [this](const std::string& text) { Notice(text); });
    }
    ready_ = false;
    log_ = KernelLog::FromItsEnd(plan_.kernel_log);
    if (config_.on_out_of_memory) memory_watch_.emplace(log_, config_.on_out_of_memory);
    if (config_.on_oops) {
      oopses_.emplace(log_, [this](const std::string& headline, const auto& trace) {
        config_.on_oops(headline, WithSourceLines(SymbolFilesOf(image_, config_), trace));
      });
    }
    WatchLog();
    qemu_text_.clear();
    const int output =
        qemu_output_.emplace(io_, [this](std::string_view text) { OnQemuOutput(text); })
            .descriptor();
    qemu_.emplace(
        io_,
        os::Command{.arguments = QemuCommand(image_, config_, plan_),
                    .environment = os::CurrentEnvironment(),
                    .output = output,
                    .error = output},
        os::SpawnOptions{.inherited = inherited, .before_exec = [] { (void)!nice(kQemuNiceness); }},
        [this](int status) { OnQemuExit(status); });
    if (config_.debugged) alarm_.Set({}, [this] { AnnounceDebuggerSocket(); });
    if (config_.debug_pause != nullptr) return;  // No timeout while a debugger is attached.
    if (!plan_.kvm) return AwaitReadiness();
    alarm_.Set(kKvmTimeout, [this] { KernelHasPrinted() ? AwaitReadiness() : GiveUpKvm(); });
  }

  void AnnounceDebuggerSocket() {
    if (!fs::exists(plan_.debugger_socket))
      return alarm_.Set(kLogInterval, [this] { AnnounceDebuggerSocket(); });
    const std::string script = plan_.debugger_socket + ".py";
    std::ofstream(script) << GdbScript(image_, SymbolFilesOf(image_, config_));
    Notice(fmt::format("waits for a debugger: gdb -x {} -ex 'target remote {}'", script,
                       plan_.debugger_socket));
  }

  void WatchLog() {
    log_alarm_.Set(kLogInterval, [this] {
      ReadLog(/*final=*/false);
      if (controls_) controls_->suspension.Poll(log_);
      if (struct stat log{};
          stat(plan_.kernel_log.c_str(), &log) == 0 && log.st_size > kMaxLogBytes)
        return Die(
            fmt::format("its kernel's log has passed the limit of {} MiB.", kMaxLogBytes >> 20));
      // QEMU would drop the lines in silence, an oops among them.
      if (const int error = os::KeepRoomToGrow(plan_.kernel_log))
        return Die(fmt::format("cannot write {}: {}.", plan_.kernel_log, strerror(error)));
      WatchLog();
    });
  }

  void ReadLog(bool final) {
    if (oopses_) oopses_->Read(final);
    if (memory_watch_) memory_watch_->Read();
  }

  void AwaitReadiness() {
    const seconds timeout = config_.kernel == Kernel::kDebug ? kDebugBootTimeout : kBootTimeout;
    alarm_.Set(timeout, [this, timeout] {
      Die(fmt::format("the guest was not ready after {} s.{}", timeout.count(), log_.Ending()));
    });
  }

  bool KernelHasPrinted() const { return !log_.Ending().empty(); }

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

  void OnQemuOutput(std::string_view text) {
    qemu_text_ += dropped_accesses_.Filter(text).substr(0, kMaxQemuTextBytes - qemu_text_.size());
    // When KVM fails under it, QEMU says so and pauses for ever.
    const auto said = [this](const char* words) {
      return qemu_text_.find(words) != std::string::npos;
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
        status > os::StatusOfSignal(0)
            ? fmt::format("QEMU was killed by signal {}.", status - os::StatusOfSignal(0))
            : fmt::format("QEMU failed with status {}.", status);
    qemu_text_.erase(qemu_text_.find_last_not_of('\n') + 1);
    Die(qemu_text_.empty() ? reason : reason + " It said: " + qemu_text_);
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
    Release();
    for (const auto& [number, program] : link_.programs()) program->Abandon();
  }

  void Release() {
    alarm_.Cancel();
    log_alarm_.Cancel();
    oopses_.reset();
    controls_.reset();
    memory_watch_.reset();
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
  os::MachineEvents events_;
  os::Alarm alarm_;
  os::Alarm log_alarm_;
  DroppedAccesses dropped_accesses_;
  KernelLog log_;
  std::optional<OopsWatch> oopses_;
  std::optional<MemoryWatch> memory_watch_;
  std::optional<os::ScratchDirectory> scratch_;
  std::deque<vfio_user::Server> servers_;
  std::optional<tap::Sideband> sideband_;
  AgentLink link_;
  std::optional<Controls> controls_;
  QemuPlan plan_;
  std::optional<os::OutputPipe> qemu_output_;
  std::string qemu_text_;
  std::optional<os::ChildProcess> qemu_;
  bool has_booted_ = false;
  bool gave_up_kvm_ = false;
  bool ready_ = false;
};

}  // namespace

std::unique_ptr<os::Machine> MakeGuest(boost::asio::io_context& io, Image image, GuestConfig config,
                                       const std::vector<pci::Function*>& functions) {
  return std::make_unique<Guest>(io, std::move(image), std::move(config), functions);
}

}  // namespace weft::guest
