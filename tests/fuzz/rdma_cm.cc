// The rdma_cm requests of process hosts, the messages between their connection managers, and the
// questions about interfaces that programs ask on the way.
#include "hostif/process/rdma_cm/event_channel.h"
#include "scenarios/diagnosis/diagnosis.h"
#include "tests/fuzz/kernels.h"
#include "tests/fuzz/questions.h"

namespace weft::fuzz {
namespace {

using process::protocol::Call;
using process::rdma_cm::EventType;

// An id without one gets no events.
constexpr uint64_t kUserId = 1;

// A careless librdmacm, with one channel.
class Channel {
 public:
  // Most of its ids are in `port_space`.
  Channel(HostKernel& host, Program& program, uint16_t port_space, Input& input)
      : host_(host),
        port_space_(port_space),
        program_(program),
        input_(input),
        file_(program.Keep(process::rdma_cm::EventChannel::Open(host.cm, [](pid_t) {}))),
        response_(program.Allocate(sizeof(rdma_ucm_query_route_resp) +
                                   sizeof(process::rdma_cm::Event))) {}

  void Listen() {
    const uint32_t id = Create();
    Run(RDMA_USER_CM_CMD_BIND_IP,
        rdma_ucm_bind_ip{.addr = input_.OneIn(2) ? Address(host_) : At(net::IpAddress::V4(0)),
                         .id = id});
    Run(RDMA_USER_CM_CMD_LISTEN, rdma_ucm_listen{id, input_.Below(3)});
  }

  void Resolve(const HostKernel& peer) {
    Run(RDMA_USER_CM_CMD_RESOLVE_IP,
        rdma_ucm_resolve_ip{.src_addr = input_.OneIn(4) ? Address(host_) : sockaddr_in6{},
                            .dst_addr = Address(peer),
                            .id = Create(),
                            .timeout_ms = 1000});
  }

  // Takes an event, and goes on as a good program would.
  void Follow() {
    program_.Drain(file_);
    if (!Run(RDMA_USER_CM_CMD_GET_EVENT, rdma_ucm_get_event{response_.address})) return;
    const auto event = process::FromBytes<process::rdma_cm::Event>(response_.bytes);
    ids_.push_back(event.id);
    switch (EventType{event.event}) {
      case EventType::kAddressResolved:
        return (void)Run(RDMA_USER_CM_CMD_RESOLVE_ROUTE, rdma_ucm_resolve_route{event.id, 1000});
      case EventType::kRouteResolved:
        return (void)Run(RDMA_USER_CM_CMD_CONNECT,
                         rdma_ucm_connect{.conn_param = Parameters(), .id = event.id});
      case EventType::kConnectRequest:
      case EventType::kConnectResponse:
        if (!input_.OneIn(4))
          Accept(event.id, EventType{event.event} == EventType::kConnectRequest);
        return;
      default:
        return;
    }
  }

