#include "hostif/vfio_user/server.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstring>
#include <optional>
#include <utility>

#include "hostif/machine/events.h"
#include "hostif/vfio_user/connection.h"
#include "hostif/vfio_user/endpoint.h"

namespace weft::vfio_user {

class Server::State {
 public:
  State(boost::asio::io_context& io, pci::Function& function) : io_(io), endpoint_(function) {}

  absl::Status Listen(const std::string& path) {
    Close();
    sockaddr_un address{.sun_family = AF_UNIX};
    if (path.size() >= sizeof address.sun_path) {
      return absl::InvalidArgumentError(path + " is too long a path for a socket");
    }
    path.copy(address.sun_path, path.size());
    machine::Descriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (bind(listener.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
        listen(listener.get(), 1) != 0) {
      return absl::UnavailableError(fmt::format("cannot listen at {}: {}", path, strerror(errno)));
    }
    path_ = path;
    Serve(std::move(listener));
    return absl::OkStatus();
  }

  void Serve(machine::Descriptor listener) {
    listener_ = std::move(listener);
    listener_watch_.emplace(io_, listener_.get());
    AwaitClient();
  }

  void Close() {
    Drop();
    listener_watch_.reset();
    listener_ = {};
    if (!path_.empty()) unlink(std::exchange(path_, {}).c_str());
  }

  bool connected() const { return connection_.has_value(); }

  bool active = false;
  std::function<void(const std::string&)> on_violation;

 private:
  void AwaitClient() {
    listener_watch_->WhenReadable([this] {
      machine::Descriptor client(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!client.valid()) return AwaitClient();
      connection_.emplace(
          io_, std::move(client), [this](Message& message) { Handle(message); },
          [this](const std::string& violation) {
            Drop();
            AwaitClient();
            if (!violation.empty() && on_violation) on_violation(violation);
          });
    });
  }

  void Handle(Message& message) {
    active = true;
    const Header& header = message.header;
    if ((header.flags & Header::kTypeMask) == Header::kReply) return;  // To nothing that was asked.
    const Answer answer = endpoint_.Handle(message);
    if ((header.flags & Header::kNoReply) == 0) {
      connection_->Reply(header, answer.error, answer.body);
    }
  }

  void Drop() {
    connection_.reset();
    endpoint_.Disconnect();
  }

  boost::asio::io_context& io_;
  Endpoint endpoint_;
  std::string path_;
  machine::Descriptor listener_;
  std::optional<machine::Watch> listener_watch_;
  std::optional<Connection> connection_;
};

Server::Server(boost::asio::io_context& io, pci::Function& function)
    : state_(std::make_unique<State>(io, function)) {}

Server::~Server() { Close(); }

absl::Status Server::Listen(const std::string& socket_path) { return state_->Listen(socket_path); }

void Server::Serve(machine::Descriptor listener) { state_->Serve(std::move(listener)); }

void Server::Close() { state_->Close(); }

void Server::SetViolationHandler(std::function<void(const std::string&)> handler) {
  state_->on_violation = std::move(handler);
}

bool Server::connected() const { return state_->connected(); }

bool Server::TakeActivity() { return std::exchange(state_->active, false); }

std::vector<std::string> QemuDeviceArguments(const std::string& socket_path,
                                             std::optional<size_t> slot, bool in_bursts) {
  std::string path;
  for (const char c : socket_path) {
    const bool plain = c != '"' && c != '\\' && static_cast<unsigned char>(c) >= ' ';
    path += plain ? std::string(1, c) : fmt::format("\\u{:04x}", static_cast<int>(c));
  }
  // QEMU gives up on a reply after 5 s, which a busy or stopped simulator can exceed.
  return {"-device", fmt::format(R"({{"driver":"vfio-user-pci","x-msg-timeout":600000,{}{})"
                                 R"("socket":{{"type":"unix","path":"{}"}}}})",
                                 in_bursts ? R"("x-send-queued":true,)" : "",
                                 slot ? fmt::format(R"("addr":"{:x}",)", *slot) : "", path)};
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
