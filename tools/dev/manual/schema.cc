#include "tools/dev/manual/schema.h"

#include <google/protobuf/descriptor.pb.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "hostif/os/files.h"

namespace weft::manual {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;
using Json = nlohmann::ordered_json;

void Define(const pb::Descriptor& type, Json& definitions);

Json ValueOf(const Field& field, Json& definitions) {
  switch (field.cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      Define(*field.message_type(), definitions);
      return {{"$ref", "#/$defs/" + field.message_type()->full_name()}};
    case Field::CPPTYPE_ENUM: {
      Json names = Json::array();
      for (int i = 0; i < field.enum_type()->value_count(); ++i)
        names.push_back(field.enum_type()->value(i)->name());
      return {{"enum", std::move(names)}};
    }
    case Field::CPPTYPE_STRING:
      return {{"type", "string"}};
    case Field::CPPTYPE_BOOL:
      return {{"type", "boolean"}};
    case Field::CPPTYPE_DOUBLE:
      return {{"type", "number"}};
    default:
      return {{"type", "integer"}};
  }
}

Json ObjectOf(const pb::Descriptor& type, Json& definitions) {
  Json properties = Json::object();
  for (int i = 0; i < type.field_count(); ++i) {
    const Field& field = *type.field(i);
    Json value = ValueOf(field, definitions);
    if (field.is_repeated()) value = {{"anyOf", {{{"type", "array"}, {"items", value}}, value}}};
    value["description"] = CommentOn(field);
    properties[field.name()] = std::move(value);
  }
  return {{"type", "object"}, {"properties", properties}, {"additionalProperties", false}};
}

void Define(const pb::Descriptor& type, Json& definitions) {
  if (definitions.contains(type.full_name())) return;
  definitions[type.full_name()] = nullptr;
  Json object = ObjectOf(type, definitions);
  definitions[type.full_name()] = std::move(object);
}

}  // namespace

Schema::Schema(const std::string& stem, const std::string& name) {
  const std::string file = "scenarios/schema/" + stem;
  const auto descriptors = os::FindRuntimeFile(file + ".descriptors");
  if (!descriptors.ok()) throw std::runtime_error(descriptors.error());
  std::ifstream stream(*descriptors);
  pb::FileDescriptorSet files;
  files.ParseFromIstream(&stream);
  for (const pb::FileDescriptorProto& one : files.file()) pool_.BuildFile(one);
  const pb::FileDescriptor* schema = pool_.FindFileByName(file + ".proto");
  if (schema == nullptr) throw std::runtime_error("cannot read " + file);
  root_ = schema->FindMessageTypeByName(name);
}

std::string JsonSchemaOf(const pb::Descriptor& root) {
  Json definitions = Json::object();
  Json schema{{"$schema", "https://json-schema.org/draft/2020-12/schema"},
              {"title", "A Weft scenario"}};
  schema.update(ObjectOf(root, definitions));
  schema["properties"]["$schema"] = {{"type", "string"}};
  schema["$defs"] = std::move(definitions);
  return schema.dump(2) + '\n';
}

}  // namespace weft::manual
