#include "tests/model/devices/mlx5/rig.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "tests/support/keep.h"

namespace weft::mlx5 {
namespace {

constexpr uint64_t kVirtualOffset = 0x7f00'0000'0000;

std::string Joined(const std::vector<std::string>& words) {
  return fmt::to_string(fmt::join(words, " "));
}

NicConfig WithMac(NicConfig config, uint8_t number) {
  config.mac = net::MacAddress::FromNumber(0x0200'0000'0000 + number);
  return config;
}

std::string ShortName(const net::Frame& frame) {
  if (!frame.is_roce()) return "ETHERNET";
  const net::TransportHeaders& headers = frame.transport;
  std::string name = headers.opcode.name();
  if (name == "RC_ACKNOWLEDGE") {
    if (headers.syndrome.kind() == net::Syndrome::Kind::kAck) return "ACK";
    if (headers.syndrome.kind() == net::Syndrome::Kind::kRnrNak) return "RNR";
    return fmt::format("NAK({})", static_cast<int>(headers.syndrome.nak_code()));
  }
  for (const std::string_view prefix : {"RC_", "RDMA_"}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  return name;
}

bool Matches(const net::Frame& frame, const std::string& part) {
  return ShortName(frame).find(part) != std::string::npos;
}

}  // namespace

size_t Region::digest() const {
  return std::hash<std::string_view>()({reinterpret_cast<char*>(bytes.data()), bytes.size()});
}

uint64_t Region::word() const {
  uint64_t value = 0;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

void Region::set_word(uint64_t value) const { std::memcpy(bytes.data(), &value, sizeof value); }

// One direction.
class Node::Cable : public net::Port::Medium {
 public:
  Cable(Node& from, Node& to)
      : from_(from), in_flight_(from.simulation, [&to](net::FramePtr frame) {
          to.nic.port().Deliver(std::move(frame));
        }) {
    from.nic.port().Plug(*this, Gbps(100));
  }

  void Carry(net::FramePtr&& frame, const Time& finish) override {
    if (from_.alter_) from_.alter_(*frame);
    in_flight_.Push(finish + Nanoseconds(10), std::move(frame));
  }

 private:
  Node& from_;
  DelayLine<net::FramePtr> in_flight_;
};

Node::Node(Simulation& simulation, const std::string& name, uint8_t number, NicConfig config)
    : simulation(simulation),
      nic(simulation, name, WithMac(config, number)),
      driver(simulation, nic, net::IpAddress::V4(0xc612'0000 + number)),
      contents_(simulation.RandomStream(name)) {
  Keep(nic.transmit_fault().Add([this](const net::Frame& frame) {
    packets.push_back(frame);
    packet_times.push_back(this->simulation.now());
    return std::nullopt;
  }));
  driver.handlers() = {
      .completion = [this](CqNumber) { events_.emplace_back("completion"); },
      .cq_error =
          [this](CqNumber, uint8_t syndrome) {
            events_.emplace_back(syndrome == Eqe::kCqOverrun ? "cq-overrun" : "cq-access");
          },
      .qp_event =
          [this](QpNumber, EventType type) {
            std::map<EventType, std::string> names{
                {EventType::kCommunicationEstablished, "established"},
                {EventType::kQpFatal, "fatal"},
                {EventType::kQpInvalidRequest, "invalid-request"},
                {EventType::kQpAccessError, "access-error"}};
            events_.push_back(names[type]);
          },
      .port_change = [this](bool up) { events_.emplace_back(up ? "port-up" : "port-down"); },
      .failure = [this] { events_.emplace_back("failure"); }};
}

void Node::Start() { EXPECT_EQ(Await(driver.Start()), Status::kOk); }

Region Node::Register(uint32_t size, Rights rights, std::optional<PdNumber> pd) {
  const driver::Buffer buffer = driver.memory().AllocateData(size);
  for (uint32_t at = 0; at < size; at += sizeof(uint64_t)) {
    const uint64_t word = contents_.Next();
    std::memcpy(buffer.data + at, &word, std::min<size_t>(sizeof word, size - at));
  }
  const uint64_t start = format_as(buffer.address) + kVirtualOffset;
  const uint32_t key = *Run(CreateMkey{.attributes = {.pd = pd.value_or(driver.pd()),
                                                      .rights = rights,
                                                      .start = start,
                                                      .length = size,
                                                      .variant = 0x42},
                                       .contiguous = buffer.address});
  return {{start, size, key}, buffer.bytes()};
}

void Node::Deregister(const Region& region) { EXPECT_TRUE(Run(DestroyMkey{region.key}).ok()); }

AddressPath Node::PathTo(const Node& peer, uint8_t gid_index) const {
  return {.mac = peer.nic.config().mac,
          .gid = peer.driver.gids()[gid_index].value().gid,
          .source_gid_index = gid_index};
}

void Node::Hit(std::string part, const net::PacketFault& fault, uint32_t times) {
  Keep(nic.transmit_fault().Add(
      [=](const net::Frame& frame) mutable -> std::optional<net::PacketFault> {
        if (times == 0 || !Matches(frame, part)) return std::nullopt;
        --times;
        return fault;
      }));
}

void Node::Alter(std::string part, std::function<void(net::Frame&)> change) {
  alter_ = [part = std::move(part), change = std::move(change)](net::Frame& frame) mutable {
    if (change && Matches(frame, part)) std::exchange(change, {})(frame);
  };
}

std::string Node::Sent() {
  std::vector<std::string> names;
  while (packets_told_ < packets.size()) names.push_back(ShortName(packets[packets_told_++]));
  return Joined(names);
}

std::string Node::Events() { return Joined(std::exchange(events_, {})); }

uint64_t Node::counter(std::string_view name) {
  const CounterView view = nic.counters();
  const auto found = std::ranges::find(view.names, name);
  if (found == view.names.end()) throw std::invalid_argument("no such counter");
  return view.values[found - view.names.begin()];
}

End::End(Node& owner, const driver::QpConfig& config, uint32_t cq_entries)
    : node(owner), cq(owner.driver, cq_entries), qp(owner.driver, cq, cq, config) {
  EXPECT_EQ(node.Await(cq.Create()), Status::kOk);
  EXPECT_EQ(node.Await(qp.Create()), Status::kOk);
}

Status End::Modify(Transition transition, const QpAttributes& attributes) {
  return node.Await(qp.Modify(transition, attributes));
}

QpAttributes End::Towards(const End& peer, QpAttributes attributes) const {
  const Rights& rights = attributes.rights;
  if (!rights.remote_read && !rights.remote_write && !rights.remote_atomic) {
    attributes.rights = kAllRights;
  }
  if (attributes.path.gid == net::IpAddress()) attributes.path = node.PathTo(peer.node);
  attributes.remote_qp = peer.qp.number();
  return attributes;
}

void End::Connect(const QpAttributes& attributes) {
  EXPECT_EQ(node.Await(qp.Connect(attributes)), Status::kOk);
}

void End::Post(const driver::SendRequest& request) {
  EXPECT_TRUE(qp.PostSend(request));
  qp.Ring();
}

void End::PostWqe(ByteView wqe) {
  EXPECT_TRUE(qp.PostWqe(wqe, 0));
  qp.Ring();
}

void End::Post(driver::SendRequest request, const Region& local, const Flags& flags) {
  if (flags.inlined) {
    request.inline_data = local.bytes;
  } else if (local.length != 0) {
    request.segments = {static_cast<const driver::Segment*>(&local), 1};
  }
  request.immediate = flags.immediate.value_or(0);
  request.signalled = flags.signalled;
  request.solicited = flags.solicited;
  request.fence = flags.fence;
  Post(request);
}

void End::Send(const Region& from, const Flags& flags) {
  Post({.opcode = flags.immediate ? WqeOpcode::kSendWithImmediate : WqeOpcode::kSend}, from, flags);
}

void End::SendTo(const driver::Destination& destination, const Region& from, const Flags& flags) {
  Post({.opcode = flags.immediate ? WqeOpcode::kSendWithImmediate : WqeOpcode::kSend,
        .destination = &destination},
       from, flags);
}

void End::Write(const Region& from, const Region& to, const Flags& flags) {
  Post({.opcode = flags.immediate ? WqeOpcode::kWriteWithImmediate : WqeOpcode::kWrite,
        .remote_address = to.address,
        .rkey = to.key},
       from, flags);
}

void End::Read(const Region& into, const Region& from, const Flags& flags) {
  Post({.opcode = WqeOpcode::kRead, .remote_address = from.address, .rkey = from.key}, into, flags);
}

void End::FetchAdd(const Region& result, const Region& target, uint64_t add) {
  Post({.opcode = WqeOpcode::kFetchAdd,
        .remote_address = target.address,
        .rkey = target.key,
        .swap_or_add = add},
       result, {});
}

void End::CompareSwap(const Region& result, const Region& target, uint64_t compare, uint64_t swap) {
  Post({.opcode = WqeOpcode::kCompareSwap,
        .remote_address = target.address,
        .rkey = target.key,
        .swap_or_add = swap,
        .compare = compare},
       result, {});
}

void End::Receive(const driver::Segment& into, uint32_t times) {
  for (uint32_t i = 0; i < times; ++i) {
    EXPECT_TRUE(qp.PostReceive({&into, into.length == 0 ? 0U : 1U}));
  }
}

std::vector<driver::Completion> End::Poll() {
  std::vector<driver::Completion> completions;
  while (const std::optional<driver::Completion> completion = cq.Poll()) {
    qp.Retire(*completion);
    completions.push_back(*completion);
  }
  return completions;
}

std::string OutcomeOf(const driver::Completion& completion) {
  if (completion.ok()) return "ok";
  return fmt::format("{}/{:#x}", static_cast<int>(completion.status), completion.vendor_error);
}

std::string End::OutcomesSoFar() {
  std::vector<std::string> outcomes;
  for (const driver::Completion& completion : Poll()) outcomes.push_back(OutcomeOf(completion));
  return Joined(outcomes);
}

std::string End::Outcomes() {
  node.simulation.RunFor(SettlingTime());
  return OutcomesSoFar();
}

driver::Completion End::OnlyCompletion() {
  node.simulation.RunFor(SettlingTime());
  const std::vector<driver::Completion> completions = Poll();
  EXPECT_EQ(completions.size(), 1U);
  EXPECT_EQ(OutcomeOf(completions.at(0)), "ok");
  return completions.at(0);
}

Rig::Rig(const NicConfig& of_a, const NicConfig& of_b)
    : a(simulation, "a", 1, of_a), b(simulation, "b", 2, of_b) {
  cables_.push_back(std::make_unique<Node::Cable>(a, b));
  cables_.push_back(std::make_unique<Node::Cable>(b, a));
  a.Start();
  b.Start();
}

Rig::~Rig() {
  const std::string unexpected = NewFindings();
  EXPECT_EQ(unexpected, "") << LastFindingText();
}

End& Rig::Create(Node& node, const driver::QpConfig& config, uint32_t cq_entries) {
  return ends_.emplace_back(node, config, cq_entries);
}

Pair Rig::Connect(Node& client, Node& server, const QpAttributes& attributes) {
  const Pair pair{Create(client), Create(server)};
  pair.client.Connect(pair.client.Towards(pair.server, attributes));
  pair.server.Connect(pair.server.Towards(pair.client, attributes));
  return pair;
}

void Rig::Settle() { RunFor(SettlingTime()); }

std::string Rig::Findings() {
  Settle();
  return NewFindings();
}

std::string Rig::NewFindings() {
  const std::vector<Finding>& all = simulation.findings().all();
  findings_told_.resize(all.size());
  std::vector<std::string> kinds;
  for (size_t i = 0; i < all.size(); ++i) {
    const bool grown = std::exchange(findings_told_[i], all[i].count) != all[i].count;
    if (grown && std::ranges::count(kinds, all[i].kind) == 0) kinds.push_back(all[i].kind);
  }
  return Joined(kinds);
}

}  // namespace weft::mlx5
