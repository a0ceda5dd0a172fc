#include "hostif/drivers/mlx5/traffic_host.h"

#include <algorithm>
#include <array>
#include <bit>
#include <stdexcept>

#include "hostif/drivers/mlx5/queue_pair.h"

namespace weft::traffic {
namespace {

// No CQ is ever armed, so only errors come as events.
constexpr uint32_t kLogEventEntries = 7;
constexpr uint64_t kMaxCqEntries = uint64_t{1} << mlx5::Capabilities::kLogMaxCqEntries;
// In the order of Operation.
constexpr std::array kOpcodes{mlx5::WqeOpcode::kSend, mlx5::WqeOpcode::kWrite,
                              mlx5::WqeOpcode::kRead, mlx5::WqeOpcode::kFetchAdd};

void RequireRoom(bool posted) {
  if (!posted) throw std::logic_error("a flow posted more than its queue holds");
}

net::IpAddress GidOf(const driver::Mlx5Driver& driver, const QpSettings& settings) {
  return settings.gid_index >= driver::kIpv4V1Gid
             ? driver.address()
             : net::IpAddress::LinkLocal(driver.nic().config().mac);
}

class RcEndpoint final : public Endpoint {
 public:
  RcEndpoint(driver::Mlx5Driver& driver, driver::CompletionQueue& cq,
             const driver::QpConfig& queues, const QpSettings& settings, uint64_t seed, User& user,
             std::function<void()> on_close)
      : driver_(driver),
        settings_(settings),
        user_(user),
        on_close_(std::move(on_close)),
        first_psn_(settings.first_psn.value_or(static_cast<uint32_t>(seed))),
        qp_(driver, cq, cq, queues) {}

  SetupTask Create() override { return AsSetup(qp_.Create()); }

  EndpointAddress Address(const driver::Buffer& /*target*/) const override {
    return {GidOf(driver_, settings_), format_as(qp_.number()), first_psn_.value(), driver_.key()};
  }

  SetupTask Connect(const EndpointAddress& peer, const net::MacAddress& next_hop,
                    uint32_t path_mtu) override {
    rkey_ = peer.rkey;
    return AsSetup(
        qp_.Connect({.rights = {.remote_read = true, .remote_write = true, .remote_atomic = true},
                     .mtu = path_mtu,
                     .path = {.mac = next_hop,
                              .gid = peer.gid,
                              .source_gid_index = settings_.gid_index,
                              .traffic_class = settings_.traffic_class,
                              .hop_limit = settings_.hop_limit},
                     .remote_qp = net::QpNumber{peer.qp},
                     .receive_psn = net::Psn(peer.first_psn),
                     .responder_reads = settings_.outstanding_reads,
                     .min_rnr_timer = settings_.min_rnr_timer,
                     .send_psn = first_psn_,
                     .ack_timeout = settings_.timeout,
                     .retry_count = settings_.retry_count,
                     .rnr_retry = settings_.rnr_retry,
                     .requester_reads = settings_.outstanding_reads}));
  }

  void Close() override {
    driver_.background().Start(qp_.Destroy());
    qp_.FreeQueues();
    on_close_();
  }

  void Post(const Request& request) override {
    const driver::Segment local = SegmentOf(request.local, driver_.key());
    RequireRoom(qp_.PostSend({.id = request.id,
                              .opcode = kOpcodes[static_cast<size_t>(request.operation)],
                              .segments = {&local, local.length == 0 ? 0U : 1U},
                              .inline_data = request.inline_data,
                              .remote_address = format_as(request.remote),
                              .rkey = request.rkey.value_or(rkey_),
                              .swap_or_add = 1,
                              .signalled = request.signalled}));
    if (request.rings) qp_.Ring();
  }

  void PostReceive(const driver::Buffer& room) override {
    const driver::Segment segment = SegmentOf(room, driver_.key());
    RequireRoom(qp_.PostReceive({&segment, segment.length == 0 ? 0U : 1U}));
  }

  // A card keeps polling a QP in the error state, so one that is found in it is reset.
  void Abandon() override {
    if (resetting_ || status().state != mlx5::QpState::kError) return;
    resetting_ = true;
    driver_.background().Start(qp_.Modify(mlx5::Transition::kToReset, {}));
  }

  uint64_t packets(Operation operation) const override {
    return operation == Operation::kRead ? status().packets_of_read_responses
                                         : status().packets_sent;
  }

  std::optional<FlowSample> Sample() const override {
    const congestion::Allowance allowed = driver_.nic().AllowanceOf(qp_.number());
    return FlowSample{status().bytes_answered, allowed.marks, allowed.rate, allowed.window};
  }

