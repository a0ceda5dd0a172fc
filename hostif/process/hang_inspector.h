// Looks at the threads of a host's programs, and says what each is waiting for.
#pragma once

#include <sys/types.h>

#include <span>

#include "hostif/process/hang.h"
#include "hostif/process/rdma_cm/manager.h"
#include "hostif/process/scheduler/scheduler.h"
#include "hostif/process/sockets/sockets.h"
#include "hostif/process/stacks/threads.h"

namespace weft::process {

ThreadGroup DescribeThread(const Kernel& kernel, pid_t process, const Thread& thread);

class HangInspector {
 public:
  // `sockets` is null while data still moves through them.
  HangInspector(Kernel& kernel, const uverbs::Devices& devices, const rdma_cm::Manager& cm,
                const sockets::Sockets* sockets, const scheduler::Scheduler* scheduler);

  // Some time before Inspect(), to see who polls meanwhile.
  void ClearPolledFlags() const;
  Hang Inspect(std::span<const pid_t> processes);

 private:
  std::vector<const AddressSpace*> DeviceUsers() const;
  void InspectProcess(pid_t process, bool uses_device, bool polls);
  void AddUnacknowledged(pid_t process, const Thread& thread);
  void AddSocket(pid_t process, const Thread& thread, const sockets::Socket& socket, bool blocked);
  void AddConnections();
  void AddObjects();
  std::string NameOf(const net::IpAddress& address) const;

  Kernel& kernel_;
  const uverbs::Devices& devices_;
  const rdma_cm::Manager& cm_;
  const sockets::Sockets* sockets_;
  const scheduler::Scheduler* scheduler_;
  Hang hang_;
};

}  // namespace weft::process
