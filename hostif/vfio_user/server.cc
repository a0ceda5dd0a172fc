#include "hostif/vfio_user/server.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <nlohmann/json.hpp>

#include "hostif/os/unix_socket.h"

namespace weft::vfio_user {

ErrorOr<Done> Server::Listen(const std::string& path) {
  Close();
  os::Descriptor listener = os::ListenAt(path, SOCK_STREAM);
  if (!listener.valid()) return fmt::format("cannot listen at {}: {}", path, strerror(errno));
  path_ = path;
  Serve(std::move(listener));
  return Done{};
}

void Server::Serve(os::Descriptor listener) {
  listener_ = std::move(listener);
  listener_watch_.emplace(io_, listener_.get());
  AwaitClient();
}

void Server::Close() {
  Drop();
  listener_watch_.reset();
  listener_ = {};
  if (!path_.empty()) unlink(std::exchange(path_, {}).c_str());
}

void Server::AwaitClient() {
  listener_watch_->WhenReadable([this] {
    os::Descriptor client(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!client.valid()) return AwaitClient();
    connection_.emplace(
        io_, std::move(client), [this](Message& message) { Handle(message); },
        [this](const std::string& violation) {
          Drop();
          AwaitClient();
          if (!violation.empty() && on_violation_) on_violation_(violation);
        });
    endpoint_.dma_port().Connect(&*connection_);
  });
}

void Server::Handle(Message& message) {
  active_ = true;
  const Header& header = message.header;
  if ((header.flags & Header::kTypeMask) == Header::kReply)
    return endpoint_.dma_port().OnReply(message);
  const Answer answer = endpoint_.Handle(message);
  if (!endpoint_.combiner().empty()) {
    last_combined_ = std::chrono::steady_clock::now();
    if (!flush_timer_) FlushWhenQuiet();
  }
  if ((header.flags & Header::kNoReply) == 0) {
    connection_->Reply(header, answer.error, answer.body);
  }
}

void Server::FlushWhenQuiet() {
  // Longer than an emulated processor takes from one store to the next.
  constexpr std::chrono::microseconds kQuiet(50);
  flush_timer_.emplace(io_, last_combined_ + kQuiet);
  flush_timer_->async_wait(
      [this, alive = std::weak_ptr(alive_), since = last_combined_](auto cancelled) {
        if (cancelled || alive.expired()) return;
        flush_timer_.reset();
        if (last_combined_ != since) return FlushWhenQuiet();
        active_ = true;
        endpoint_.combiner().Flush();
      });
}

void Server::Drop() {
  endpoint_.dma_port().Connect(nullptr);
  connection_.reset();
  endpoint_.Disconnect();
}

nlohmann::ordered_json QemuDevice(const std::string& socket_path, std::optional<size_t> slot,
                                  std::optional<uint8_t> function) {
  // QEMU gives up on a reply after 5 s, which a busy or stopped simulator can exceed.
  nlohmann::ordered_json device = {{"driver", "vfio-user-pci"}, {"x-msg-timeout", 600000}};
  if (slot) device["addr"] = fmt::format("{:x}", *slot);
  if (slot && function) device["addr"] = fmt::format("{:x}.{}", *slot, *function);
  if (function == 0) device["multifunction"] = true;
  device["socket"] = {{"type", "unix"}, {"path", socket_path}};
  return device;
}

std::vector<std::string> QemuDeviceArguments(const nlohmann::ordered_json& device) {
  return {"-device",
          device.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace)};
}

std::vector<std::string> QemuMemoryArguments(const std::string& size) {
  return {"-m",       size,
          "-object",  "memory-backend-memfd,id=ram,share=on,size=" + size,
          "-machine", "memory-backend=ram"};
}

std::vector<std::string> QemuIommuArguments() {
  return {"-device", "intel-iommu,caching-mode=on,intremap=off"};
}

}  // namespace weft::vfio_user