  void OnCompletion(const driver::Completion& completion) {
    user_.OnCompletion({.status = completion.status,
                        .vendor_error = completion.vendor_error,
                        .of_send_queue = completion.of_send_queue(),
                        .id = static_cast<uint32_t>(qp_.Retire(completion)),
                        .size = completion.byte_count});
  }

 private:
  mlx5::QpStatus status() const {
    return driver_.nic().Inspect(qp_.number()).value_or(mlx5::QpStatus{});
  }

  driver::Mlx5Driver& driver_;
  const QpSettings& settings_;
  User& user_;
  std::function<void()> on_close_;
  uint32_t rkey_ = 0;
  net::Psn first_psn_;
  bool resetting_ = false;
  driver::QueuePair qp_;
};

class Mlx5Host final : public Host {
 public:
  Mlx5Host(Simulation& simulation, mlx5::Nic& nic, const net::IpAddress& address,
           const HostCosts& costs)
      : Host(costs), driver_(simulation, nic, address, /*beyond=*/nullptr, kLogEventEntries) {
    driver_.handlers().failure = [this] { Fail(); };
    driver_.handlers().cq_error = [this](mlx5::CqNumber, uint8_t) { Fail(); };
  }

  SetupTask Start() override {
    if (expected_completions() == 0) co_return co_await AsSetup(driver_.Start());
    cq_.emplace(driver_, static_cast<uint32_t>(std::min(expected_completions() + 1, kMaxCqEntries)))
        .OnEntry([this] { Drain(); });
    co_await Try(AsSetup(driver_.Start()));
    co_return co_await AsSetup(cq().Create());
  }

  std::unique_ptr<Endpoint> NewEndpoint(const QueueSizes& sizes, const QpSettings& settings,
                                        uint64_t seed, Endpoint::User& user) override {
    const driver::QpConfig queues{.send_depth = sizes.sends,
                                  .receive_depth = sizes.receives,
                                  .max_inline = sizes.inline_bytes,
                                  .user_index = AddUser(user)};
    const uint32_t index = queues.user_index;
    auto endpoint = std::make_unique<RcEndpoint>(driver_, cq(), queues, settings, seed, user,
                                                 [this, index] { RemoveUser(index); });
    if (index == endpoints_.size()) endpoints_.emplace_back();
    endpoints_[index] = endpoint.get();
    return endpoint;
  }

  Task<ErrorOr<Region>> Register(const Regions& regions) override {
    if (behind_regions_.size == 0)
      behind_regions_ = memory().AllocateUnwatched(FlowLimits::kRegionSize.count());
    const uint64_t page = regions.page_size.count();
    const uint64_t pages = (regions.size.count() + page - 1) / page;
    const uint64_t start = (regions_end_ + page - 1) / page * page;
    regions_end_ = start + pages * page;
    const uint32_t key = co_await Try(AsSetup(driver_.Submit(
        mlx5::CreateMkey{.attributes = {.pd = driver_.pd(),
                                        .rights = {.local_write = true,
                                                   .remote_read = true,
                                                   .remote_write = true,
                                                   .remote_atomic = true},
                                        .start = start,
                                        .length = regions.size.count()},
                         .contiguous = behind_regions_.address,
                         .log_page_size = static_cast<uint32_t>(std::countr_zero(page)),
                         .translation_entries = pages})));
    co_return Region{key, pci::DmaAddress{start}};
  }

  void SetInstantCommands(bool instant) override { driver_.nic().SetInstantCommands(instant); }

  net::IpAddress AddressFor(const QpSettings& settings) const override {
    return GidOf(driver_, settings);
  }
  uint32_t PathMtuFor(const Flow& flow) const override {
    return flow.qp.path_mtu.value_or(mlx5::PathMtuFor(driver_.nic().config().mtu));
  }
  const std::string& device_name() const override { return driver_.nic().name(); }
  net::MacAddress mac() const override { return driver_.nic().port().mac(); }
  driver::Memory& memory() override { return driver_.memory(); }

 private:
  driver::CompletionQueue& cq() { return cq_.value(); }

  void Drain() {
    while (const std::optional<driver::Completion> completion = cq().Poll()) {
      endpoints_.at(completion->user_index)->OnCompletion(*completion);
    }
  }

  driver::Mlx5Driver driver_;
  std::optional<driver::CompletionQueue> cq_;
  std::vector<RcEndpoint*> endpoints_;  // By user index.
  // Regions have addresses of their own, beyond all others, and share one stretch of the bus.
  uint64_t regions_end_ = driver::Memory::kEnd;
  driver::Buffer behind_regions_;
};

}  // namespace

std::unique_ptr<Host> MakeHost(Simulation& simulation, mlx5::Nic& nic,
                               const net::IpAddress& address, const HostCosts& costs) {
  return std::make_unique<Mlx5Host>(simulation, nic, address, costs);
}

}  // namespace weft::traffic
