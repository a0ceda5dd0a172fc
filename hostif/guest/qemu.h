// QEMU's command line for a guest, and the choice between KVM and emulation.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hostif/guest/guest.h"
#include "hostif/guest/slots.h"
#include "model/pci/link.h"

namespace weft::guest {

struct QemuPlan {
  struct Function {
    const pci::Description* description;
    const pci::LinkConfig* link;
    Place place;
    std::string socket = {};
  };

  bool kvm = false;
  std::string initramfs;
  std::string kernel_log;
  std::string writable_directory;  // May be empty.
  std::vector<Function> functions;
  // QEMU must inherit these.
  int agent_socket = -1;
  int sideband_socket = -1;  // If there is one.
  int qmp_socket = -1;
  int qtest_socket = -1;
  std::string debugger_socket;  // May be empty.
};

std::vector<std::string> QemuCommand(const Image& image, const GuestConfig& config,
                                     const QemuPlan& plan);

// Only a boot proves that KVM works. $WEFT_ACCELERATOR, "kvm" or "tcg", says which to try first.
bool KvmIsWorthTrying(const Image& image);
// What rules it out, and how to mend that.
std::optional<std::string> WhyNoKvm(const std::string& image_directory);
// Until this machine restarts.
void RememberThatKvmFailed(const Image& image);

}  // namespace weft::guest
