#include "models/tflite/shapes.h"

#include <algorithm>

namespace quantcheck {
namespace {

// Fills in the open sizes. Returns false if the file fixes a size that differs from the inferred
// one.
bool merge_open_sizes(std::optional<Shape>& stated, const Shape& inferred) {
  if (!stated) stated = Shape(inferred.size(), kUnknown);
  if (stated->size() != inferred.size()) return false;
  bool fits = true;
  for (size_t i = 0; i < inferred.size(); ++i) {
    if (inferred[i] < 0 || inferred[i] > INT32_MAX) continue;
    if ((*stated)[i] == kUnknown) (*stated)[i] = inferred[i];
    fits = fits && (*stated)[i] == inferred[i];
  }
  return fits;
}

}  // namespace

TensorShapes::TensorShapes(TfliteFile& file, size_t number)
    : file_(file), graph_(*file.model().graphs()->Get(number)) {
  for (size_t i = 0; i < length_of(graph_.tensors()); ++i) {
    const fb::Tensor& tensor = *graph_.tensors()->Get(i);
    file.budget().spend(64);
    Entry& entry = stated_.emplace_back();
    entry.name = (number > 0 ? fmt::format("{}/", number) : "") + text_of(tensor.name());
    if (length_of(tensor.name()) == 0 || indices_.contains(entry.name))
      entry.name += fmt::format("#{}", i);
    indices_[entry.name] = i;
    entry.values = file.short_list_of(tensor);
    const auto* extents =
        length_of(tensor.shape_signature()) > 0 ? tensor.shape_signature() : tensor.shape();
    const bool has_rank = length_of(extents) > 0 || tensor.has_rank() || entry.values;
    if (!has_rank || length_of(extents) > kMaxModelRank) continue;
    entry.shape.emplace();
    for (size_t axis = 0; axis < length_of(extents); ++axis)
      entry.shape->push_back(std::max<int64_t>(extents->Get(axis), kUnknown));
  }
  entries_ = stated_;
}

const TensorShapes::Entry& TensorShapes::operand(const flatbuffers::Vector<int32_t>* indices,
                                                 size_t position) const {
  static const Entry absent;
  if (TfliteFile::operand(graph_, indices, position) == nullptr) return absent;
  return entries_[indices->Get(position)];
}

std::vector<ModelInput> TensorShapes::inputs() const {
  std::vector<ModelInput> all;
  for (size_t i = 0; i < std::min(length_of(graph_.inputs()), entries_.size()); ++i)
    all.push_back({operand(graph_.inputs(), i).name, operand(graph_.inputs(), i).shape});
  return all;
}

void TensorShapes::follow(const Shapes& given, Fit& fit) {
  entries_ = stated_;
  fit.operators += 1 + std::ssize(entries_) / 8;
  for (Entry& entry : entries_) {
    if (const auto found = given.find(entry.name); found != given.end())
      entry.shape = found->second;
  }
  for (size_t i = 0; i < length_of(graph_.operators()); ++i) {
    const fb::Operator& op = *graph_.operators()->Get(i);
    ++fit.operators;
    try {
      const std::vector<Entry> results = apply_rule(*this, op, file_.code_of(op));
      for (size_t k = 0; k < results.size(); ++k) {
        const Shape shape = results[k].shape.value_or(Shape());
        if (TfliteFile::operand(graph_, op.outputs(), k) == nullptr || shape.size() > kMaxModelRank)
          continue;
        Entry& entry = entries_[op.outputs()->Get(k)];
        require<Misfit>(merge_open_sizes(entry.shape, shape), "another shape");
        entry.values = results[k].values;
      }
      fit.known += is_known(operand(op.outputs(), 0).shape) ? 1 : 0;
    } catch (const Misfit&) {
      ++fit.misfits;
    } catch (const Error&) {
      continue;
    }
  }
}

}  // namespace quantcheck
