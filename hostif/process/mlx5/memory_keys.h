// Memory regions and windows, both of which are keys to the card.
#pragma once

#include "hostif/process/mlx5/provider.h"

namespace weft::process::mlx5 {

roce::Rights RightsOf(uint32_t access);

verbs::Operations WindowOperations();

}  // namespace weft::process::mlx5
