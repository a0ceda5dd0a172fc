// An IPv4 or IPv6 socket of a program.
//
// What the program really has is a Unix socket, whose other end is the simulator's. So read, write,
// poll, epoll, sendfile and fork need no help, and no packet can reach a real network. Every call
// that names an address or an option comes here. Calls return their result or a negated errno;
// protocol::kNotMine leaves the call to Linux, and kWaitAgain has it repeated after Await().
#pragma once

#include <chrono>
#include <list>
#include <memory>
#include <optional>

#include "hostif/process/sockets/addresses.h"
#include "hostif/process/sockets/options.h"

namespace weft::process::sockets {

// What recvmsg() gives.
struct Received {
  std::vector<uint8_t> data;
  std::vector<uint8_t> sender;
  std::vector<uint8_t> control;
};

// Its line in /proc/net.
struct Listing {
  Endpoint local;
  Endpoint remote;
  transport::TcpConnection::State state;
};

class Socket {
 public:
  Socket(Stack& stack, int family, int protocol);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  virtual ~Socket();

  FileId id() const { return id_; }
  int family() const { return family_; }
  int protocol() const { return protocol_; }
  // Rises in the order of their making.
  uint64_t serial() const { return serial_; }
  // The program's end, for it to have.
  Descriptor Share() const { return Descriptor::Duplicate(theirs_.get()); }

  // The simulator must hold the program's end of some sockets, and then does not see it closed. It
  // looks for it in the host's processes instead, first where it was last used.
  void NoteHolder(pid_t process, int descriptor);
  bool Held();
  // Releases it if no process has had it for `grace`, as while it is passed through a socket.
  bool StillOpen(std::chrono::milliseconds grace = {});
  bool released() const { return released_; }

  int64_t Bind(const Syscall& syscall, const SocketAddress& wanted);
  virtual int64_t Connect(Syscall& syscall, const SocketAddress& wanted) = 0;
  virtual int64_t Listen(Syscall& /*syscall*/, int /*backlog*/) { return -EOPNOTSUPP; }
  virtual int64_t Shutdown(Syscall& syscall, int how) = 0;
  virtual int64_t Send(ByteView data, std::optional<SocketAddress> to, int flags) = 0;
  // `room` is how much the program can take.
  virtual int64_t Receive(Received& received, size_t room, int flags) = 0;
  // Of a socket that is shut down for reading.
  virtual int64_t UnreadInSimulator() const = 0;
  virtual int64_t Unsent() { return 0; }
  std::vector<uint8_t> OwnName() const { return EncodeAddress(family_, local_, interface_); }
  virtual Result<std::vector<uint8_t>> PeerName() const;
  // In socket_options.cc.
  int64_t SetOption(int level, int name, ByteView value);
  int64_t GetOption(int level, int name, std::vector<uint8_t>& value);
  // The error that is pending, which then no longer is.
  virtual Errno TakeError() { return std::exchange(error_, 0); }
  virtual Errno TakeErrorForReader() { return TakeError(); }
  // Returns zero once the call that had to wait may get further.
  void Await(std::unique_ptr<Syscall> syscall);

  // With epoll's flags, for the simulator's end or else for a socket of the machine.
  virtual void OnEvents(uint32_t events, bool own_end) = 0;
  virtual std::optional<Listing> listing() const = 0;

 protected:
  struct Waiter {
    Waiter(Simulation& simulation, std::unique_ptr<Syscall> waiting, Errno on_timeout);

    std::unique_ptr<Syscall> syscall;
    Timer timeout;
  };

  // Makes it the program's end.
  void Adopt(Descriptor theirs);
  // Brings its mark up to date. `descriptor` is the program's end, or a path to that.
  void Remark(int descriptor, bool held) const;
  virtual transport::Ports& ports() const = 0;
  virtual void OnBound() {}
  virtual bool MustWait() const = 0;
  virtual void Release();
  virtual int64_t SetOwnOption(int /*level*/, int /*name*/, ByteView /*value*/) {
    return -ENOPROTOOPT;
  }
  virtual int64_t GetOwnOption(int /*level*/, int /*name*/, std::vector<uint8_t>& /*value*/) {
    return -ENOPROTOOPT;
  }
  virtual void OnOptionsChanged() {}

  bool nonblocking() const { return (fcntl(theirs_.get(), F_GETFL) & O_NONBLOCK) != 0; }
  net::IpAddress AnyAddress() const;
  std::shared_ptr<Binding> NewBinding(const Endpoint& local);
  // To its port, or else to any that is free.
  Errno TakePort();
  // With the checks of connect() and sendto().
  Result<Endpoint> Destination(const SocketAddress& wanted, bool connects = true) const;
  // Whether the real machine is to get what is sent there.
  bool LeadsToMachine(const Endpoint& remote) const;
  Result<net::IpAddress> SourceFor(const Endpoint& remote, uint32_t interface) const;
  void Wake();

  Stack& stack_;
  const int family_;
  const int protocol_;
  FileId id_;
  Descriptor ours_;
  Descriptor theirs_;
  Options options_;
  linger linger_{};
  // What the program has bound it to, and what it has now.
  Endpoint bound_;
  Endpoint local_;
  std::optional<Endpoint> remote_;
  uint32_t interface_ = 0;
  std::shared_ptr<Binding> binding_;
  Errno error_ = 0;
  bool shut_for_reading_ = false;
  bool shut_for_writing_ = false;

 private:
  uint64_t serial_ = ++stack_.sockets_made;
  bool released_ = false;
  // The link in /proc at which it was last found.
  std::string holder_;
  std::optional<std::chrono::steady_clock::time_point> missing_since_;
  std::list<Waiter> waiters_;
};

}  // namespace weft::process::sockets
