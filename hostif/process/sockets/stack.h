// What a host's sockets share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "hostif/process/syscalls/kernel.h"
#include "hostif/process/transport/tcp.h"

namespace weft::process::sockets {

using transport::Binding;
using transport::Endpoint;

struct HostHandlers {
  std::function<std::vector<pid_t>()> list_processes;
  std::function<void(pid_t)> listening;
  // A socket is about to send to the real machine or its network.
  std::function<void()> reaches_machine = [] {};
};

struct Stack {
  // Has the host's sockets told of each change of a descriptor that belongs to `socket`.
  void Watch(int descriptor, FileId socket, bool is_own_end) const;
  // A path for a Unix socket, in a directory that no other user can enter.
  std::string PathFor(std::string_view name) const;

  Kernel& kernel;
  ip::Ip& ip;
  HostHandlers host;
  transport::Tcp tcp;
  transport::Ports udp_ports;
  // The identifiers of ICMP's echo requests.
  transport::Ports echo_ports;
  Descriptor directory;
  Descriptor events;
  // Programs' stream sockets are connected to this, which gives the simulator their other ends.
  Descriptor acceptor;
  uint64_t sockets_made = 0;
};

}  // namespace weft::process::sockets
