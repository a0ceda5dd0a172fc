// The parts of a program that uses what only libmlx5 offers, or only its cards.
#pragma once

#include <infiniband/mlx5dv.h>

#include "tests/programs/rig.h"

namespace weft::test {

void RawCommands();
// Waits for ever on a QP that commands have made.
void RawQpWaits();
void DynamicConnections();
void Paging();
void OnePageFault();
void MemoryOfDevices();
void EthernetOffloads();
void Signatures();
void KernelBypass();

}  // namespace weft::test
