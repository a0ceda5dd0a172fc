// JSON, in a form that is the same on every run.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace weft {
struct Finding;
}  // namespace weft

namespace weft::scenarios {

using Json = nlohmann::ordered_json;

// Both forms are ASCII alone, and a byte that is not UTF-8 becomes U+FFFD.
std::string OneLine(const Json& json);

// As in report.json.
Json ToJson(const Finding& finding);

// With every field, zero values too.
std::string AsJson(const google::protobuf::Message& message);

// One page that needs no other file. page/sweep.js says what it takes.
std::string SweepHtml(const Json& sweep);

}  // namespace weft::scenarios
