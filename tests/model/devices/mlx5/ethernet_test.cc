// The card as a network device: steering, check sums and segmentation.
#include <algorithm>

#include "model/net/checksum.h"
#include "model/net/wire.h"
#include "tests/model/devices/mlx5/netdev.h"

namespace weft::mlx5 {
namespace {

class EthernetTest : public testing::Test {
 protected:
  Rig rig;
  Netdev sender{rig.a};
  Netdev receiver{rig.b};
  const net::MacAddress address = rig.b.nic.config().mac;
};

TEST_F(EthernetTest, FrameArrivesWithItsCheckSumsFilledInAndVouchedFor) {
  receiver.PostReceives(1);
  sender.Send(TcpFrame(address, 101));
  const Netdev::Packet packet = receiver.Received().at(0);
  const ByteView ip = At(packet.bytes, kIpAt);
  EXPECT_EQ(packet.bytes.size(), kTcpDataAt + 101);
  EXPECT_EQ(net::OnesComplementSum(ip.first(net::kIpv4HeaderBytes)), 0xffff);
  EXPECT_EQ(net::OnesComplementSum(At(packet.bytes, kTcpAt), net::kProtocolTcp + 20 + 101), 0xffff);
  EXPECT_EQ(Get(packet.completion, Cqe::kChecksum), net::OnesComplementSum(ip));
  EXPECT_TRUE(Get<bool>(packet.completion, Cqe::kL3Ok));
  EXPECT_TRUE(Get<bool>(packet.completion, Cqe::kL4Ok));
}

TEST_F(EthernetTest, CompletionNamesTheHeaders) {
  const auto types = [this](uint32_t bytes, Field field, uint32_t value) {
    std::vector<uint8_t> frame = TcpFrame(address, bytes);
    Set(frame, field, value);
    receiver.PostReceives(1);
    sender.Send(frame);
    const Netdev::Packet packet = receiver.Received().back();
    return std::pair(Get(packet.completion, Cqe::kL3Type), Get(packet.completion, Cqe::kL4Type));
  };
  const Field ack = kTcpAt / Field{107, 1};
  EXPECT_EQ(types(10, ack, 0), std::pair(2U, 1U));
  EXPECT_EQ(types(10, kIpAt / net::Ipv4Layout::kProtocol, net::kProtocolUdp), std::pair(2U, 2U));
  EXPECT_EQ(types(0, ack, 1), std::pair(2U, 3U));
  EXPECT_EQ(types(10, ack, 1), std::pair(2U, 4U));
  EXPECT_EQ(types(10, kIpAt / net::Ipv4Layout::kFragment, 1), std::pair(2U, 0U));
  EXPECT_EQ(types(10, net::EthernetLayout::kType, 0x88b5), std::pair(0U, 0U));
}

TEST_F(EthernetTest, TirAndTisReadBackAsTheyWereMade) {
  constexpr Section kContext = QueueCommand::kCtx;
  Mailboxes& firmware = receiver.firmware;
  const uint32_t domain = firmware.Make(Message(Opcode::kAllocTransportDomain));
  const uint32_t tis = firmware.Make(
      Message(Opcode::kCreateTis).With(kContext / TisContext::kTransportDomain, domain));
  EXPECT_EQ(firmware.Run(Message(Opcode::kQueryTis,
                                 tis))[QueryTisOut::kTisContext / TisContext::kTransportDomain],
            domain);

  Message made = *std::ranges::find_if(firmware.history, [](const Message& each) {
    return Opcode(each[CommandHeader::kOpcode]) == Opcode::kCreateTir;
  });
  made.With(kContext / TirContext::kTransportDomain, domain)
      .With(kContext / TirContext::kRxHashFn, 2)
      .With(kContext / TirContext::kRxHashToeplitzKey / Field{0, 32}, 0xfeedbeef);
  const uint32_t tir = firmware.Make(made);
  const Message answer = firmware.Run(Message(Opcode::kQueryTir, tir));
  EXPECT_TRUE(std::ranges::equal(At(answer.bytes, kContext), At(made.bytes, kContext)));
  EXPECT_NE(firmware.Run(Message(Opcode::kQueryTir, tir + 1)).status(), Status::kOk);
  EXPECT_EQ(rig.Findings(), "bad-command");
}

TEST_F(EthernetTest, LargeSendIsCutIntoSegmentsThatJoinAgain) {
  const std::vector<uint8_t> whole = TcpFrame(address, 2500);
  receiver.PostReceives(4);
  sender.Send(whole, /*mss=*/1000);

  const std::vector<Netdev::Packet> segments = receiver.Received();
  ASSERT_EQ(segments.size(), 3U);
  std::vector<uint8_t> data;
  for (const auto& [bytes, completion] : segments) {
    EXPECT_EQ(Get(bytes, kTcpAt / net::TcpLayout::kSequence), data.size());
    EXPECT_EQ(Get<bool>(bytes, kTcpAt / net::TcpLayout::kPush), data.size() == 2000);
    EXPECT_TRUE(Get<bool>(completion, Cqe::kL4Ok));
    data.insert(data.end(), bytes.begin() + kTcpDataAt, bytes.end());
  }
  EXPECT_TRUE(std::ranges::equal(data, Clip(ByteView(whole), kTcpDataAt)));
}

TEST_F(EthernetTest, FrameWithNoRuleOrNoBufferIsDroppedAndCounted) {
  sender.Send(TcpFrame(net::MacAddress::Broadcast(), 10));
  sender.Send(TcpFrame(address, 10));
  EXPECT_TRUE(receiver.Received().empty());
  EXPECT_EQ(rig.b.counter("rx_steer_missed_packets"), 1U);
  EXPECT_EQ(rig.b.counter("rx_out_of_buffer"), 1U);
}

TEST_F(EthernetTest, OwnMulticastThatNoRuleTakesReachesTheHostToo) {
  int heard = 0;
  rig.a.nic.ListenOnSideband([&heard](net::FramePtr) { ++heard; });
  sender.Send(TcpFrame(net::MacAddress::Broadcast(), 10));
  sender.Send(TcpFrame(address, 10));
  EXPECT_TRUE(sender.Received().empty());
  EXPECT_EQ(heard, 1);
}

TEST(EthernetLoopback, TheHostsOwnMulticastReachesAQueueWithARuleForIt) {
  Rig rig;
  Netdev listener(rig.a, net::MacAddress::Broadcast());
  listener.PostReceives(2);
  rig.a.nic.SendFromSideband(net::Parse(TcpFrame(net::MacAddress::Broadcast(), 10)));
  rig.a.nic.SendFromSideband(net::Parse(TcpFrame(rig.b.nic.config().mac, 10)));
  EXPECT_EQ(listener.Received().size(), 1U);
}

TEST_F(EthernetTest, RoceGoesPastTheFlowTables) {
  receiver.PostReceives(1);
  auto [client, server] = rig.Connect();
  client.Write({}, {});
  EXPECT_EQ(client.Outcomes(), "ok");
  EXPECT_TRUE(receiver.Received().empty());
}

}  // namespace
}  // namespace weft::mlx5
