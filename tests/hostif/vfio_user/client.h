// The virtual machine's side of vfio-user, for tests, on the same thread as the server.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include "hostif/os/descriptor.h"
#include "hostif/vfio_user/protocol.h"

namespace weft::vfio_user {

template <typename... Parts>
std::string BytesOf(const Parts&... parts) {
  return (std::string(reinterpret_cast<const char*>(&parts), sizeof parts) + ...);
}

inline std::string Framed(Request request, const std::string& body, uint32_t flags = 0) {
  const auto size = static_cast<uint32_t>(sizeof(Header) + body.size());
  return BytesOf(Header{.id = 7, .request = request, .size = size, .flags = flags}) + body;
}

struct Reply {
  template <typename T>
  T As(size_t offset = 0) const {
    T value{};
    body.copy(reinterpret_cast<char*>(&value), sizeof value, offset);
    return value;
  }

  int error = 0;  // EPIPE if the server hung up.
  std::string body;
  Header header{};  // It may also be a request of the server's.
};

class Client {
 public:
  // `wait` lets the server work until a condition holds.
  Client(const std::string& path, std::function<bool(const std::function<bool()>&)> wait)
      : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0)), wait_(std::move(wait)) {
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    hung_up_ = connect(socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0;
  }

  // False if the socket has no room for all of it.
  bool Send(std::string bytes, const std::vector<int>& descriptors = {}) {
    iovec data{bytes.data(), bytes.size()};
    const size_t size = descriptors.size() * sizeof(int);
    std::vector<char> control(CMSG_SPACE(size));
    msghdr message{.msg_iov = &data, .msg_iovlen = 1};
    if (size != 0) {
      message.msg_control = control.data();
      message.msg_controllen = control.size();
      cmsghdr* part = CMSG_FIRSTHDR(&message);
      *part = {.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
      memcpy(CMSG_DATA(part), descriptors.data(), size);
    }
    return sendmsg(socket_.get(), &message, MSG_NOSIGNAL) == static_cast<ssize_t>(bytes.size());
  }

  Reply Receive() {
    if (!wait_([this] { return HasReply() || hung_up_; })) return {.error = ETIMEDOUT};
    if (!HasReply()) return {.error = EPIPE};
    const auto header = received_.As<Header>();
    Reply reply{static_cast<int>(header.error),
                received_.body.substr(sizeof header, header.size - sizeof header), header};
    received_.body.erase(0, header.size);
    return reply;
  }

  void Answer(const Reply& request, const std::string& body, uint32_t error = 0) {
    Header header = request.header;
    header.size = sizeof header + body.size();
    header.flags = Header::kReply | (error != 0 ? Header::kError : 0);
    header.error = error;
    Send(BytesOf(header) + body);
  }

  Reply Call(Request request, const std::string& body = "", const std::vector<int>& files = {}) {
    Send(Framed(request, body), files);
    return Receive();
  }

 private:
  bool HasReply() {
    const std::string& bytes = received_.body;
    while (bytes.size() < sizeof(Header) || bytes.size() < received_.As<Header>().size) {
      char buffer[4096];
      const ssize_t count = read(socket_.get(), buffer, sizeof buffer);
      if (count <= 0) {
        hung_up_ |= count == 0 || errno != EAGAIN;
        return false;
      }
      received_.body.append(buffer, count);
    }
    return true;
  }

  os::Descriptor socket_;
  std::function<bool(const std::function<bool()>&)> wait_;
  Reply received_;
  bool hung_up_ = false;
};

}  // namespace weft::vfio_user
