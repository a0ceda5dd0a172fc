// What careless programs ask about a host's interfaces and devices.
#pragma once

#include "tests/fuzz/kernels.h"

namespace weft::fuzz {

// A socket's whole life. Meanwhile `kernels` may be disturbed, for its notifications.
void AskByNetlink(HostKernel& host, Kernels& kernels, Input& input);
void AskAboutInterface(const HostKernel& host, Program& program, Input& input);

}  // namespace weft::fuzz
