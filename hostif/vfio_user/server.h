// Offers any PCI function to a virtual machine, through the vfio-user protocol.
#pragma once

#include <absl/status/status.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hostif/machine/descriptor.h"

namespace boost::asio {
class io_context;
}  // namespace boost::asio

namespace weft::pci {
class Function;
}  // namespace weft::pci

namespace weft::vfio_user {

// Serves one client at a time, and resets the function when that client goes. It takes the
// function's slot, so it is made before simulated time first moves.
class Server {
 public:
  Server(boost::asio::io_context& io, pci::Function& function);
  ~Server();

  // Makes a socket, which should lie in a directory that only the user can enter.
  absl::Status Listen(const std::string& socket_path);
  // Takes over a socket that listens already, and does not block.
  void Serve(machine::Descriptor listener);
  // Drops the client and removes the socket.
  void Close();

  // Is told why, when a client is dropped because its stream makes no sense.
  void SetViolationHandler(std::function<void(const std::string&)> handler);

  bool connected() const;
  // Whether the client has sent anything since the last call.
  bool TakeActivity();

 private:
  class State;
  std::unique_ptr<State> state_;
};

// The QEMU arguments that plug in the function served at `socket_path`: into that slot of the root
// bus, or else the next free one. With `in_bursts`, QEMU sends posted writes many to a message,
// which suits memory windows and delays a lone doorbell.
std::vector<std::string> QemuDeviceArguments(const std::string& socket_path,
                                             std::optional<size_t> slot = {},
                                             bool in_bursts = false);
// The QEMU arguments for memory that a server can map. `size` is in QEMU's spelling: "2G".
std::vector<std::string> QemuMemoryArguments(const std::string& size);
// Those for an IOMMU that tells a server of each mapping. They go before the devices.
std::vector<std::string> QemuIommuArguments();

}  // namespace weft::vfio_user