  void Meddle(const Channel& other) {
    const uint32_t id = ids_.empty() ? 0 : input_.OneIn(2) ? ids_.back() : input_.Among(ids_);
    const uint64_t response = response_.address;
    switch (input_.Below(20)) {
      case 0:
        return (void)Run(RDMA_USER_CM_CMD_DISCONNECT, rdma_ucm_disconnect{id});
      case 1:
        return (void)Run(RDMA_USER_CM_CMD_DESTROY_ID, rdma_ucm_destroy_id{response, id, 0});
      case 2:
        return (void)Run(RDMA_USER_CM_CMD_QUERY_ROUTE, rdma_ucm_query{response, id, 0});
      case 3:
        return (void)Run(RDMA_USER_CM_CMD_INIT_QP_ATTR,
                         rdma_ucm_init_qp_attr{response, id, input_.Below(4)});
      case 4:
        return (void)Run(
            RDMA_USER_CM_CMD_REJECT,
            rdma_ucm_reject{.id = id, .private_data_len = static_cast<uint8_t>(input_.Number())});
      case 5:
        return (void)Run(RDMA_USER_CM_CMD_NOTIFY, rdma_ucm_notify{id, IBV_EVENT_COMM_EST});
      case 6:
        return (void)Run(RDMA_USER_CM_CMD_SET_OPTION,
                         rdma_ucm_set_option{response, input_.OneIn(2) ? Create() : id, 0,
                                             input_.Below(4), input_.OneOf({4U, 1U})});
      case 7:
        return (void)Run(RDMA_USER_CM_CMD_JOIN_IP_MCAST,
                         rdma_ucm_join_ip_mcast{response, input_.Below(4),
                                                At(net::IpAddress::V4(0xe000'0001)), id});
      case 8:
        return (void)Run(RDMA_USER_CM_CMD_LEAVE_MCAST,
                         rdma_ucm_destroy_id{response, input_.Below(4), 0});
      case 9:
        ids_.push_back(other.ids_.empty() ? id : input_.Among(other.ids_));
        return (void)Run(
            RDMA_USER_CM_CMD_MIGRATE_ID,
            rdma_ucm_migrate_id{response, ids_.back(), static_cast<uint32_t>(other.file_)});
      case 10:
        return Accept(id, input_.OneIn(2));
      case 11:
        return (void)Run(RDMA_USER_CM_CMD_CONNECT,
                         rdma_ucm_connect{.conn_param = Parameters(), .id = id});
      case 12:
        return (void)Run(RDMA_USER_CM_CMD_RESOLVE_IP,
                         rdma_ucm_resolve_ip{.dst_addr = Address(other.host_), .id = id});
      default:
        return MeddleWithNewerCommands(id);
    }
  }

  void MeddleWithNewerCommands(uint32_t id) {
    using process::rdma_cm::Endpoint;
    const uint64_t response = response_.address;
    Endpoint address = *Endpoint::From(process::BytesOf(Address(host_)));
    if (input_.OneIn(4)) address.family = AF_IB;
    address.pkey = process::uverbs::kDefaultPkey;
    const uint16_t size = Endpoint::SizeOf(address.family);
    switch (input_.Below(7)) {
      case 0:
        return (void)Run(RDMA_USER_CM_CMD_BIND, rdma_ucm_bind{id, size, 0, address.ToStorage()});
      case 1:
        return (void)Run(RDMA_USER_CM_CMD_RESOLVE_ADDR,
                         rdma_ucm_resolve_addr{
                             .id = Create(), .dst_size = size, .dst_addr = address.ToStorage()});
      case 2:
        return (void)Run(RDMA_USER_CM_CMD_QUERY, rdma_ucm_query{response, id, input_.Below(4)});
      case 3:
        return (void)Run(RDMA_USER_CM_CMD_JOIN_MCAST,
                         rdma_ucm_join_mcast{response, 1, id, size, 1, address.ToStorage()});
      case 4: {
        ib_path_rec_data path{.flags = process::rdma_cm::kTwoWayPrimaryPath};
        input_.MaybeDamage(1, BytesOf(path.path_rec));
        return (void)Run(RDMA_USER_CM_CMD_SET_OPTION,
                         rdma_ucm_set_option{program_.Copy(BytesOf(path)).address, id,
                                             RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, sizeof path});
      }
      case 5:
        return (void)Run(RDMA_USER_CM_CMD_NOTIFY, rdma_ucm_notify{id, IBV_EVENT_PATH_MIG});
      default:
        return (void)Run(input_.Below(RDMA_USER_CM_CMD_JOIN_MCAST + 2), std::array{id, id, id, id});
    }
  }

  HostKernel& host() const { return host_; }

 private:
  sockaddr_in6 At(const net::IpAddress& address) {
    return process::rdma_cm::Endpoint::At(address, input_.OneIn(8) ? input_.OneOf({7472, 0}) : 7471)
        .ToSocketAddress();
  }
  sockaddr_in6 Address(const HostKernel& host) {
    const process::Interface& interface =
        input_.OneIn(16) ? host.network.interfaces().front() : host.network.interfaces().back();
    sockaddr_in6 address = At(input_.OneIn(8) ? interface.v6().address : interface.address);
    if (address.sin6_family == AF_INET6) address.sin6_scope_id = interface.index;
    return address;
  }

  rdma_ucm_conn_param Parameters() {
    // One that is used twice makes a connection stale.
    return {.qp_num = input_.OneIn(8) ? 0 : static_cast<uint32_t>(file_ << 12 | ids_.size()),
            .private_data_len = static_cast<uint8_t>(input_.OneIn(4) ? input_.Below(256) : 0),
            .responder_resources = 1,
            .initiator_depth = 1,
            .valid = 1};
  }

  uint32_t Create() {
    Run(RDMA_USER_CM_CMD_CREATE_ID,
        rdma_ucm_create_id{
            .uid = kUserId,
            .response = response_.address,
            .ps = input_.OneIn(8) ? input_.OneOf<uint16_t>({RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB})
                                  : port_space_,
            .qp_type =
                input_.OneOf<uint8_t>({IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_XRC_SEND, 0})});
    return ids_.emplace_back(process::FromBytes<uint32_t>(response_.bytes));
  }

  void Accept(uint32_t id, bool with_parameters) {
    Run(RDMA_USER_CM_CMD_ACCEPT,
        rdma_ucm_accept{.uid = kUserId,
                        .conn_param = with_parameters ? Parameters() : rdma_ucm_conn_param{},
                        .id = id});
  }

  template <typename T>
  bool Run(uint32_t command, T request) {
    rdma_ucm_cmd_hdr header{command, sizeof request, static_cast<uint16_t>(response_.bytes.size())};
    input_.MaybeDamage(64, BytesOf(header));
    input_.MaybeDamage(16, BytesOf(request));
    const Block block = program_.Allocate(sizeof header + sizeof request);
    CopyBytes(BytesOf(header), block.bytes);
    CopyBytes(BytesOf(request), block.bytes.subspan(sizeof header));
    return program_.Call(host_.files, file_, Call::kWrite, block.address, block.bytes.size()) > 0;
  }

  HostKernel& host_;
  uint16_t port_space_;
  Program& program_;
  Input& input_;
  int file_;
  Block response_;
  std::vector<uint32_t> ids_;
};

}  // namespace

extern "C" int FuzzRdmaCm(const uint8_t* data, size_t size) {
  Input input(data, size);
  Simulation simulation;
  scenarios::Diagnosis diagnosis{simulation};
  Program program(simulation, input);
  const Make make = input.OneIn(8) ? Make::kNtb : Make::kRoce;
  Kernels kernels(simulation, make, make == Make::kNtb || input.OneIn(2) ? 2 : 1, input);
  const uint16_t port_space =
      input.OneOf<uint16_t>({RDMA_PS_TCP, RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB});
  std::array channels{Channel(kernels.hosts().front(), program, port_space, input),
                      Channel(kernels.hosts().back(), program, port_space, input),
                      Channel(kernels.hosts().front(), program, port_space, input)};
  // Five rounds make a connection.
  const auto follow = [&](uint32_t rounds) {
    for (; rounds > 0; --rounds) {
      RunInstants(simulation, 100, Milliseconds(1));
      for (Channel& channel : channels) channel.Follow();
    }
  };
  if (const uint32_t rounds = input.Below(8); rounds != 0) {
    channels[0].Listen();
    channels[1].Resolve(channels[0].host());
    follow(std::min(rounds, 5U));
  }
  for (; input.NextStep(); kernels.Turn()) {
    Channel& one = input.Among(channels);
    const Channel& other = input.Among(channels);
    const uint32_t choice = input.Below(64);
    if (choice < 16) {
      follow(1 + input.Below(5));
    } else if (choice < 40) {
      one.Meddle(other);
    } else if (choice < 45) {
      one.Resolve(other.host());
    } else if (choice < 48) {
      one.Listen();
    } else if (choice < 56) {
      AskByNetlink(one.host(), kernels, input);
    } else if (choice < 60) {
      AskAboutInterface(one.host(), program, input);
    } else if (choice < 62) {
      kernels.Disturb();
    } else {
      program.Close(input.Below(channels.size()));
    }
  }
  kernels.Bury(program);
  for (const HostKernel& host : kernels.hosts()) {
    Require(host.cm.ids().empty(), "a program leaves no id");
  }
  return 0;
}

}  // namespace weft::fuzz
