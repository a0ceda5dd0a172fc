// Cuts a client's byte stream into messages, each with its descriptors, and sends the server's own.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "hostif/os/descriptor.h"
#include "hostif/os/events.h"
#include "hostif/vfio_user/protocol.h"
#include "model/core/field.h"

namespace weft::vfio_user {

struct Message {
  Header header;
  ByteView body;
  std::vector<os::Descriptor> descriptors;
};

// Blocks only in Await(). A client that does not take its replies is not read from, so nothing
// piles up.
class Connection {
 public:
  // `on_end` may destroy the connection. Its text is empty if the client just went away.
  Connection(boost::asio::io_context& io, os::Descriptor socket,
             std::function<void(Message&)> on_message,
             std::function<void(const std::string& violation)> on_end);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // `error` is an errno, or zero.
  void Reply(const Header& request, int error, ByteView body);
  // Returns the id that the client's reply will have.
  uint16_t Ask(Request request, const DmaTransfer& transfer, ByteView data);

  enum class Outcome : uint8_t {
    kDone,
    kTimedOut,
    kGone,
    kClientIsWaiting,  // For the answer to a request of its own, which has led to this call.
  };
  // Hands on messages until `done`. QEMU answers nothing while any of its processors waits for any
  // device, so this serves all connections from the same process.
  Outcome Await(const std::function<bool()>& done, std::chrono::milliseconds timeout);

 private:
  void Send(Header header, ByteView body, ByteView more = {});
  void Receive();
  void Serve();
  void Flush();
  // One turn of the event loop, and the wait for the next.
  void Advance();
  void Rearm();
  bool wants_room() const { return held_back_ || !output_.empty(); }

  os::Descriptor socket_;
  pid_t client_ = 0;
  os::Watch watch_;
  std::function<void(Message&)> on_message_;
  std::function<void(const std::string&)> on_end_;
  std::vector<uint8_t> input_;
  size_t received_ = 0;
  // A read ends with the first message that carries descriptors. They belong to the message that
  // holds the byte before `descriptors_end_`.
  std::vector<os::Descriptor> descriptors_;
  size_t descriptors_end_ = 0;
  // Sent one by one, since QEMU gives up on a header that comes in two parts.
  std::deque<std::vector<uint8_t>> output_;
  uint16_t next_id_ = 0;
  bool serving_ = false;
  bool held_back_ = false;  // `input_` may hold whole messages.
  // What `on_end_` will be told, from the event loop.
  std::optional<std::string> end_;
};

}  // namespace weft::vfio_user
