// The extended capability in which a function logs errors of its link: advanced error reporting.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "model/core/field.h"
#include "model/pci/description.h"
#include "model/pci/host.h"

namespace weft::pci {

// An error, as its bit in the correctable or the uncorrectable status.
struct Error {
  bool correctable;
  uint32_t bit;

  // One that has this severity unless software changes it: a bad TLP, a completion timeout or a
  // malformed TLP.
  static Error Of(Severity severity);
};

class AdvancedErrors {
 public:
  explicit AdvancedErrors(const Description& description) : at_(description.advanced_errors) {}

  // Each takes an access to config space, and leaves alone what lies outside the capability.
  void Read(uint64_t offset, ByteSpan bytes) const;
  void Write(uint64_t offset, ByteView bytes);

  Severity SeverityOf(Error error) const;
  // Sets its status bit. False if software has masked it, so that no message is due.
  bool Log(Error error);
  void ClearStatus();
  // The status is sticky: only a loss of power clears it.
  void Reset();

 private:
  static constexpr uint32_t kWords = 11;
  using Words = std::array<uint32_t, kWords>;

  static Words AtPowerOn();
  uint32_t& Word(uint32_t offset) { return words_[offset / 4]; }
  uint32_t Word(uint32_t offset) const { return words_[offset / 4]; }

  uint32_t at_;
  Words words_ = AtPowerOn();
};

}  // namespace weft::pci
