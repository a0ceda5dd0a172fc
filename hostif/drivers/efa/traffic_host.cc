#include "hostif/drivers/efa/traffic_host.h"

#include <array>

#include "hostif/drivers/efa/queues.h"

namespace weft::traffic {
namespace {

constexpr uint32_t kQkey = 0x1111'1111;
// Each entry is taken as it lands, so few are ever in use. No CQ is armed.
constexpr uint32_t kCqDepth = 16;
constexpr uint32_t kEventEntries = 1;
// In the order of Operation. There are no atomics.
constexpr std::array kOperations{efa::Operation::kSend, efa::Operation::kWrite,
                                 efa::Operation::kRead};

class SrdEndpoint final : public Endpoint {
 public:
  // Once its QP exists, `users` has its user at the QP's number.
  SrdEndpoint(driver::EfaContext& context, const driver::EfaCompletionQueue& cq,
              const QueueSizes& sizes, const QpSettings& settings, User& user,
              std::vector<User*>& users)
      : context_(context),
        cq_(cq),
        settings_(settings),
        user_(user),
        users_(users),
        qp_(context, efa::QpType::kSrd, sizes.sends, sizes.receives) {}

  SetupTask Create() override { return AsSetup(qp_.Create(cq_, kQkey, settings_.rnr_retry)); }

  EndpointAddress Address(const driver::Buffer& /*target*/) const override {
    return {.gid = context_.driver.nic().config().gid(),
            .qp = format_as(qp_.number()),
            .rkey = context_.key};
  }

  SetupTask Connect(const EndpointAddress& peer, const net::MacAddress& /*next_hop*/,
                    uint32_t /*path_mtu*/) override {
    const uint32_t number = format_as(qp_.number());
    if (number >= users_.size()) users_.resize(number + 1);
    users_[number] = &user_;
    peer_ = peer;
    const efa::CreateAh command{context_.pd, peer.gid};
    ah_ = co_await Try(AsSetup(context_.driver.Submit(command)));
    co_return Done{};
  }

  void Post(const Request& request) override {
    const driver::Segment local = SegmentOf(request.local, context_.key);
    qp_.Post(driver::Encode({.id = static_cast<uint16_t>(request.id),
                             .operation = kOperations.at(static_cast<size_t>(request.operation)),
                             .ah = ah_,
                             .qp = net::QpNumber{peer_.qp},
                             .qkey = kQkey,
                             .segments = {&local, local.length == 0 ? 0U : 1U},
                             .inline_data = request.inline_data,
                             .immediate = request.immediate,
                             .remote_address = format_as(request.remote),
                             .rkey = peer_.rkey}));
  }

  void PostReceive(const driver::Buffer& room) override {
    qp_.PostReceive(std::array{SegmentOf(room, context_.key)});
  }

  uint64_t packets(Operation operation) const override {
    const efa::QpStatus status =
        context_.driver.nic().Inspect(qp_.number()).value_or(efa::QpStatus{});
    return operation == Operation::kRead ? status.packets_answered : status.packets_sent;
  }

 private:
  driver::EfaContext& context_;
  const driver::EfaCompletionQueue& cq_;
  const QpSettings& settings_;
  User& user_;
  std::vector<User*>& users_;
  driver::EfaQueuePair qp_;
  EndpointAddress peer_;
  efa::AhNumber ah_{};
};

class EfaHost final : public Host {
 public:
  EfaHost(Simulation& simulation, efa::Nic& nic, const HostCosts& costs)
      : Host(costs), driver_(simulation, nic), context_{driver_}, cq_(context_, kCqDepth) {
    nic.OnFailure([this] { Fail(); });
    cq_.OnEntry([this] { Drain(); });
  }

  SetupTask Start() override {
    co_await Try(AsSetup(driver_.Start(kEventEntries)));
    co_await Try(AsSetup(context_.Open()));
    co_return co_await AsSetup(cq_.Create());
  }

  std::unique_ptr<Endpoint> NewEndpoint(const QueueSizes& sizes, const QpSettings& settings,
                                        uint64_t /*seed*/, Endpoint::User& user) override {
    AddUser(user);
    return std::make_unique<SrdEndpoint>(context_, cq_, sizes, settings, user, users_);
  }

  net::IpAddress AddressFor(const QpSettings& /*settings*/) const override {
    return config().address;
  }
  uint32_t PathMtuFor(const Flow& flow) const override {
    return flow.operation == Operation::kSend ? config().max_send_bytes()
                                              : config().rdma_packet_bytes();
  }
  const std::string& device_name() const override { return driver_.nic().name(); }
  net::MacAddress mac() const override { return driver_.nic().port().mac(); }
  driver::Memory& memory() override { return driver_.memory(); }

 private:
  const efa::NicConfig& config() const { return driver_.nic().config(); }

  void Drain() {
    while (const std::optional<driver::EfaCompletion> completion = cq_.Poll()) {
      users_.at(format_as(completion->qp))
          ->OnCompletion({.status = completion->status(),
                          .vendor_error = static_cast<uint8_t>(completion->vendor_error),
                          .of_send_queue = completion->of_send_queue,
                          .id = completion->id,
                          .size = completion->length,
                          .immediate = completion->immediate});
    }
  }

  driver::EfaDriver driver_;
  driver::EfaContext context_;
  driver::EfaCompletionQueue cq_;
  std::vector<Endpoint::User*> users_;  // By QP number.
};

}  // namespace

std::unique_ptr<Host> MakeHost(Simulation& simulation, efa::Nic& nic, const HostCosts& costs) {
  return std::make_unique<EfaHost>(simulation, nic, costs);
}

}  // namespace weft::traffic
