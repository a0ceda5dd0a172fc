// The non-transparent bridge of a Broadwell Xeon (8086:6f0d).
#pragma once

#include <cstdint>
#include <string>

#include "model/devices/ntb/bridge.h"

namespace weft::ntb {

class BroadwellBridge final : public Bridge {
 public:
  BroadwellBridge(Simulation& simulation, std::string name, const BridgeConfig& config);

 private:
  Window WindowOf(uint32_t bar) const override;
  uint64_t SecondaryRegisterBase() const override {
    return *sbar0base_ & PCI_BASE_ADDRESS_MEM_MASK;
  }
  bool IsDoorbell(uint64_t offset) const override { return offset == Mmio::kPdoorbell; }
  void SignalLinkChange() override;

  // What writes to registers set off.
  void UpdateInterrupts();
  void MirrorScratchpad(uint32_t index);
  void MirrorDoorbell();

  // clang-format off
  // BAR0. Each line has the name, the offset, what a write by the host does, and what one by the
  // peer does.
  // Outgoing: link address = offset in the window + XLAT. LMT is a bus address; zero is no limit.
  Register<uint64_t> pbar23lmt_   {mmio(), {"PBAR23LMT",  Mmio::kPbar23Lmt,  kReadWrite}};
  Register<uint64_t> pbar45lmt_   {mmio(), {"PBAR45LMT",  Mmio::kPbar45Lmt,  kReadWrite}};
  Register<uint64_t> pbar23xlat_  {mmio(), {"PBAR23XLAT", Mmio::kPbar23Xlat, kReadWrite}};
  Register<uint64_t> pbar45xlat_  {mmio(), {"PBAR45XLAT", Mmio::kPbar45Xlat, kReadWrite}};
  // Incoming: bus address = link address - BASE + XLAT. LMT is a link address; zero is no limit.
  Register<uint64_t> sbar23lmt_   {mmio(), {"SBAR23LMT",  Mmio::kSbar23Lmt,  kReadWrite}};
  Register<uint64_t> sbar45lmt_   {mmio(), {"SBAR45LMT",  Mmio::kSbar45Lmt,  kReadWrite}};
  Register<uint64_t> sbar23xlat_  {mmio(), {"SBAR23XLAT", Mmio::kSbar23Xlat, kReadWrite}};
  Register<uint64_t> sbar45xlat_  {mmio(), {"SBAR45XLAT", Mmio::kSbar45Xlat, kReadWrite}};
  // The secondary side's BARs. SBAR01 leads to these registers.
  Register<uint64_t> sbar0base_   {mmio(), SecondaryBar("SBAR0BASE",  Mmio::kSbar0Base,  kWide)};
  Register<uint64_t> sbar23base_  {mmio(), SecondaryBar("SBAR23BASE", Mmio::kSbar23Base, kWide)};
  Register<uint64_t> sbar45base_  {mmio(), SecondaryBar("SBAR45BASE", Mmio::kSbar45Base,
                                                       !config().split_bar)};
  Register<uint16_t> sbdf_        {mmio(), {"SBDF",       Mmio::kSbdf,       kReadWrite}};
  Register<uint16_t> pdoorbell_   {mmio(), {"PDOORBELL",  Mmio::kPdoorbell,  kOneClears, kOneSets},
                                   [this] { UpdateInterrupts(); }};
  Register<uint16_t> pdbmsk_      {mmio(), {"PDBMSK",     Mmio::kPdbMsk,     kReadWrite, kReadOnly,
                                           0xffff},
                                   [this] { UpdateInterrupts(); }};
  // Back to back there is no processor on the secondary side, so these interrupt nobody.
  Register<uint16_t> sdoorbell_   {mmio(), {"SDOORBELL",  Mmio::kSdoorbell,  kOneSets, kOneClears}};
  Register<uint16_t> sdbmsk_      {mmio(), {"SDBMSK",     Mmio::kSdbMsk,     kReadWrite, kReadWrite,
                                           0xffff}};
  // A write to one of these goes on to the peer's own register, at the link address in B2BXLAT.
  RegisterArray<uint32_t, kScratchpads>
                     b2bspad_     {mmio(), {"B2BSPAD",    Mmio::kB2bSpad,    kReadWrite},
                                   [this](uint32_t index) { MirrorScratchpad(index); }};
  Register<uint16_t> b2bdoorbell_ {mmio(), {"B2BDOORBELL", Mmio::kB2bDoorbell, kOneSets},
                                   [this] { MirrorDoorbell(); }};
  Register<uint64_t> b2bxlat_     {mmio(), {"B2BXLAT",    Mmio::kB2bXlat,    kReadWrite}};
  Register<uint16_t> slink_status_{mmio(), {"SLINK_STATUS", Mmio::kSlinkStatus, kReadOnly}};

  // Config space. The BIOS has set the sizes.
  Register<uint8_t>  pbar23sz_    {csr(), BarSize("PBAR23SZ", Config::kPbar23Sz, kReadOnly,  2)};
  Register<uint8_t>  pbar45sz_    {csr(), BarSize("PBAR45SZ", Config::kPbar45Sz, kReadOnly,  4)};
  Register<uint8_t>  pbar5sz_     {csr(), BarSize("PBAR5SZ",  Config::kPbar5Sz,  kReadOnly,  5)};
  Register<uint8_t>  sbar23sz_    {csr(), BarSize("SBAR23SZ", Config::kSbar23Sz, kReadWrite, 2)};
  Register<uint8_t>  sbar45sz_    {csr(), BarSize("SBAR45SZ", Config::kSbar45Sz, kReadWrite, 4)};
  Register<uint8_t>  sbar5sz_     {csr(), BarSize("SBAR5SZ",  Config::kSbar5Sz,  kReadWrite, 5)};
  // clang-format on
};

}  // namespace weft::ntb
