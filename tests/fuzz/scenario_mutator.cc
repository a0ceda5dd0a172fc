// Changes scenarios in ways that get past the parser: it draws on the library and on the schema.
#include <google/protobuf/descriptor.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <string>
#include <string_view>
#include <vector>

#include "model/core/random.h"
#include "scenarios/library/library.h"
#include "scenarios/schema/scenario.pb.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace weft::fuzz {
namespace {

using MessageType = google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using namespace std::string_view_literals;

// clang-format off
constexpr std::array kNumbers{
    "0"sv, "1"sv, "2"sv, "3"sv, "4"sv, "7"sv, "8"sv, "16"sv, "31"sv, "32"sv, "64"sv, "255"sv,
    "256"sv, "1500"sv, "4096"sv, "65535"sv, "65536"sv, "2147483648"sv, "4294967295"sv,
    "18446744073709551615"sv};
constexpr std::array kFractions{"0"sv, "0.5"sv, "1"sv, "2"sv, "-1"sv, "1e-300"sv, "1e300"sv, "inf"sv,
                                "nan"sv};
constexpr std::array kWords{
    "a"sv, "b"sv, "a"sv, "b"sv, "s"sv, "h0"sv, "h1"sv, "*"sv, "h*"sv, ""sv, "f"sv, "./f"sv, "0"sv,
    "0"sv, "1ps"sv, "1ns"sv, "1us"sv, "1ms"sv, "1s"sv, "604800s"sv, "1"sv, "64"sv, "4KiB"sv,
    "1MiB"sv, "1GiB"sv, "4GiB"sv, "1024TiB"sv, "1kb/s"sv, "10Gb/s"sv, "1000Tb/s"sv, "a.tx_bytes"sv,
    "CREATE_QP"sv, "bad-rkey"sv, "default"sv, "true"sv};
// Of the loader's other files: lists of flows, and a distribution of sizes.
constexpr std::array kFiles{
    "from,to,size,start\na,b,4096,1us\nb,a,64,0\n"sv,
    "Nodes 2\nConnections 2\nTriggers 1\n0->1 id 1 start 0 size 9000 send_done_trigger 1\n"
    "1->0 id 2 trigger 1 size 64\ntrigger id 1 oneshot\n"sv,
    "2\n0 1 3 100 4096 0.000001\n1 0 3 100 64 0\n"sv,
    "0 0\n1000 50\n10000 100\n"sv};
// clang-format on
constexpr std::array kUsesOfFiles{
    R"(traffic { file: "f" format: CSV })"sv, R"(traffic { file: "f" format: HTSIM })"sv,
    R"(traffic { file: "f" format: HPCC })"sv,
    R"(traffic { pattern: POISSON load: 0.1 duration: "10us" size_distribution: "f" })"sv};

std::string AsJson(const std::string& text) {
  const google::protobuf::LogSilencer silence;
  schema::Scenario scenario;
  std::string json;
  const bool converted = google::protobuf::TextFormat::ParseFromString(text, &scenario) &&
                         google::protobuf::util::MessageToJsonString(scenario, &json).ok();
  return converted ? json : text;
}

class Mutator {
 public:
  Mutator(std::string text, uint32_t seed) : text_(std::move(text)), random_(seed, "mutator") {}

  std::string Mutate() && {
    const size_t end = std::min(text_.find('\0', 1), text_.size());
    switch (end < 8 ? 0 : random_.Below(32)) {
      case 0:
        return static_cast<char>(random_.Below(256)) + FromLibrary();
      case 1:
        return text_.insert(end, FromLibrary());
      case 2: {
        const size_t kind = random_.Below(kFiles.size());
        return text_.substr(0, end).append(kUsesOfFiles[kind]).append(1, '\0').append(kFiles[kind]);
      }
      case 3:
      case 4:
        return text_.substr(0, end).append(2, '\0') + Setting(*schema::Scenario::descriptor());
      case 5:
        return text_.substr(0, end).append(3, '\0') + Field(*schema::Fault::descriptor(), 2);
      case 6:
        return text_.substr(0, 1) + Field(*schema::Scenario::descriptor(), 3);
      case 7:
        return text_.substr(0, 1) + AsJson(text_.substr(1, end - 1));
      case 8:
      case 9:
      case 10:
        return text_.insert(end, "\n" + Field(*schema::Scenario::descriptor(), 3));
      default:
        return random_.Chance(0.6) ? AddToBlock() : ChangeValue();
    }
  }

