// The kernel's answers to programs that ask about a host's devices and its network. None of them
// lets a program change anything.
#pragma once

#include "hostif/process/netlink/netlink.h"
#include "hostif/process/syscalls/network.h"
#include "hostif/process/syscalls/syscall.h"
#include "hostif/process/uverbs/device.h"

namespace weft::process::netlink {

NetlinkAnswer AnswerRdmaNetlink(const uverbs::Devices& devices, const NetlinkRequest& request);
NetlinkAnswer AnswerRouteNetlink(const Kernel& kernel, const uverbs::Devices& devices,
                                 const NetlinkRequest& request);
std::vector<Subscription> WatchRouteNetlink(const Kernel& kernel, const uverbs::Devices& devices,
                                            const Notify& notify);
NetlinkAnswer AnswerGenericNetlink(const NetlinkRequest& request);

// For Call::kInterfaceIoctl. Returns its result, or a negated errno.
int64_t InterfaceIoctl(const Network& network, const uverbs::Devices& devices,
                       const Syscall& syscall);

// SIOCETHTOOL, whose own argument lies at `address`.
int64_t Ethtool(const Interface& interface, const uverbs::Devices& devices, const Syscall& syscall,
                uint64_t address);

inline int64_t Outcome(bool copied) { return copied ? 0 : -EFAULT; }

template <size_t kSize>
void CopyText(std::string_view text, char (&to)[kSize]) {
  to[text.copy(to, kSize - 1)] = '\0';
}

}  // namespace weft::process::netlink
