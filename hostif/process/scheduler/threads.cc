#include "hostif/process/scheduler/threads.h"

#include <algorithm>
#include <cstring>

namespace weft::process::scheduler {
namespace {

// Programs seed their own generators with their ids, so those depend on the seed.
constexpr uint64_t kFirstIds = 1'000'000;

pid_t Lookup(const std::map<pid_t, pid_t>& ids, pid_t id) {
  const auto found = ids.find(id);
  return found != ids.end() ? found->second : id;
}

}  // namespace

ThreadTable::ThreadTable(SharedClockPage& page, const Simulation& simulation)
    : page_(page),
      simulation_(simulation),
      next_id_(kFirstVirtualId +
               static_cast<pid_t>(simulation.RandomStream("process ids").Below(kFirstIds))) {
  Alias(getpid());
}

Process& ThreadTable::AddProcess(std::shared_ptr<Command> command) {
  const pid_t id = next_id_++;
  return processes_[id] = {
             .id = id, .command = std::move(command), .address_space = NewAddressSpace()};
}

Thread* ThreadTable::AddThread(Process& process) {
  const auto index =
      std::ranges::find(slots_, nullptr, &std::unique_ptr<Thread>::get) - slots_.begin();
  if (index == kMaxThreads) return nullptr;
  slots_.resize(std::max<size_t>(slots_.size(), index + 1));
  ThreadSlot& slot = page_.slots[index];
  memset(static_cast<void*>(&slot), 0, sizeof slot);
  slot.probe = Probe::kForbidden;
  slot.call_number = -1;
  slot.process = process.id;
  slot.id = process.threads.empty() ? process.id : next_id_++;
  slot.random_seed = simulation_.RandomStream(fmt::format("random bytes of {}", slot.id)).Next();
  slots_[index] = std::make_unique<Thread>(
      process, slot.id, slot, simulation_.RandomStream(fmt::format("delays of {}", slot.id)));
  return process.threads.emplace_back(slots_[index].get());
}

void ThreadTable::SetRealId(Thread& thread, pid_t real) {
  Bind(thread.id, thread.real = real);
  threads_[real] = &thread;
  if (thread.id != thread.process.id || thread.process.real != 0) return;
  thread.process.real = real;
  thread.process.pidfd = os::Descriptor(static_cast<int>(syscall(SYS_pidfd_open, real, 0)));
}

void ThreadTable::MakeFirst(Thread& thread) {
  threads_.erase(thread.real);
  thread.id = thread.slot.id = thread.process.id;
  SetRealId(thread, thread.process.real);
}

void ThreadTable::Remove(Thread& thread) {
  threads_.erase(thread.real);
  std::erase(thread.process.threads, &thread);
  slots_[IndexOf(thread)].reset();
}

void ThreadTable::Remove(Process& process) { processes_.erase(pid_t{process.id}); }

Thread* ThreadTable::FindThread(pid_t real) const {
  const auto found = threads_.find(real);
  return found != threads_.end() ? found->second : nullptr;
}

Process* ThreadTable::FindProcess(pid_t real) const {
  if (Thread* thread = FindThread(real)) return &thread->process;
  // Its first thread may have ended.
  const auto found = processes_.find(VirtualId(real));
  return found != processes_.end() ? &found->second.threads.front()->process : nullptr;
}

pid_t ThreadTable::RealId(pid_t id) const { return Lookup(real_ids_, id); }
pid_t ThreadTable::VirtualId(pid_t real) const { return Lookup(virtual_ids_, real); }

// Linux may have given the real id to an earlier thread.
void ThreadTable::Bind(pid_t id, pid_t real) {
  real_ids_.erase(VirtualId(real));
  real_ids_[id] = real;
  virtual_ids_[real] = id;
}

}  // namespace weft::process::scheduler
