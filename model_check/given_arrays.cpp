#include "model_check/given_arrays.h"

#include <fmt/ranges.h>

#include "models/reading.h"

namespace quantcheck {
namespace {

// A file's name cannot have every character that a tensor's has.
std::string as_file_name(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return c < 128 && std::isalnum(c) == 0; }, '_');
  return name.substr(std::min(name.find_first_not_of('_'), name.size()));
}

// Looks a tensor up by its name, by that name as a file can have it, or by its number.
class TensorNames {
 public:
  TensorNames(const Dataflow& flow, const Lines& names) {
    for (const std::string& name : names) {
      exact_.insert(name);
      loose_[as_file_name(name)].insert(name);
      if (const std::optional<int32_t> number = flow.tensor(name).number)
        loose_[std::to_string(*number)].insert(name);
    }
  }

  std::optional<std::string> find(const std::string& given, const std::string& place) const {
    if (exact_.contains(given)) return given;
    const auto found = loose_.find(as_file_name(given));
    if (found == loose_.end()) return std::nullopt;
    require(found->second.size() == 1, "{}: its name fits several tensors: {}", place,
            safe_text(fmt::to_string(fmt::join(found->second, ", "))));
    return *found->second.begin();
  }

 private:
  std::set<std::string> exact_;
  std::map<std::string, std::set<std::string>> loose_;
};

std::string describe_tensor(const std::string& name, const FlowTensor& tensor) {
  std::string text =
      fmt::format("{} {}{}", safe_text(name),
                  tensor.type ? "is " + tensor.type->name() : "has a type that NumPy lacks",
                  tensor.shape ? " " + to_string(*tensor.shape) : "");
  if (const std::optional<Quantization>& q = tensor.quantization)
    text += fmt::format(", with the scale {} and the zero point {}", q->scale, q->zero_point);
  return text;
}

// NumPy makes float64 and int64 unless it is told otherwise, so any type will do that has the same
// values. A float only has to be the nearest.
Array with_type_of(const Array& array, const std::string& name, const FlowTensor& tensor,
                   const std::string& place) {
  if (array.type == tensor.type) return array;
  const Values values = array.values();
  Array converted = Array::of(tensor.type.value_or(ElementType{}), array.shape, values);
  const bool is_rounded = converted.type.is_float() && array.type.is_float();
  require(tensor.type && (is_rounded || converted.values() == values),
          "{}: it is {}, and has values that do not fit; {}", place, array.type.name(),
          describe_tensor(name, tensor));
  return converted;
}

// A file may lack a batch of 1, or have one too many.
void give_rank_of(const FlowTensor& tensor, Array& array) {
  if (!tensor.shape) return;
  while (array.shape.size() > tensor.shape->size() && array.shape[0] == 1)
    array.shape.erase(array.shape.begin());
  while (array.shape.size() < tensor.shape->size()) array.shape.insert(array.shape.begin(), 1);
}

Array as_tensor(const StoredArray& stored, const std::string& name, const FlowTensor& tensor,
                const std::optional<Shape>& shape) {
  const Array given = stored.read();
  Array array = with_type_of(given, name, tensor, stored.place);
  give_rank_of(tensor, array);
  const auto fits = [](int64_t extent, int64_t wanted) {
    return wanted == kUnknown || wanted == extent;
  };
  require(!shape || std::ranges::equal(array.shape, *shape, fits), "{}: its shape is {}, and {}",
          stored.place, to_string(given.shape), describe_tensor(name, tensor));
  return array;
}

std::string list_inputs(const Dataflow& flow) {
  return safe_text(fmt::to_string(fmt::join(flow.inputs, ", ")), SIZE_MAX);
}

// Both a file's name and a tensor's may have an equals sign.
std::pair<std::string, std::string> split_input(const Dataflow& flow, const std::string& option) {
  for (const std::string& name : flow.inputs) {
    if (option.starts_with(name + "=")) return {name, option.substr(name.size() + 1)};
  }
  std::error_code code;
  const size_t equals = option.find('=');
  if (equals == std::string::npos || std::filesystem::exists(option, code)) return {"", option};
  return {option.substr(0, equals), option.substr(equals + 1)};
}

}  // namespace

Arrays read_inputs(const Dataflow& flow, const Lines& options) {
  const TensorNames names(flow, flow.inputs);
  Arrays inputs;
  for (const std::string& option : options) {
    const auto [named, path] = split_input(flow, option);
    const std::vector<StoredArray> arrays = arrays_in(path);
    require(!arrays.empty(), "{}: it holds no array", path);
    for (const StoredArray& stored : arrays) {
      const bool is_alone = arrays.size() == 1;
      const std::string& given = is_alone && !named.empty() ? named : stored.name;
      require(std::ranges::count(flow.defaults, given) == 0,
              "{}: the model has a value of its own for {}, which quantcheck cannot replace",
              stored.place, safe_text(given));
      std::optional<std::string> name = names.find(given, stored.place);
      if (!name && is_alone && named.empty() && flow.inputs.size() == 1) name = flow.inputs[0];
      // An archive may hold more than the inputs, such as the labels or the expected outputs.
      if (!is_alone && (!name || (!named.empty() && name != names.find(named, path)))) continue;
      if (!name)
        throw Error(fmt::format("--input {}: say which input it is, as NAME=FILE; the model has {}",
                                option, list_inputs(flow)));
      require(!inputs.contains(*name), "--input: {} is given twice", safe_text(*name));
      const FlowTensor& tensor = flow.tensor(*name);
      inputs[*name] =
          std::make_shared<Array>(as_tensor(stored, *name, tensor, tensor.stated_shape));
    }
  }
  return inputs;
}

void require_all_inputs(const Dataflow& flow, const Arrays& inputs) {
  for (const std::string& name : flow.inputs) {
    require(inputs.contains(name),
            "no array is named after the input {}; the model's inputs are {}", safe_text(name),
            list_inputs(flow));
  }
}

RecordedTensors find_recorded_tensors(const Dataflow& flow, const std::filesystem::path& path) {
  std::error_code code;
  require(std::filesystem::exists(path, code), "{}: there is no such folder", path.string());
  Lines all = flow.inputs;
  for (const FlowNode& node : flow.nodes)
    all.insert(all.end(), node.outputs.begin(), node.outputs.end());
  const TensorNames names(flow, all);
  RecordedTensors found;
  for (const StoredArray& stored : arrays_in(path)) {
    const std::optional<std::string> name = names.find(stored.name, stored.place);
    if (!name) {
      found.strangers.push_back(stored.place);
      continue;
    }
    require(!found.tensors.contains(*name), "{}: another file has the tensor {} too", stored.place,
            safe_text(*name));
    const bool is_input = std::ranges::count(flow.inputs, *name) > 0;
    found.tensors[*name] = [=, name = *name, tensor = flow.tensor(*name)] {
      return as_tensor(stored, name, tensor, is_input ? tensor.stated_shape : tensor.shape);
    };
  }
  return found;
}

}  // namespace quantcheck
