// An rdma_cm_id: the socket-like steps from an address to a connection.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "hostif/process/cm/connection.h"
#include "hostif/process/cm/event.h"
#include "hostif/process/cm/route.h"

namespace weft::process::cm {

class Channel;
class Manager;

class Id {
 public:
  struct Options {
    uint8_t type_of_service = 0;
    bool reuse_address = false;
    bool family_only = false;
    std::optional<uint8_t> ack_timeout;
  };

  Id(Manager& manager, Channel& channel, uint32_t number, uint16_t port_space, bool datagram);

  Errno Bind(Endpoint source);
  Errno ResolveAddress(std::optional<Endpoint> source, Endpoint destination, const Time& timeout);
  Errno ResolveRoute();
  Errno Listen(uint32_t backlog);
  Errno Connect(const Parameters& parameters);
  Result<ib_uverbs_qp_attr> QpAttributes(uint32_t state) const;
  // Returns the number of the membership. The library attaches the QP when it gets the event.
  Result<uint32_t> Join(const Endpoint& group, uint64_t name);

  // Whether it listens for a request that came this way.
  bool Serves(uint64_t service, bool datagram, const Route& route) const;
  // Makes a new id the passive side of that request.
  void TakeRequest(const Id& listener, const Route& route, ByteView request);
  void LoseDevice();

  uint32_t number() const { return number_; }
  uint16_t port_space() const { return port_space_; }
  bool datagram() const { return datagram_; }
  bool idle() const { return state_ == State::kIdle; }
  bool listening() const { return state_ == State::kListening; }
  bool holds_port() const { return holds_port_; }
  bool device_lost() const { return state_ == State::kDeviceLost; }
  uint32_t backlog() const { return backlog_; }
  const Route& route() const { return route_; }
  // Null before it has connected, or been connected to.
  Connection* connection() { return connection_ ? &*connection_ : nullptr; }

  Channel* channel;
  // The program's name for it. It gets no events until it has one.
  uint64_t user_id = 0;
  uint32_t events_read = 0;
  Options options;
  // The program's names for its memberships of groups, by their numbers.
  std::map<uint32_t, uint64_t> groups;

 private:
  enum class State : uint8_t {
    kIdle,
    kBound,
    kResolving,
    kAddressResolved,
    kRouteResolved,
    kListening,
    kConnected,
    kDeviceLost,
  };

  Errno FindPath();
  void NewConnection();
  void Report(const Event& event);

  Manager& manager_;
  uint32_t number_;
  uint16_t port_space_;
  bool datagram_;
  State state_ = State::kIdle;
  bool holds_port_ = false;
  uint32_t backlog_ = 0;
  Route route_;
  Timer resolution_;
  std::optional<Connection> connection_;
};

}  // namespace weft::process::cm
