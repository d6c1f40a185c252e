#include "models/onnx/functions.h"

#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <tuple>

namespace quantcheck::onnx_file {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

constexpr int kMaxCallDepth = 32;
// These fields of onnx.proto are newer than the libonnx of Debian 12.
constexpr int kNodeOverload = 8;
constexpr int kFunctionDefaults = 11;
constexpr int kFunctionOverload = 13;

// This reads the message's bytes, so it works whether or not this libonnx knows the field.
std::vector<std::string> newer_field(const google::protobuf::MessageLite& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  require(fields.ParseFromString(message.SerializeAsString()), "a function or its call is damaged");
  std::vector<std::string> values;
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    if (field.number() == number && field.type() == field.TYPE_LENGTH_DELIMITED)
      values.emplace_back(field.length_delimited());
  }
  return values;
}

class Inliner {
 public:
  Inliner(const onnx::ModelProto& model, size_t file_bytes) : budget_(file_bytes) {
    for (const onnx::FunctionProto& function : model.functions()) {
      functions_[{function.domain(), function.name(), newer_field(function, kFunctionOverload)}] =
          &function;
    }
  }

  void add(onnx::NodeProto node, int depth) {
    budget_.spend(64 + static_cast<int64_t>(node.ByteSizeLong()));
    const auto found =
        functions_.find({node.domain(), node.op_type(), newer_field(node, kNodeOverload)});
    if (found == functions_.end()) {
      *nodes.Add() = std::move(node);
      return;
    }
    require(depth < kMaxCallDepth, "the function {} calls functions more than {} deep",
            safe_text(node.op_type()), kMaxCallDepth);
    budget_.spend(static_cast<int64_t>(found->second->ByteSizeLong()));
    expand(node, *found->second, depth);
  }

  Nodes nodes;

 private:
  void expand(const onnx::NodeProto& call, const onnx::FunctionProto& function, int depth) {
    std::map<std::string, std::string> names{{"", ""}};
    for (int i = 0; i < function.input_size(); ++i)
      names[function.input(i)] = i < call.input_size() ? call.input(i) : "";
    for (int i = 0; i < std::min(function.output_size(), call.output_size()); ++i) {
      if (!call.output(i).empty()) names[function.output(i)] = call.output(i);
    }
    std::map<std::string, onnx::AttributeProto> arguments;
    for (const std::string& bytes : newer_field(function, kFunctionDefaults)) {
      onnx::AttributeProto attribute;
      require(attribute.ParseFromString(bytes), "a default of the function {} is damaged",
              safe_text(function.name()));
      arguments[attribute.name()] = attribute;
    }
    for (const onnx::AttributeProto& attribute : call.attribute())
      arguments[attribute.name()] = attribute;

    const std::string scope = fmt::format(
        "{}#{}/", safe_text(call.name().empty() ? call.op_type() : call.name()), calls_++);
    for (const onnx::NodeProto& inner : function.node()) {
      onnx::NodeProto node = inner;
      if (!node.name().empty()) node.set_name(scope + node.name());
      for (auto* list : {node.mutable_input(), node.mutable_output()}) {
        for (std::string& name : *list) {
          name = names.try_emplace(name, scope + name).first->second;
          budget_.spend(std::ssize(name));
        }
      }
      node.clear_attribute();
      for (const onnx::AttributeProto& attribute : inner.attribute()) {
        const auto given = arguments.find(attribute.ref_attr_name());
        const bool refers = !attribute.ref_attr_name().empty();
        if (refers && given == arguments.end()) continue;
        const onnx::AttributeProto& value = refers ? given->second : attribute;
        budget_.spend(static_cast<int64_t>(value.ByteSizeLong()));
        (*node.add_attribute() = value).set_name(attribute.name());
      }
      add(std::move(node), depth + 1);
    }
  }

  std::map<std::tuple<std::string, std::string, std::vector<std::string>>,
           const onnx::FunctionProto*>
      functions_;
  Allowance budget_;
  int64_t calls_ = 0;
};

}  // namespace

void inline_functions(onnx::ModelProto& model, size_t file_bytes) {
  if (model.functions_size() == 0) return;
  Inliner inliner(model, file_bytes);
  for (onnx::NodeProto& node : *model.mutable_graph()->mutable_node())
    inliner.add(std::move(node), 0);
  model.mutable_graph()->mutable_node()->Swap(&inliner.nodes);
}

}  // namespace quantcheck::onnx_file