 private:
  template <typename Range>
  std::string Among(const Range& range) {
    return std::string(range[random_.Below(range.size())]);
  }
  const FieldDescriptor& AnyField(const MessageType& message) {
    return *message.field(static_cast<int>(random_.Below(message.field_count())));
  }
  size_t Find(std::string_view characters) {
    return text_.find_first_of(characters, 1 + random_.Below(text_.size()));
  }

  // Without its comments.
  std::string FromLibrary() {
    std::string text(scenarios::library::Text(Among(scenarios::library::Names())).value_or(""));
    while (text.starts_with('#')) text.erase(0, std::min(text.find('\n'), text.size() - 1) + 1);
    return text;
  }

  std::string Value(const FieldDescriptor& field, int depth) {
    switch (field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_MESSAGE: {
        std::string block = "{";
        for (uint64_t left = depth > 0 ? random_.Below(3) : 0; left > 0; --left) {
          block += Field(*field.message_type(), depth - 1);
        }
        return block + "}";
      }
      case FieldDescriptor::CPPTYPE_ENUM:
        return field.enum_type()
            ->value(static_cast<int>(random_.Below(field.enum_type()->value_count())))
            ->name();
      case FieldDescriptor::CPPTYPE_STRING:
        return '"' + Among(kWords) + '"';
      case FieldDescriptor::CPPTYPE_BOOL:
        return random_.Chance(0.7) ? "true" : "false";
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return Among(kFractions);
      default:
        return Among(kNumbers);
    }
  }

  std::string Field(const MessageType& message, int depth) {
    if (message.field_count() == 0) return "";
    const FieldDescriptor& field = AnyField(message);
    return " " + field.name() + (field.message_type() != nullptr ? " " : ": ") +
           Value(field, depth) + " ";
  }

  std::string Setting(const MessageType& message) {
    if (message.field_count() == 0) return "";
    const FieldDescriptor& field = AnyField(message);
    if (field.message_type() == nullptr || random_.Chance(0.1)) {
      std::string value = Value(field, 1);
      std::erase(value, '"');
      return field.name() + "=" + value;
    }
    const std::string entry = Among(std::array{".a."sv, ".0."sv, ".*."sv, "."sv});
    return field.name() + (field.is_repeated() ? entry : ".") + Setting(*field.message_type());
  }

  // The type of the innermost block that is open at the end of `text`, if names can be trusted.
  static const MessageType* TypeAt(std::string_view text) {
    std::vector<const MessageType*> open{schema::Scenario::descriptor()};
    std::string name;
    bool ended = false;
    for (const char c : text) {
      if (c == '{') {
        const FieldDescriptor* field = open.back() ? open.back()->FindFieldByName(name) : nullptr;
        open.push_back(field != nullptr ? field->message_type() : nullptr);
      }
      if (c == '}' && open.size() > 1) open.pop_back();
      const bool in_name = c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0;
      if (in_name && ended) name.clear();
      if (in_name) name += c;
      ended = !in_name;
    }
    return open.back();
  }

  std::string AddToBlock() {
    const size_t brace = Find("{");
    if (brace == std::string::npos) return text_;
    const MessageType* type = TypeAt(std::string_view(text_).substr(1, brace));
    return type != nullptr ? text_.insert(brace + 1, Field(*type, 2)) : text_;
  }

  std::string ChangeValue() {
    const size_t colon = Find(":");
    if (colon == std::string::npos || colon + 3 > text_.size()) return text_;
    const size_t first = colon + 2;
    const bool quoted = text_[first] == '"';
    const size_t end = text_.find_first_of(quoted ? "\"" : " \n}", first + 1);
    return text_.replace(first, end - first, quoted ? '"' + Among(kWords) : Among(kNumbers));
  }

  std::string text_;
  Random random_;
};

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, uint32_t seed) {
  if (size > 8 && seed % 4 == 0) return LLVMFuzzerMutate(data, size, most);
  const std::string text = Mutator({data, data + size}, seed).Mutate();
  return text.copy(reinterpret_cast<char*>(data), most);
}

}  // namespace weft::fuzz
