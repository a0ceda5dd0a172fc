// Tables of a schema's fields, from its comments.
#pragma once

#include <google/protobuf/descriptor.h>

#include <map>
#include <string>

namespace weft::manual {

// By the field's full name.
using Defaults = std::map<std::string, std::string>;

// What the loader fills in for the fields that a scenario leaves out.
Defaults ScenarioDefaults();

// Markdown, for a message and all that it holds. Throws if a field has no comment.
std::string FieldTables(const google::protobuf::Descriptor& root, const Defaults& defaults);

}  // namespace weft::manual
