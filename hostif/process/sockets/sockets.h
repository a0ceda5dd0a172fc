// A host's IPv4 and IPv6 sockets, and the table of the system calls on them.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "hostif/os/events.h"
#include "hostif/process/sockets/socket.h"

namespace weft::process::sockets {

class Sockets {
 public:
  // `directory` is made when the first socket is.
  Sockets(boost::asio::io_context& io, Kernel& kernel, ip::Ip& ip, std::string directory,
          HostHandlers host);

  // For the calls from kOpenSocket to kSocketClosed.
  void Serve(std::unique_ptr<Syscall> syscall);
  // Takes what programs have written, and notices what they have closed. True if there was any.
  bool Poll();
  // Looks whether the next `count` sockets are still open.
  void Sweep(size_t count);
  // Releases at once each that no process has.
  void ReleaseClosed();
  // For a host that has no processes left.
  void ForgetEnded();
  // For a host that has lost its power and its processes.
  void DropAll();
  // Null if it is none of these.
  const Socket* Find(FileId file) const {
    const auto found = sockets_.find(file.inode);
    return found != sockets_.end() && found->second->id() == file ? found->second.get() : nullptr;
  }

  // The text of /proc/net/tcp, tcp6, udp or udp6.
  std::string Table(int protocol, int family);

 private:
  std::vector<std::shared_ptr<Socket>> InOrderOfMaking() const;
  Errno Prepare();
  void AwaitEvents();
  int64_t Open(Syscall& syscall);
  int64_t Dispatch(Socket& socket, Syscall& syscall);
  int64_t Accept(Socket& socket, Syscall& syscall);
  void Add(std::shared_ptr<Socket> socket);

  boost::asio::io_context& io_;
  std::string directory_;
  Stack stack_;
  std::optional<os::Watch> watch_;
  bool active_ = false;
  // By their inodes.
  std::map<uint64_t, std::shared_ptr<Socket>> sockets_;
  uint64_t last_swept_ = 0;
  // A program may still have one whose connection has ended, and ask for its names and its error.
  std::map<uint64_t, std::shared_ptr<Socket>> ended_;
  std::deque<uint64_t> ended_order_;
};

}  // namespace weft::process::sockets
