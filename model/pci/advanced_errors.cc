#include "model/pci/advanced_errors.h"

#include <linux/pci_regs.h>

#include <bit>

namespace weft::pci {
namespace {

constexpr uint32_t kVersion = 1;
constexpr uint32_t kFatalByDefault = PCI_ERR_UNC_DLP | PCI_ERR_UNC_SURPDN | PCI_ERR_UNC_FCP |
                                     PCI_ERR_UNC_RX_OVER | PCI_ERR_UNC_MALF_TLP;

constexpr uint32_t Header(uint32_t id, uint32_t next) { return id | kVersion << 16 | next << 20; }

}  // namespace

Error Error::Of(Severity severity) {
  if (severity == Severity::kCorrectable) return {true, PCI_ERR_COR_BAD_TLP};
  return {false, severity == Severity::kFatal ? uint32_t{PCI_ERR_UNC_MALF_TLP}
                                              : uint32_t{PCI_ERR_UNC_COMP_TIME}};
}

AdvancedErrors::Words AdvancedErrors::AtPowerOn() {
  Words words{Header(PCI_EXT_CAP_ID_ERR, 0)};
  words[PCI_ERR_UNCOR_SEVER / 4] = kFatalByDefault;
  words[PCI_ERR_COR_MASK / 4] = PCI_ERR_COR_ADV_NFAT;
  return words;
}

void AdvancedErrors::Read(uint64_t offset, ByteSpan bytes) const {
  // The list starts at a fixed place. A null capability there leads to one that lies elsewhere.
  const uint32_t first = Header(0, at_);
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (const uint64_t within = offset + i - at_; within < sizeof words_) {
      bytes[i] = static_cast<uint8_t>(Word(within) >> within % 4 * 8);
    } else if (const uint64_t byte = offset + i - PCI_CFG_SPACE_SIZE; byte < sizeof first) {
      bytes[i] = static_cast<uint8_t>(first >> byte * 8);
    }
  }
}

void AdvancedErrors::Write(uint64_t offset, ByteView bytes) {
  for (size_t i = 0; i < bytes.size(); ++i) {
    const uint64_t within = offset + i - at_;
    const uint32_t value = uint32_t{bytes[i]} << within % 4 * 8;
    switch (within / 4 * 4) {
      case PCI_ERR_UNCOR_STATUS:
      case PCI_ERR_COR_STATUS:
        Word(within) &= ~value;
        break;
      case PCI_ERR_UNCOR_MASK:
      case PCI_ERR_UNCOR_SEVER:
      case PCI_ERR_COR_MASK:
        Word(within) = (Word(within) & ~(0xffU << within % 4 * 8)) | value;
        break;
      default:
        break;
    }
  }
}

Severity AdvancedErrors::SeverityOf(Error error) const {
  if (error.correctable) return Severity::kCorrectable;
  return (Word(PCI_ERR_UNCOR_SEVER) & error.bit) != 0 ? Severity::kFatal : Severity::kNonFatal;
}

bool AdvancedErrors::Log(Error error) {
  const uint32_t mask = Word(error.correctable ? PCI_ERR_COR_MASK : PCI_ERR_UNCOR_MASK);
  uint32_t& status = Word(error.correctable ? PCI_ERR_COR_STATUS : PCI_ERR_UNCOR_STATUS);
  const bool masked = (mask & error.bit) != 0;
  // The first error pointer stays until software has cleared the bit that it names.
  uint32_t& first = Word(PCI_ERR_CAP);
  if (!error.correctable && !masked && (status >> first & 1) == 0)
    first = std::countr_zero(error.bit);
  status |= error.bit;
  return !masked;
}

void AdvancedErrors::ClearStatus() { Word(PCI_ERR_UNCOR_STATUS) = Word(PCI_ERR_COR_STATUS) = 0; }

void AdvancedErrors::Reset() {
  Words fresh = AtPowerOn();
  for (const uint32_t sticky : {PCI_ERR_UNCOR_STATUS, PCI_ERR_COR_STATUS, PCI_ERR_CAP})
    fresh[sticky / 4] = Word(sticky);
  words_ = fresh;
}

}  // namespace weft::pci
