// QEMU's command line for a guest, and the choice between KVM and emulation.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hostif/guest/guest.h"

namespace weft::guest {

struct QemuPlan {
  bool kvm = false;
  std::string initramfs;
  std::string kernel_log;
  std::string writable_directory;  // May be empty.
  std::vector<std::string> device_sockets;
  // For each socket: its number, if the function shares a slot with those before it.
  std::vector<std::optional<uint8_t>> function_numbers;
  // Of any device.
  uint64_t largest_bar = 0;
  bool has_windows = false;
  int agent_socket = -1;        // QEMU must inherit it.
  int sideband_socket = -1;     // Likewise, if there is one.
  int monitor_socket = -1;      // Likewise. With one, the guest starts stopped.
  std::string debugger_socket;  // May be empty.
};

std::vector<std::string> QemuCommand(const Image& image, const GuestConfig& config,
                                     const QemuPlan& plan);

// Only a boot proves that KVM works. $WEFT_ACCELERATOR, "kvm" or "tcg", says which to try first.
bool KvmIsWorthTrying(const Image& image);
// Until this machine restarts.
void RememberThatKvmFailed(const Image& image);

}  // namespace weft::guest
