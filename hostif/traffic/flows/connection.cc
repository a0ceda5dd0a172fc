#include "hostif/traffic/flows/connection.h"

#include <algorithm>
#include <utility>

namespace weft::traffic {
namespace {

QueueSizes QueuesOf(const FlowShape& shape, End end) {
  return {.sends = end == kFrom || shape.answered ? shape.send_depth : 0,
          .receives = end == kTo || shape.answered ? shape.receive_depth : 0,
          .inline_bytes = shape.inlined ? shape.largest_request : 0};
}

}  // namespace

class Connection::Lane : private Endpoint::User {
 public:
  Lane(Connection& connection, uint32_t index, uint64_t seed)
      : host(*connection.ports_[index % connection.ports_.size()]),
        connection_(connection),
        index_(index) {
    const FlowShape& shape = connection.shape_;
    const End end = connection.end_;
    // Each end has a number for its QP, and one for the stream in which it is the requester.
    const auto number = [&](uint32_t use, End of) {
      return Mix(seed + uint64_t{index} * 4 + use * 2 + of);
    };
    qp = host.NewEndpoint(QueuesOf(shape, end), connection.flow_.qp, number(0, end), *this);
    const auto setting = [&](End requester) {
      return MessageStream::Setting{shape, shape.RequestSize(index), number(1, requester), host,
                                    *qp};
    };
    if (end == kFrom || shape.answered) requests.emplace(setting(end));
    if (end == kFrom && !shape.answered) return;
    responses.emplace(setting(Other(end)), [this] {
      if (connection_.listener_ != nullptr) connection_.listener_->OnWritten(index_);
    });
  }

  Host& host;
  std::unique_ptr<Endpoint> qp;
  std::optional<RequesterStream> requests;
  std::optional<ResponderStream> responses;

 private:
  void OnCompletion(const Completion& completion) override {
    if (connection_.abandoned_) return qp->Abandon();
    if (Listener* listener = connection_.listener_) listener->OnCompletion(index_, completion);
  }
  void OnDeviceFailure() override {
    if (Listener* listener = connection_.listener_) listener->OnDeviceFailure();
  }

  Connection& connection_;
  uint32_t index_;
};

// At least one for each QP, since every QP names a CQ.
uint64_t Connection::CompletionsOf(const FlowShape& shape, End end, size_t ports) {
  const QueueSizes queues = QueuesOf(shape, end);
  return (shape.qps + ports - 1) / ports * std::max(queues.sends + queues.receives, 1U);
}

Connection::Connection(Flow flow, End end, std::vector<Host*> ports, uint64_t seed)
    : flow_(std::move(flow)), end_(end), shape_(flow_), ports_(std::move(ports)) {
  for (const Host* port : ports_) path_mtu_ = std::min(path_mtu_, port->PathMtuFor(flow_));
  for (uint32_t i = 0; i < shape_.qps; ++i)
    lanes_.push_back(std::make_unique<Lane>(*this, i, seed));
}

Connection::~Connection() = default;

SetupTask Connection::Create() {
  while (end_ == kTo && flow_.regions.size != Bytes(0) && regions_.size() < flow_.regions.count)
    regions_.push_back(co_await Try(host().Register(flow_.regions)));
  for (const std::unique_ptr<Lane>& lane : lanes_) co_await Try(lane->qp->Create());
  co_return Done{};
}

Connection::Address Connection::address() const {
  Address address{.path_mtu = path_mtu_, .regions = regions_};
  for (const std::unique_ptr<Lane>& lane : lanes_) {
    const driver::Buffer target = lane->responses ? lane->responses->buffer() : driver::Buffer();
    address.lanes.push_back(
        {lane->qp->Address(target), lane->host.AddressFor(flow_.qp), target.address, target.size});
  }
  return address;
}

SetupTask Connection::Connect(const Address& peer, std::span<const net::MacAddress> next_hops) {
  path_mtu_ = std::min(path_mtu_, peer.path_mtu);
  if (end_ == kFrom) regions_ = peer.regions;
  for (size_t index = 0; index < lanes_.size(); ++index) {
    Lane& lane = *lanes_[index];
    const Address::Lane& far = peer.lanes[index];
    if (lane.requests) lane.requests->SetTarget({far.buffer, far.buffer_size});
    co_await Try(lane.qp->Connect(far.qp, next_hops[index % next_hops.size()], path_mtu_));
  }
  co_return Done{};
}

void Connection::Close() {
  for (const std::unique_ptr<Lane>& lane : lanes_) lane->qp->Close();
}

void Connection::Abandon() {
  listener_ = nullptr;
  abandoned_ = true;
  for (const std::unique_ptr<Lane>& lane : lanes_) lane->qp->Abandon();
}

RequesterStream& Connection::requests(uint32_t lane) { return lanes_[lane]->requests.value(); }

ResponderStream& Connection::responses(uint32_t lane) { return lanes_[lane]->responses.value(); }

uint64_t Connection::packets() const {
  uint64_t sum = 0;
  for (const std::unique_ptr<Lane>& lane : lanes_) sum += lane->qp->packets(shape_.operation);
  return sum;
}

std::optional<FlowSample> Connection::Sample() const {
  FlowSample sum;
  for (const std::unique_ptr<Lane>& lane : lanes_) {
    const std::optional<FlowSample> sample = lane->qp->Sample();
    if (!sample) return std::nullopt;
    sum = {sum.bytes + sample->bytes, sum.marks + sample->marks, sum.rate + sample->rate,
           sum.window + sample->window};
  }
  return sum;
}

}  // namespace weft::traffic
