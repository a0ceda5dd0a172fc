// Offers any PCI function to a virtual machine, through the vfio-user protocol.
#pragma once

#include <boost/asio/steady_timer.hpp>
#include <chrono>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "hostif/os/descriptor.h"
#include "hostif/vfio_user/endpoint.h"
#include "model/core/result.h"

namespace weft::vfio_user {

// Serves one client at a time, and resets the function when that client goes. It takes the
// function's slot, so it is made before simulated time first moves.
class Server {
 public:
  Server(boost::asio::io_context& io, pci::Function& function) : io_(io), endpoint_(function) {}
  ~Server() { Close(); }

  // Makes a socket, which should lie in a directory that only the user can enter.
  ErrorOr<Done> Listen(const std::string& path);
  // Takes over a socket that listens already, and does not block.
  void Serve(os::Descriptor listener);
  // Drops the client and removes the socket.
  void Close();

  // Is told why, when a client is dropped because its stream makes no sense.
  void SetViolationHandler(std::function<void(const std::string&)> handler) {
    on_violation_ = std::move(handler);
  }

  // How long a device waits for the client to carry out its DMA.
  void set_dma_timeout(std::chrono::milliseconds timeout) {
    endpoint_.dma_port().set_timeout(timeout);
  }

  Endpoint& endpoint() { return endpoint_; }
  bool connected() const { return connection_.has_value(); }
  // Whether the client has sent anything since the last call.
  bool TakeActivity() { return std::exchange(active_, false); }

 private:
  void AwaitClient();
  void Handle(Message& message);
  void FlushWhenQuiet();
  void Drop();

  boost::asio::io_context& io_;
  Endpoint endpoint_;
  std::string path_;
  os::Descriptor listener_;
  std::optional<os::Watch> listener_watch_;
  std::optional<Connection> connection_;
  std::function<void(const std::string&)> on_violation_;
  bool active_ = false;
  std::chrono::steady_clock::time_point last_combined_;
  std::optional<boost::asio::steady_timer> flush_timer_;
  // A timer that has expired can no longer be cancelled.
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

// QEMU's device for the function served at `socket_path`: in that slot of its bus, or else the next
// free one. `function` is its number, if it shares the slot.
nlohmann::ordered_json QemuDevice(const std::string& socket_path, std::optional<size_t> slot = {},
                                  std::optional<uint8_t> function = {});
// The QEMU arguments that plug a device in.
std::vector<std::string> QemuDeviceArguments(const nlohmann::ordered_json& device);
// The QEMU arguments for memory that a server can map. `size` is in QEMU's spelling: "2G".
std::vector<std::string> QemuMemoryArguments(const std::string& size);
// Those for an IOMMU that tells a server of each mapping. They go before the devices.
std::vector<std::string> QemuIommuArguments();

}  // namespace weft::vfio_user
