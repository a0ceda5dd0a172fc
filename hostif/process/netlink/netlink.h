// A netlink socket, made of a pair of Unix sockets, and the messages that pass through it.
#pragma once

#include <linux/netlink.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "hostif/os/events.h"
#include "hostif/process/syscalls/files.h"
#include "hostif/process/syscalls/result.h"
#include "model/core/trace_source.h"

namespace weft::process::netlink {

struct NetlinkRequest {
  bool dump() const { return (header.nlmsg_flags & NLM_F_DUMP) != 0; }
  // Attributes begin at `start` in the body.
  std::optional<ByteView> Find(uint16_t type, size_t start = 0) const;
  std::optional<uint32_t> FindNumber(uint16_t type, size_t start = 0) const;
  std::string_view FindText(uint16_t type, size_t start = 0) const;

  nlmsghdr header;
  ByteView body;
};

class NetlinkMessage {
 public:
  // `start` comes before the attributes.
  explicit NetlinkMessage(uint16_t type, ByteView start = {});

  void PutBytes(uint16_t type, ByteView value);
  void PutText(uint16_t type, std::string_view text);
  // The width is part of the ABI, so the caller spells it out.
  template <typename T>
  void Put(uint16_t type, std::type_identity_t<T> value) {
    PutBytes(type, BytesOf(value));
  }
  // What `fill` puts goes inside the attribute.
  void Nest(uint16_t type, const std::function<void()>& fill);

  std::vector<uint8_t> Finish(uint16_t flags, uint32_t sequence, uint32_t port) &&;

 private:
  uint16_t type_;
  std::vector<uint8_t> bytes_;
};

using NetlinkAnswer = Result<std::vector<NetlinkMessage>>;
// Gives a message to the members of a group. The first group is 1.
using Notify = std::function<void(uint32_t group, NetlinkMessage)>;

struct NetlinkService {
  std::function<NetlinkAnswer(const NetlinkRequest&)> answer;
  // Starts the notifications of all its groups. Null if it has none.
  std::function<std::vector<Subscription>(Notify)> watch = nullptr;
};

class NetlinkSocket : public File {
 public:
  // Returns the programs' end.
  static Result<Descriptor> Open(boost::asio::io_context& io, Files& files, NetlinkService service);

  NetlinkSocket(boost::asio::io_context& io, Descriptor socket, FileId id, NetlinkService service);

  // Answers what has been sent so far.
  void Serve();
  // Bit 0 of each mask is group 1.
  void ChangeGroups(uint64_t left, uint64_t joined);

  FileId id() const override { return id_; }
  bool InUse() override;

 private:
  void Answer(const NetlinkRequest& request);
  void OnNotification(uint32_t group, NetlinkMessage message);
  // False if the program must read first.
  bool Flush();

  Descriptor socket_;
  FileId id_;
  NetlinkService service_;
  os::Watch watch_;
  std::deque<std::vector<uint8_t>> unsent_;
  uint64_t groups_ = 0;
  std::vector<Subscription> subscriptions_;
};

}  // namespace weft::process::netlink
