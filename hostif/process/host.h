// One process host: its kernel, its devices and its programs.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "hostif/os/events.h"
#include "hostif/os/machine.h"
#include "hostif/process/hang_inspector.h"
#include "hostif/process/hosts.h"
#include "hostif/process/ip/ip.h"
#include "hostif/process/programs.h"
#include "hostif/process/protocol.h"
#include "hostif/process/rdma_cm/manager.h"
#include "hostif/process/sanitizer/sanitizer.h"
#include "hostif/process/scheduler/timers.h"
#include "hostif/process/sockets/sockets.h"
#include "hostif/process/syscalls/kernel.h"
#include "hostif/process/sysfs/tree.h"
#include "hostif/process/sysfs/virtual_machine.h"
#include "hostif/process/uverbs/device.h"

namespace weft::process {

// What all of a fabric's programs are started with.
struct Runtime {
  std::string scratch;
  std::string supervisor;
  std::vector<std::string> preloads;
};

// What a fabric's hosts have in common.
struct SharedHostState {
  boost::asio::io_context& io;
  Simulation& simulation;
  Runtime runtime;
  // Null unless programs read simulated time.
  std::unique_ptr<scheduler::Scheduler> thread_scheduler;
  std::unique_ptr<RemoteMemory> remote_memory = std::make_unique<RemoteMemory>();
  bool sanitize = false;
  std::shared_ptr<Stacks> stacks = std::make_shared<Stacks>();
  std::unique_ptr<std::vector<ThreadGroup>> crashes = std::make_unique<std::vector<ThreadGroup>>();
};

class Host : public os::Machine {
 public:
  Host(const SharedHostState& shared, uint32_t number, HostConfig config);
  ~Host() override;

  void Start(os::MachineEvents events) override;
  std::unique_ptr<os::Program> Run(const os::Command& command, os::ProgramEvents events) override;
  bool Poll() override;
  void KillPrograms() override;
  void FreezePrograms(bool frozen) override;
  void PowerOff() override;
  void Stop() override;
  void ReleaseClosedFiles() { files_.ReleaseClosed(); }

  // In host_diagnosis.cc.
  void AddStacks(const Finding& finding);
  HangInspector inspector();
  std::vector<pid_t> ListProcesses() const { return programs_.ListProcesses(); }
  void ExplainFailure();
  std::optional<uint32_t> SendQueueDepth(std::string_view device, uint32_t qp) const;

 private:
  void AnnounceWrite() const;
  void AnnounceEvent();
  std::chrono::nanoseconds TimeOfDay() const;
  void Plug(const os::Interface& settings, const PluggedDevice& plugged);
  Errno Prepare();
  Random BootEntropy();
  // The first step of a power cut, before any process ends. Nothing may be sent from here on.
  void OnPowerCut();
  // The first step of each start after a power cut, before the drivers probe their cards.
  void OnPowerBack();
  void Fail(Errno error);
  void WriteOwnFiles();
  void OnProbed(const uverbs::Device& device);
  void OnPresenceChange(uverbs::Device& device);

  // For the virtual clock.
  void JoinScheduler(const HostConfig& config);
  void PollFiles(bool sockets_closed);
  void FollowReleases();

  // True if any context has been used.
  bool PollDoorbells(bool thoroughly);

  // In host_calls.cc.
  void Serve(std::unique_ptr<Syscall> syscall);
  Task<Done> ServeAfterCloses(std::unique_ptr<Syscall> syscall);
  Task<Done> ServeEnd(std::unique_ptr<Syscall> syscall);
  int64_t Answer(Syscall& syscall);
  Credentials CredentialsOf(const Syscall& syscall);
  int64_t RefuseStranger(const Syscall& syscall);
  int64_t Open(Syscall& syscall);
  int64_t OpenNetlink(Syscall& syscall);
  int64_t NoteMemoryCall(const Syscall& syscall);
  int64_t NoteArming(const Syscall& syscall);

  // In host_diagnosis.cc.
  void ServeCrash(Syscall& syscall);
  void NoteMappingChange(const Syscall& syscall);

  const SharedHostState& shared_;
  uint32_t number_;
  bool legacy_verbs_abi_;
  std::optional<uint64_t> locked_memory_limit_;
  // Null unless programs read simulated time.
  std::optional<sysfs::VirtualMachine> virtual_machine_;
  os::MachineEvents events_;
  Network network_;
  ip::Ip ip_;
  ProgramMemory memory_;
  Kernel kernel_;
  MappingChanges mapping_changes_;
  // Before all that holds a pin. Null without --sanitize.
  std::unique_ptr<sanitizer::Sanitizer> sanitizer_;
  uverbs::Devices devices_;
  rdma_cm::Manager cm_;
  // After all that an open file refers to.
  Files files_;
  sysfs::Tree tree_;
  sockets::Sockets sockets_;
  std::optional<scheduler::Timers> timers_;
  Timer release_timer_;
  Programs programs_;
  TaskGroup calls_;
  os::Alarm announcement_;
  std::vector<std::string> notices_;
  size_t probed_ = 0;
  bool prepared_ = false;
  bool described_ = false;
  bool has_power_ = true;
  bool called_ = false;
  bool stopped_ = false;
  std::chrono::steady_clock::time_point next_sweep_;
  std::chrono::steady_clock::time_point last_socket_use_;
  std::chrono::steady_clock::time_point last_poll_ = std::chrono::steady_clock::now();
  struct {
    std::chrono::steady_clock::time_point wall = std::chrono::steady_clock::now();
    Time time;
  } last_doorbell_;
};

}  // namespace weft::process
