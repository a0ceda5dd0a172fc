#include "hostif/process/cm/id.h"

#include <infiniband/verbs.h>

#include "hostif/process/cm/channel.h"
#include "hostif/process/cm/manager.h"
#include "hostif/process/finding_kinds.h"
#include "model/net/transport.h"

namespace weft::process::cm {
namespace {

constexpr uint32_t kLongestBacklog = 1024;

uint64_t ServiceOf(uint16_t port_space, uint16_t port) { return uint64_t{port_space} << 16 | port; }

// Spreads connections over a fabric's paths, in the way of Linux.
uint32_t FlowLabel(uint16_t source_port, uint16_t destination_port) {
  return (uint32_t{source_port} * 31 + destination_port) & 0xf'ffff;
}

}  // namespace

Id::Id(Manager& manager, Channel& channel, uint32_t number, uint16_t port_space, bool datagram)
    : channel(&channel),
      manager_(manager),
      number_(number),
      port_space_(port_space),
      datagram_(datagram),
      resolution_(manager.kernel().simulation, [this] {
        state_ = State::kBound;
        Report(MakeEvent(EventType::kAddressError, -ETIMEDOUT));
      }) {}

void Id::Report(const Event& event) {
  if (user_id != 0) channel->Post(*this, number_, event);
}

Errno Id::Bind(Endpoint source) {
  if (state_ != State::kIdle) return EINVAL;
  verbs::Device* device = nullptr;
  if (!source.any()) {
    if (source.address.link_local() && source.scope == 0) return EINVAL;
    const Interface* interface = manager_.kernel().network.WithAddress(source.address);
    if (interface == nullptr) return EADDRNOTAVAIL;
    device = manager_.DeviceOn(interface);
    if (device == nullptr) return ENODEV;
  }
  if (source.family == AF_INET) options.family_only = true;
  if (source.port == 0) source.port = manager_.FreePort(port_space_);
  if (source.port == 0) return EADDRNOTAVAIL;
  if (const Errno error = manager_.CheckPort(*this, source, options.reuse_address)) return error;
  route_ = {.device = device, .source = source};
  holds_port_ = true;
  state_ = State::kBound;
  return 0;
}

Errno Id::ResolveAddress(std::optional<Endpoint> source, Endpoint destination,
                         const Time& timeout) {
  if (state_ == State::kIdle) {
    if (const Errno error = Bind(source.value_or(Endpoint{.family = destination.family})))
      return error;
  }
  if (state_ != State::kBound || route_.source.family != destination.family) return EINVAL;
  route_.destination = destination;
  const Errno error = FindPath();
  if (error == ETIMEDOUT) {
    state_ = State::kResolving;
    resolution_.After(timeout);
    return 0;
  }
  if (error == 0) state_ = State::kAddressResolved;
  Report(MakeEvent(error == 0 ? EventType::kAddressResolved : EventType::kAddressError, -error));
  return 0;
}

// Chooses the device, unless it is bound to one.
Errno Id::FindPath() {
  Kernel& kernel = manager_.kernel();
  Endpoint& destination = route_.destination;
  verbs::Device* device = route_.device;
  if (device == nullptr) {
    const Interface* way = destination.address.link_local()
                               ? kernel.network.WithIndex(destination.scope)
                               : kernel.network.RouteTo(destination.address);
    device = destination.any() ? manager_.FirstDevice() : manager_.DeviceOn(way);
    if (device == nullptr) {
      kernel.simulation.findings().Record(
          kUnresolvedAddress, kernel.name, destination.address.low(),
          "has no RDMA device with a route to {}. Use the address that the peer has in the fabric.",
          ToString(destination.address));
      return way == nullptr ? ENETUNREACH : ENODEV;
    }
  }
  const Interface& interface = *device->identity().interface;
  const bool v4 = destination.address.is_v4() || destination.any();
  const net::IpAddress own = v4 ? interface.address : interface.v6().address;
  if (destination.any()) destination.address = own;

  const auto index = device->IndexOf({own, IB_UVERBS_GID_TYPE_ROCE_V2});
  if (!index) return EADDRNOTAVAIL;
  const auto mac = kernel.network.Resolve(interface, destination.address);
  if (!mac) {
    device->ReportUnresolved(destination.address);
    return ETIMEDOUT;
  }
  route_.device = device;
  route_.source.address = own;
  route_.source.scope = destination.scope;
  route_.path = {.destination = destination.address, .mac = *mac, .gid_index = *index};
  return 0;
}

Errno Id::ResolveRoute() {
  if (state_ != State::kAddressResolved) return EINVAL;
  route_.mtu = route_.device->QueryPort().active_mtu;
  route_.path.traffic_class = options.type_of_service;
  route_.path.flow_label = FlowLabel(route_.source.port, route_.destination.port);
  if (options.ack_timeout.value_or(0) != 0)
    route_.packet_lifetime = (*options.ack_timeout - 1) % 32;
  state_ = State::kRouteResolved;
  Report(MakeEvent(EventType::kRouteResolved));
  return 0;
}

Errno Id::Listen(uint32_t backlog) {
  if (state_ == State::kIdle) {
    if (const Errno error = Bind(Endpoint::At(net::IpAddress::V4(0), 0))) return error;
  }
  if (state_ != State::kBound) return EINVAL;
  // A listener shares its port with nobody.
  if (const Errno error = manager_.CheckPort(*this, route_.source, /*reuse=*/false)) return error;
  options.reuse_address = false;
  backlog_ = backlog > 0 && backlog < kLongestBacklog ? backlog : kLongestBacklog;
  state_ = State::kListening;
  return 0;
}

void Id::NewConnection() {
  connection_.emplace(route_, manager_.ConnectionIdOf(*this), manager_.DrawPsn(),
                      [this](const Event& event) { Report(event); });
}

Errno Id::Connect(const Parameters& parameters) {
  if (state_ != State::kRouteResolved || parameters.valid == 0) return EINVAL;
  NewConnection();
  const uint64_t service = ServiceOf(port_space_, route_.destination.port);
  const Errno error = datagram_ ? connection_->LookUp(service, parameters)
                                : connection_->Connect(service, parameters);
  if (error == 0) {
    state_ = State::kConnected;
  } else {
    connection_.reset();
  }
  return error;
}

Result<ib_uverbs_qp_attr> Id::QpAttributes(uint32_t state) const {
  if (route_.device == nullptr || state > IBV_QPS_ERR) return EINVAL;
  if (datagram_ || !connection_) {
    return ib_uverbs_qp_attr{.qp_attr_mask = 0U | IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                                             (datagram_ ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS),
                             .qp_state = state,
                             .qkey = datagram_ ? kUdQkey : 0,
                             .port_num = verbs::kPort};
  }
  Result<ib_uverbs_qp_attr> attributes = connection_->QpAttributes(state);
  if (attributes.ok() && options.ack_timeout) attributes->timeout = *options.ack_timeout;
  return attributes;
}

Result<uint32_t> Id::Join(const Endpoint& group, uint64_t name) {
  constexpr size_t kMostGroups = 4096;
  if (!datagram_ || route_.device == nullptr || connection_ || listening()) return EINVAL;
  if (group.family != AF_INET) return route_.device->Refuse("an IPv6 group through rdma_cm");
  if (!group.address.multicast()) return EINVAL;
  if (groups.size() == kMostGroups) return ENOMEM;
  const auto index = route_.device->IndexOf(
      {route_.device->identity().interface->address, IB_UVERBS_GID_TYPE_ROCE_V2});
  if (!index) return EADDRNOTAVAIL;

  Event event = MakeEvent(EventType::kMulticastJoin);
  event.uid = name;
  event.param.ud = {
      .qp_num = format_as(net::kMulticastQp),
      .qkey = kUdQkey,
      .ah_attr = Route{.destination = group, .path = {.gid_index = *index}}.AddressVector()};
  channel->Post(*this, number_, event);
  return groups.emplace(manager_.NextMembership(), name).first->first;
}

bool Id::Serves(uint64_t service, bool datagram, const Route& route) const {
  const Endpoint& bound = route_.source;
  if (!listening() || service != ServiceOf(port_space_, bound.port) || datagram != datagram_) {
    return false;
  }
  if (!bound.any()) return bound.address == route.source.address;
  // Only the host itself reaches localhost.
  if (bound.address == kLocalhost || bound.address == kLocalhost6) {
    return route.source.address == route.destination.address;
  }
  return !options.family_only || bound.family == route.source.family;
}

void Id::TakeRequest(const Id& listener, const Route& route, ByteView request) {
  route_ = route;
  options = listener.options;
  state_ = State::kConnected;
  NewConnection();
  channel->Post(listener, number_, connection_->TakeRequest(request));
}

void Id::LoseDevice() {
  if (connection_) connection_->Drop();
  connection_.reset();
  resolution_.Cancel();
  holds_port_ = false;
  route_.device = nullptr;
  state_ = State::kDeviceLost;
  Report(MakeEvent(EventType::kDeviceRemoval));
}

}  // namespace weft::process::cm
