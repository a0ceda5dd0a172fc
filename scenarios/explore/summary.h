// What an exploration prints at its end.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "scenarios/schema/exploration.pb.h"

namespace weft::scenarios::explore {

// Runs that ended at one place are shown together. `replay_command` is given a file's name.
std::string Summary(
    const schema::Exploration& result,
    const std::function<std::string(const schema::Exploration::Run&)>& replay_command);

}  // namespace weft::scenarios::explore
