#include "tools/dev/manual/fields.h"

#include <fmt/core.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "scenarios/plan/load.h"
#include "scenarios/schema/scenario.pb.h"
#include "tools/dev/manual/schema.h"

namespace weft::manual {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

// Between them they have one of each block, with only the fields that it requires.
constexpr const char* kSamples[] = {
    R"(host { name: "a" } host { name: "b" } host { name: "c" run { command: "true" } }
       switch { name: "s" } link { between: ["a", "s"] }
       flow { name: "f" from: "a" to: "b" } traffic { name: "t" pattern: INCAST })",
    R"(host { name: "a" efa { } } security_group { name: "default" })",
    R"(host { name: "a" ntb { } })",

    R"(vm: true host { name: "a" ethernet { } } tap { name: "t" })",
    "star {}",
    "leaf_spine {}",
    "fat_tree {}"};

// A smaller message that is used in one place is listed there.
constexpr int kMaxFieldsInline = 7;

void Collect(const pb::Message& filled, const pb::Message& given, Defaults& defaults) {
  const pb::Reflection& fields = *filled.GetReflection();
  std::vector<const Field*> present;
  fields.ListFields(filled, &present);
  for (const Field* field : present) {
    const int count = field->is_repeated() ? fields.FieldSize(given, field) : 0;
    if (field->message_type() != nullptr) {
      if (!field->is_repeated()) {
        Collect(fields.GetMessage(filled, field), fields.GetMessage(given, field), defaults);
      }
      for (int i = 0; i < count; ++i) {
        Collect(fields.GetRepeatedMessage(filled, field, i),
                fields.GetRepeatedMessage(given, field, i), defaults);
      }
    } else if (field->is_repeated() ? count == 0 : !fields.HasField(given, field)) {
      std::string all;
      for (int i = 0; i < (field->is_repeated() ? fields.FieldSize(filled, field) : 1); ++i) {
        std::string one;
        pb::TextFormat::PrintFieldValueToString(filled, field, field->is_repeated() ? i : -1, &one);
        all += (i == 0 ? "" : ", ") + one;
      }
      defaults.emplace(field->full_name(), all);
    }
  }
}

class Tables {
 public:
  Tables(const pb::Descriptor& root, const Defaults& defaults) : defaults_(defaults) {
    CountUses(root);
    Enqueue(root);
    for (size_t i = 0; i < queue_.size(); ++i) {
      text_ += fmt::format("\n### {}\n\n| field | takes |{} meaning |\n|---|---|{}---|\n",
                           queue_[i]->name(), defaults.empty() ? "" : " default |",
                           defaults.empty() ? "" : "---|");
      AddRows(*queue_[i], "");
    }
  }

  const std::string& text() const { return text_; }

 private:
  void CountUses(const pb::Descriptor& type) {
    if (++uses_[&type] > 1) return;
    for (int i = 0; i < type.field_count(); ++i) {
      if (const pb::Descriptor* inner = type.field(i)->message_type()) CountUses(*inner);
    }
  }

  void Enqueue(const pb::Descriptor& type) {
    if (std::ranges::count(queue_, &type) == 0) queue_.push_back(&type);
  }

  bool Inline(const pb::Descriptor& type) const {
    return uses_.at(&type) == 1 && type.field_count() <= kMaxFieldsInline;
  }

  void AddRows(const pb::Descriptor& type, const std::string& prefix) {
    for (int i = 0; i < type.field_count(); ++i) {
      const Field& field = *type.field(i);
      text_ += fmt::format("| `{}{}` | {}{} |{} {} |\n", prefix, field.name(), Takes(field),
                           field.is_repeated() && !field.is_map() ? ", many" : "",
                           defaults_.empty() ? "" : DefaultOf(field) + " |", Meaning(field));
      const pb::Descriptor* inner = field.message_type();
      if (inner == nullptr || field.is_map()) continue;
      Inline(*inner) ? AddRows(*inner, prefix + field.name() + ".") : Enqueue(*inner);
    }
  }

  std::string Takes(const Field& field) const {
    if (field.is_map()) return "map";
    switch (field.cpp_type()) {
      case Field::CPPTYPE_MESSAGE: {
        std::string anchor = field.message_type()->name();
        for (char& c : anchor) c = static_cast<char>(std::tolower(c));
        if (Inline(*field.message_type())) return "block";
        return fmt::format("[{}](#{})", field.message_type()->name(), anchor);
      }
      case Field::CPPTYPE_STRING:
        return "text";
      case Field::CPPTYPE_BOOL:
        return "boolean";
      case Field::CPPTYPE_ENUM:
        return "choice";
      case Field::CPPTYPE_DOUBLE:
        return "number";
      default:
        return "integer";
    }
  }

  std::string DefaultOf(const Field& field) const {
    if (CommentOn(field).find("Default:") != std::string::npos) return "";
    if (field.has_default_value() && field.enum_type() != nullptr) {
      return fmt::format(" `{}`", field.default_value_enum()->name());
    }
    if (field.has_default_value()) {
      pb::FieldDescriptorProto declaration;
      field.CopyTo(&declaration);
      const char* quote = field.cpp_type() == Field::CPPTYPE_STRING ? "\"" : "";
      return fmt::format(" `{0}{1}{0}`", quote, declaration.default_value());
    }
    const auto found = defaults_.find(field.full_name());
    return found == defaults_.end() ? "" : fmt::format(" `{}`", found->second);
  }

  static std::string Meaning(const Field& field) {
    std::string meaning = CommentOn(field);
    for (int i = 0; field.enum_type() != nullptr && i < field.enum_type()->value_count(); ++i) {
      const pb::EnumValueDescriptor& value = *field.enum_type()->value(i);
      meaning += fmt::format("<br>`{}`: {}", value.name(), CommentOn(value));
    }
    return meaning;
  }

  const Defaults& defaults_;
  std::map<const pb::Descriptor*, int> uses_;
  std::vector<const pb::Descriptor*> queue_;
  std::string text_;
};

}  // namespace

Defaults ScenarioDefaults() {
  Defaults defaults;
  for (const char* sample : kSamples) {
    const auto printed = scenarios::LoadAndPrint({.scenario = scenarios::Source{"sample", sample}});
    if (!printed.ok()) throw std::runtime_error(printed.error().front());
    schema::Scenario given;
    schema::Scenario filled;
    pb::TextFormat::ParseFromString(sample, &given);
    pb::TextFormat::ParseFromString(*printed, &filled);
    Collect(filled, given, defaults);
  }
  return defaults;
}

std::string FieldTables(const pb::Descriptor& root, const Defaults& defaults) {
  return Tables(root, defaults).text();
}

}  // namespace weft::manual
