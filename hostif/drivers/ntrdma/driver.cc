#include "hostif/drivers/ntrdma/driver.h"

#include <utility>

#include "hostif/drivers/ntrdma/queue_pair.h"

namespace weft::ntrdma {
namespace {

// Time for the link to train, and for the handshake to fall back twice.
constexpr double kStartSeconds = 1;
// QPs 0 and 1 have a meaning of their own.
constexpr uint32_t kFirstQp = 2;
constexpr uint32_t kLastQp = 0xff'ffff;
// Keys lie far apart, so that a slightly wrong key names no region.
constexpr uint32_t kKeyStep = 0x101;

}  // namespace

Driver::Driver(Simulation& simulation, std::string name, ntb::Uncore& uncore, const Config& config)
    : simulation_(simulation),
      name_(std::move(name)),
      config_(config),
      hardware_(uncore, config.memory,
                [this] { interrupt_.NoLaterThan(simulation_.now() + config_.costs.interrupt); }),
      handshake_(simulation, name_, hardware_, config.costs.heartbeat, *this),
      mailbox_(simulation, hardware_, config_.costs,
               [this](const Message& message) {
                 std::visit([this](const auto& contents) { Take(contents); }, message);
               }),
      interrupt_(simulation, [this] { OnInterrupt(); }),
      starting_(simulation, [this] { std::exchange(started_, {})(); }),
      passed_(simulation, [](const std::function<void()>& done) { done(); }) {}

Future<> Driver::Start() {
  Future<> started;
  started_ = started.Callback();
  starting_.After(Seconds(kStartSeconds));
  handshake_.Start();
  return started;
}

// The link.

void Driver::OnInterrupt() {
  hardware_.ClearDoorbells();
  handshake_.Poll();
  Collect();
}

void Driver::OnHeartbeat() {
  mailbox_.KeepAlive();
  Collect();
}

void Driver::Collect() {
  if (const ErrorOr<Done> rings = mailbox_.Collect(); !rings.ok())
    handshake_.FallBack(rings.error());
}

void Driver::OnUp(uint64_t peer_ring) {
  mailbox_.Open(peer_ring);
  for (const auto& [key, region] : regions_) Send({region});
  for (const auto& [number, qp] : qps_) qp->OnLinkUp();
  if (started_) starting_.After({});
  if (handlers_.link_change) handlers_.link_change(true);
}

void Driver::OnQuiesce(bool was_up) {
  if (!was_up) return;
  mailbox_.Close();
  peer_regions_.clear();
  peer_qps_.clear();
  while (!barriers_.empty()) passed_.Push(simulation_.now(), barriers_.Pop());
  for (const auto& [number, qp] : qps_) qp->OnLinkDown();
  if (handlers_.link_change) handlers_.link_change(false);
}

// Regions and QPs.

std::optional<uint32_t> Driver::Register(Region wanted, pci::Host& backing, pci::DmaAddress at) {
  const std::optional<uint64_t> physical = hardware_.memory().Map(wanted.length, backing, at);
  if (!physical) return std::nullopt;
  wanted.physical = *physical;
  do {
    wanted.key = last_key_ += kKeyStep;
  } while (!regions_.emplace(wanted.key, wanted).second);
  Send({wanted});
  return wanted.key;
}

Future<> Driver::Deregister(uint32_t key) {
  const uint64_t physical = regions_.extract(key).mapped().physical;
  Send({RegionGone{key}});
  Future<> unmapped;
  // The memory is unmapped even if nobody waits any more.
  Synchronise([this, physical, done = unmapped.Callback()] {
    hardware_.memory().Unmap(physical);
    done();
  });
  return unmapped;
}

Future<> Driver::Synchronise() {
  Future<> passed;
  Synchronise(passed.Callback());
  return passed;
}

void Driver::Synchronise(std::function<void()> done) {
  if (!link_up()) return passed_.Push(simulation_.now(), std::move(done));
  barriers_.Push(std::move(done));
  Send({Sync{}});
}

uint32_t Driver::AddQp(QueuePair& qp) {
  do {
    last_qp_ = last_qp_ < kFirstQp || last_qp_ == kLastQp ? kFirstQp : last_qp_ + 1;
  } while (!qps_.emplace(last_qp_, &qp).second);
  return last_qp_;
}

QueuePair* Driver::FindQp(uint32_t number) const {
  const auto found = qps_.find(number);
  return found == qps_.end() ? nullptr : found->second;
}

// Messages from the peer.

void Driver::Take(const QpState& qp) {
  if (qp.state == IBV_QPS_RESET || qp.state == IBV_QPS_ERR) {
    peer_qps_.erase(qp.number);
    return;
  }
  peer_qps_[qp.number].qp = qp;
  if (QueuePair* sender = FindQp(qp.remote_qp)) sender->Advance();
}

void Driver::Take(const ReceivePosted& receive) {
  MirroredQp& mirror = peer_qps_[receive.qp];
  mirror.receives.Push(receive.segments);
  if (QueuePair* sender = FindQp(mirror.qp.remote_qp)) sender->Advance();
}

void Driver::Take(const Request& request) {
  QueuePair* qp = FindQp(request.qp);
  if (qp != nullptr && qp->Serves(request.source_qp)) return qp->Respond(request);
  Send({Answer{request.source_qp, IBV_WC_RETRY_EXC_ERR}});
}

void Driver::Take(const Answer& answer) {
  if (QueuePair* qp = FindQp(answer.qp)) qp->OnAnswer(answer.status);
}

void Driver::Take(const Refusal& refusal) {
  QueuePair* qp = FindQp(refusal.qp);
  if (qp != nullptr && qp->Serves(refusal.source_qp)) qp->OnRefusal(refusal);
}

void Driver::Take(const Sync& /*sync*/) {
  simulation_.CatchUpWithHosts();
  Send({Synced{}});
}

void Driver::Take(const Synced& /*synced*/) { barriers_.Pop()(); }

void Driver::Take(const Mad& mad) const {
  if (handlers_.mad) handlers_.mad(mad);
}

}  // namespace weft::ntrdma
