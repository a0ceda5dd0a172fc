#include "hostif/process/host.h"

#include <netinet/in.h>
#include <sys/resource.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "hostif/drivers/common/memory.h"
#include "hostif/process/rdma_cm/event_channel.h"
#include "hostif/process/syscalls/obstacles.h"
#include "hostif/process/sysfs/sysfs.h"
#include "hostif/process/uverbs/context.h"

namespace weft::process {
namespace {

// Each look at whether a file is still in use costs a system call.
constexpr std::chrono::milliseconds kSweepPeriod{2};
constexpr size_t kFilesPerSweep = 4;
// On the virtual clock, how often a host looks whether a closed file's objects are gone.
constexpr double kReleasePollSeconds = 50e-6;

// The dynamic loader loads what this file names into every program, after those of LD_PRELOAD.
constexpr char kPreloadList[] = "/etc/ld.so.preload";

struct SocketTable {
  const char* path;
  int protocol;
  int family;
};
constexpr SocketTable kSocketTables[] = {{"/proc/net/tcp", IPPROTO_TCP, AF_INET},
                                         {"/proc/net/tcp6", IPPROTO_TCP, AF_INET6},
                                         {"/proc/net/udp", IPPROTO_UDP, AF_INET},
                                         {"/proc/net/udp6", IPPROTO_UDP, AF_INET6}};

std::string NodePath(const uverbs::Device& device) {
  return "/dev/infiniband/" + device.node_name();
}

}  // namespace

Host::Host(const SharedHostState& shared, uint32_t number, HostConfig config)
    : shared_(shared),
      number_(number),
      legacy_verbs_abi_(config.legacy_verbs_abi),
      locked_memory_limit_(config.locked_memory_limit
                               ? std::optional(config.locked_memory_limit->count())
                               : std::nullopt),
      network_(std::move(config.host.known_hosts)),
      ip_(shared.simulation, network_),
      memory_(shared.simulation.findings(), *shared.remote_memory,
              {.host = config.host.name,
               .first_address = driver::Memory::kEnd,
               .locked_memory_limit = locked_memory_limit_,
               .may_lock_any =
                   [this](const Syscall& syscall) {
                     return kernel_.privileges.Has(syscall, CAP_IPC_LOCK);
                   },
               .processes = {.list = [this] { return programs_.ListProcesses(); },
                             .watch = std::bind_front(&Programs::Watch, &programs_)},
               .announce = [this] { AnnounceWrite(); }}),
      kernel_{shared.simulation,
              config.host.name,
              network_,
              ip_.neighbours(),
              memory_,
              files_,
              [this] { AnnounceEvent(); },
              [this] { return TimeOfDay(); },
              {shared.simulation.findings(), config.host.name, config.privileged},
              [this] {
                if (events_.on_raw_qp) events_.on_raw_qp();
              },
              config.costs.pin_page,
              config.costs.unpin_page,
              shared.sanitize,
              shared.thread_scheduler != nullptr,
              ProcessorTimeOf,
              shared.stacks},
      sanitizer_(shared.sanitize ? std::make_unique<sanitizer::Sanitizer>(kernel_, mapping_changes_)
                                 : nullptr),
      cm_(kernel_, devices_),
      tree_(shared.runtime.scratch + "/" + std::to_string(number)),
      sockets_(shared.io, kernel_, ip_, tree_.root() + "/sockets",
               {.list_processes = [this] { return programs_.ListProcesses(); },
                .listening = [this](pid_t process) { programs_.NoteListening(process); },
                .reaches_machine =
                    [this] {
                      if (shared_.thread_scheduler != nullptr)
                        shared_.thread_scheduler->NoteUnrepeatable(
                            number_, scheduler::Unrepeatable::kNetwork);
                    }}),
      release_timer_(shared.simulation, [this] { PollFiles(/*sockets_closed=*/false); }),
      programs_(shared.io, shared.runtime.supervisor, tree_.root(),
                {.serve = std::bind_front(&Host::Serve, this),
                 .on_exit =
                     [this] {
                       files_.Sweep();
                       if (programs_.AllEnded()) sockets_.ForgetEnded();
                     }},
                {shared.thread_scheduler.get(), number}),
      announcement_(shared.io) {
  if (shared.thread_scheduler != nullptr) JoinScheduler(config);
  for (size_t i = 0; i < config.devices.size(); ++i)
    Plug(config.host.interfaces[i], config.devices[i]);
}

void Host::JoinScheduler(const HostConfig& config) {
  scheduler::Scheduler& scheduler = *shared_.thread_scheduler;
  virtual_machine_.emplace(kernel_, config.processors);
  timers_.emplace(scheduler, kernel_, number_);
  kernel_.processor_time = [&scheduler](pid_t real) {
    return std::chrono::nanoseconds(scheduler.TimeSpun(real) / scheduler::kNanosecond);
  };
  scheduler.AddHost({.name = kernel_.name,
                     .costs = config.costs,
                     .processors = config.processors,
                     .memory = &memory_,
                     .poll_doorbells = std::bind_front(&Host::PollDoorbells, this),
                     .poll_files = std::bind_front(&Host::PollFiles, this)});
}

void Host::PollFiles(bool sockets_closed) {
  if (stopped_) return;
  if (sanitizer_ != nullptr) sanitizer_->Poll();
  if (sockets_closed) sockets_.ReleaseClosed();
  if (sockets_.Poll()) last_socket_use_ = std::chrono::steady_clock::now();
  files_.Sweep(kFilesPerSweep);
  FollowReleases();
}

void Host::FollowReleases() {
  if (kernel_.virtual_clock && files_.releasing())
    release_timer_.NoLaterThan(kernel_.simulation.now() + Seconds(kReleasePollSeconds));
}

void Host::AnnounceWrite() const {
  if (shared_.thread_scheduler != nullptr) shared_.thread_scheduler->NotifyWrite(number_);
}

// A program that it wakes must find the writes that came before it.
void Host::AnnounceEvent() {
  memory_.LandWrites();
  shared_.remote_memory->Flush();
  if (shared_.thread_scheduler != nullptr) shared_.thread_scheduler->NotifyEvent(number_);
}

std::chrono::nanoseconds Host::TimeOfDay() const {
  return shared_.thread_scheduler != nullptr ? shared_.thread_scheduler->TimeOfDay()
                                             : std::chrono::system_clock::now().time_since_epoch();
}

void Host::Plug(const os::Interface& settings, const PluggedDevice& plugged) {
  const Interface& interface = network_.Add(settings, plugged.medium);
  ip_.Attach(interface);
  if (!plugged.probe) return;
  uverbs::Device& device =
      *devices_.emplace_back(plugged.probe(kernel_, interface, devices_.size()));
  device.handlers() = {
      .presence_changed = [this, &device] { OnPresenceChange(device); },
      .mad = [this, &device](const uverbs::Mad& mad) { cm_.Receive(device, mad); }};
}

Host::~Host() { Host::Stop(); }

void Host::Start(os::MachineEvents events) {
  events_ = std::move(events);
  if (!std::exchange(has_power_, true)) OnPowerBack();
  if (const Errno error = std::exchange(prepared_, true) ? 0 : Prepare()) return Fail(error);
  for (const auto& device : devices_) device->Start([this, &device] { OnProbed(*device); });
  if (devices_.empty() && events_.on_ready) announcement_.Set({}, events_.on_ready);
  AnnounceEvent();
}

// Linux has destroyed a process's objects by the time that it is dead.
void Host::KillPrograms() {
  memory_.LandWrites();
  shared_.remote_memory->Flush();
  programs_.KillAll();
  files_.Sweep();
  AnnounceEvent();
}

void Host::FreezePrograms(bool frozen) {
  programs_.FreezeAll(frozen);
  AnnounceEvent();
}

// The devices go before the files, so that closing a file sends nothing.
void Host::PowerOff() {
  OnPowerCut();
  shared_.remote_memory->Flush();
  programs_.KillAll();
  sockets_.DropAll();
  for (const auto& device : devices_) device->PowerOff();
  AnnounceEvent();
}

void Host::OnPowerCut() {
  has_power_ = false;
  announcement_.Cancel();
  ip_.SetPowered(false);
}

void Host::OnPowerBack() {
  ip_.SetPowered(true);
  files_.Sweep();
  notices_.clear();
  probed_ = 0;
  if (described_) sysfs::DescribeBoot(tree_, BootEntropy());
}

void Host::Fail(Errno error) {
  announcement_.Set({}, [this, error] {
    if (!events_.on_died) return;
    events_.on_died(fmt::format("cannot set up {}: {}", tree_.root(), strerror(error)));
  });
}

Errno Host::Prepare() {
  WriteOwnFiles();
  const auto open_channel = [this](const Syscall& syscall) {
    if (!SharesNamespace(syscall.pid(), "net")) {
      ReportObstacle(kernel_, syscall, protocol::Obstacle::kOwnNetwork);
    }
    return rdma_cm::EventChannel::Open(cm_,
                                       [this](pid_t process) { programs_.NoteListening(process); });
  };
  tree_.AddDevice("/dev/infiniband/rdma_cm", {open_channel, rdma_cm::DeviceNumber()});
  if (sanitizer_ != nullptr && tree_.error() == 0) {
    const std::string counters = tree_.root() + "/sanitizer";
    if (const Errno error = sanitizer_->CreateCounters(counters)) return error;
    tree_.AddSupplied(sanitizer::kCountersPath, counters);
  }
  return tree_.error();
}

Random Host::BootEntropy() {
  return {virtual_machine_ ? virtual_machine_->NextRandom() : std::random_device()(), kernel_.name};
}

void Host::WriteOwnFiles() {
  std::ostringstream preloads;
  if (const std::ifstream machines(kPreloadList); machines) preloads << machines.rdbuf();
  preloads.clear();
  for (const std::string& library : shared_.runtime.preloads) {
    const std::string path = protocol::kOwnDirectory + library.substr(library.rfind('/'));
    tree_.AddSupplied(path, library);
    preloads << "\n" << path;
  }
  tree_.AddText(kPreloadList, preloads.str());
  if (shared_.thread_scheduler != nullptr) {
    tree_.AddSupplied(protocol::kClockPagePath, shared_.thread_scheduler->page_path());
    tree_.AddSupplied(scheduler::kFabricLink, shared_.thread_scheduler->fabric_directory());
  }

  const auto profile = std::make_unique<protocol::Profile>();
  kernel_.name.copy(profile->name, sizeof profile->name - 1);
  profile->virtual_clock = shared_.thread_scheduler != nullptr;
  std::set<std::string> prefixes = sysfs::HostPrefixes(devices_);
  if (virtual_machine_) prefixes.merge(sysfs::VirtualMachine::Prefixes());
  prefixes.insert({kPreloadList, protocol::kOwnDirectory});
  for (const SocketTable& table : kSocketTables) prefixes.insert(table.path);
  char* next = profile->prefixes;
  for (const std::string& prefix : prefixes) next += prefix.copy(next, prefix.size()) + 1;
  profile->locked_memory_limit = locked_memory_limit_.value_or(RLIM_INFINITY);
  profile->host = number_;
  tree_.AddBytes(protocol::kProfilePath, BytesOf(*profile));
}

void Host::OnProbed(const uverbs::Device& device) {
  if (!device.present()) {
    notices_.push_back(
        fmt::format("{} did not come up, so programs will not find it.", device.identity().name));
  }
  if (++probed_ != devices_.size() || stopped_) return;
  AnnounceEvent();
  announcement_.Set({}, [this] {
    for (const std::string& notice : notices_) {
      if (events_.on_notice) events_.on_notice(notice);
    }
    if (events_.on_ready) events_.on_ready();
  });
}

void Host::OnPresenceChange(uverbs::Device& device) {
  if (!device.present()) cm_.LoseDevice(device);
  if (stopped_) return;
  sysfs::ListDevice(tree_, device, device.present());
  if (!device.present()) return tree_.Remove(NodePath(device));
  const auto open_context = [this, &device](const Syscall& syscall) {
    programs_.NoteOpenedDevice(syscall.pid());
    if (events_.on_device_opened) events_.on_device_opened();
    return uverbs::Context::Open(device, legacy_verbs_abi_);
  };
  tree_.AddDevice(NodePath(device), {open_context, device.device_number()});
}

std::unique_ptr<os::Program> Host::Run(const os::Command& command, os::ProgramEvents events) {
  // A host has hundreds of files, and many hosts of a large fabric never run a program.
  if (!std::exchange(described_, true)) {
    sysfs::DescribeHost(
        tree_, kernel_, devices_, rdma_cm::DeviceNumber(),
        virtual_machine_ ? virtual_machine_->processors() : sysfs::MachineProcessors());
    sysfs::DescribeBoot(tree_, BootEntropy());
    if (virtual_machine_) virtual_machine_->Describe(tree_);
    for (const SocketTable& table : kSocketTables) {
      tree_.AddLiveBytes(table.path, [&] { return sockets_.Table(table.protocol, table.family); });
    }
    // A shortage ends the run by itself.
    if (tree_.error() != 0 && !os::HasShortage()) Fail(tree_.error());
  }
  return programs_.Run(command, std::move(events));
}

bool Host::Poll() {
  shared_.remote_memory->EndTurn();
  if (stopped_) return false;
  bool used = std::exchange(called_, false);
  used |= memory_.TakeActivity();
  if (sanitizer_ != nullptr) sanitizer_->Poll();
  const bool sockets_used = sockets_.Poll();
  used |= sockets_used;
  used |= PollDoorbells(/*thoroughly=*/false);
  const auto now = std::chrono::steady_clock::now();
  if (sockets_used) last_socket_use_ = now;
  const bool due = now >= next_sweep_;
  if (due) next_sweep_ = now + kSweepPeriod;
  if (due || files_.releasing()) files_.Sweep(due ? kFilesPerSweep : 0);
  if (due) sockets_.Sweep(kFilesPerSweep);
  return used;
}

bool Host::PollDoorbells(bool thoroughly) {
  bool rung = false;
  for (const auto& device : devices_) {
    for (uverbs::Context* context : device->contexts()) rung |= context->Poll(thoroughly);
  }
  if (kernel_.virtual_clock) return rung;
  // The doorbell was rung at some time since the last poll.
  const auto before = std::exchange(last_poll_, std::chrono::steady_clock::now());
  if (rung) last_doorbell_ = {before, kernel_.simulation.now()};
  return rung;
}

void Host::Stop() {
  if (std::exchange(stopped_, true)) return;
  announcement_.Cancel();
  programs_.StopAll();
  std::error_code ignored;
  std::filesystem::remove_all(tree_.root(), ignored);
}

}  // namespace weft::process
