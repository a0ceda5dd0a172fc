// What every part of one host's kernel may use.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "hostif/process/memory/program_memory.h"
#include "hostif/process/syscalls/files.h"
#include "hostif/process/syscalls/network.h"
#include "hostif/process/syscalls/privileges.h"
#include "hostif/process/syscalls/refusals.h"
#include "model/core/simulation.h"

namespace weft::process {

namespace ip {
class Neighbours;
}  // namespace ip

// After the kernel has destroyed an object, the library waits until the program has acknowledged
// each of its events that it has taken.
struct EventsTaken {
  std::string_view object;
  uint32_t count;
  std::string_view acknowledged_by;
  Backtrace destroyed_at;
};

struct Kernel {
  Backtrace StackOf(const Syscall& syscall) const {
    return stacks->OfCaller(syscall.pid(), syscall.request().thread);
  }
  void NoteDestroyed(const Syscall& syscall, std::string_view object, uint32_t events,
                     std::string_view acknowledged_by) {
    constexpr size_t kMaxThreads = 4096;
    if (events_taken.size() == kMaxThreads) events_taken.clear();
    events_taken.erase(syscall.request().thread);
    if (events == 0) return;
    events_taken[syscall.request().thread] = {object, events, acknowledged_by, StackOf(syscall)};
  }

  Simulation& simulation;
  std::string name;
  Network& network;
  ip::Neighbours& neighbours;
  ProgramMemory& memory;
  Files& files;
  Announce announce;
  // As programs read it, since 1970.
  std::function<std::chrono::nanoseconds()> time_of_day;
  Privileges privileges;
  std::function<void()> note_raw_qp = [] {};
  // What it takes to pin a page, and to release it.
  Time pin_page = {};
  Time unpin_page = {};
  bool sanitize = false;
  // Nothing that programs can see may then depend on the wall clock.
  bool virtual_clock = false;
  // How long a process has run, by the clock of `time_of_day`.
  std::function<std::chrono::nanoseconds(pid_t)> processor_time = ProcessorTimeOf;
  // All of a fabric's hosts share them.
  std::shared_ptr<Stacks> stacks = std::make_shared<Stacks>();
  Refusals refusals{simulation.findings(), *stacks};
  // By thread, of the last object that it has destroyed.
  std::map<pid_t, EventsTaken> events_taken = {};
};

}  // namespace weft::process
