#include "row_program.h"

#include <algorithm>
#include <memory>

namespace resolver_vector {
namespace {

// Longer rows are computed in pieces, unless a mean needs the whole.
constexpr Index kPiece = 1024;

// The number of elements in the axes from `first` on.
Index SizeFrom(const Value& value, Index first) {
  Index size = 1;
  for (size_t axis = first; axis < value.shape.size(); ++axis) size *= value.shape[axis];
  return size;
}

// Rows take in as many axes as they can, while each value has either a whole row or one number.
Index FirstAxisOfRows(const std::vector<Value>& values) {
  Index first = values.back().shape.size() - 1;
  const auto fits = [&](const Value& value) {
    const Index size = SizeFrom(value, first - 1);
    return size == 1 || size == SizeFrom(values.back(), first - 1);
  };
  while (first > 0 && std::all_of(values.begin(), values.end(), fits)) --first;
  return first;
}

// Which of an input's rows is broadcast to this row of the result.
Index RowOf(const Value& input, const Value& result, Index first_axis, Index row) {
  Index own_row = 0, stride = 1;
  for (Index axis = first_axis; axis-- && row;) {
    if (input.shape[axis] > 1) own_row += row % result.shape[axis] * stride;
    stride *= input.shape[axis], row /= result.shape[axis];
  }
  return own_row;
}

}  // namespace

void RunSteps(const ThreadPool& pool, const std::vector<Step>& steps,
              const std::vector<Value>& values, float* result) {
  const ArrayLoops& loops = BestArrayLoops();
  const auto is_mean = [](const Step& step) { return step.a >= 0 && !step.operation; };
  const bool has_mean = std::any_of(steps.begin(), steps.end(), is_mean);
  const Index first_axis = has_mean ? values.back().shape.size() - 1 : FirstAxisOfRows(values);
  const Index count = values.size(), size = SizeFrom(values.back(), 0);
  std::vector<Index> widths, sizes;
  for (const Value& value : values) {
    widths.push_back(SizeFrom(value, first_axis)), sizes.push_back(SizeFrom(value, 0));
  }
  const Index widest = *std::max_element(widths.begin(), widths.end());
  const Index piece = has_mean ? std::max<Index>(widest, 1) : std::min(widest, kPiece);
  const Index rows = size / widths.back(), pieces = has_mean ? 1 : CeilDiv(widest, piece);
  const int threads = pool.ThreadsFor(2.0 * count * rows * widest);

  pool.ParallelFor(threads, threads, [&](Index part) {
    const Index slot = RoundUp(piece, kFloatsPerCacheLine);
    const std::unique_ptr<float[]> memory(new float[count * slot + kFloatsPerCacheLine]);
    float* const slots = AtCacheLine(memory.get());
    std::vector<Floats> current(count);
    const Index tasks = rows * pieces;
    for (Index task = tasks * part / threads; task < tasks * (part + 1) / threads; ++task) {
      const Index row = task / pieces, start = task % pieces * piece;
      for (Index i = 0; i < count; ++i) {
        const Step& step = steps[i];
        const Index width = widths[i], first = width == 1 ? 0 : start;
        current[i].is_repeated = width == 1;
        if (step.a < 0) {
          const Index own_row = sizes[i] == width ? 0
                                : sizes[i] == rows * width
                                    ? row
                                    : RowOf(values[i], values.back(), first_axis, row);
          current[i].data = values[i].data + own_row * width + first;
          continue;
        }
        float* const to = i + 1 == count ? result + row * width + first : slots + i * slot;
        if (step.operation) {
          loops.apply(*step.operation, current[step.a], current[step.b],
                      std::min(piece, width - first), to);
        } else {
          *to = loops.sum(current[step.a].data, widths[step.a]) / widths[step.a];
        }
        current[i].data = to;
      }
    }
  });
}

}  // namespace resolver_vector
