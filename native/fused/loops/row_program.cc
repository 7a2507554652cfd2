#include "row_program.h"

#include <algorithm>
#include <memory>

namespace resolver_vector {
namespace {

// The number of elements in the axes from `first` up to `end`.
Index SizeOf(const RowValue& value, Index first, Index end) {
  Index size = 1;
  for (Index axis = first; axis < end; ++axis) size *= value.shape[axis];
  return size;
}

// The first of the axes before `end` that can be taken for one: each value spans all, or none.
Index FirstOfMergedAxes(const std::vector<RowValue>& values, Index end) {
  Index first = end;
  const auto fits = [&](const RowValue& value) {
    const Index size = SizeOf(value, first - 1, end);
    return size == 1 || size == SizeOf(values.back(), first - 1, end);
  };
  while (first > 0 && std::all_of(values.begin(), values.end(), fits)) --first;
  return first;
}

// The axes in three groups: those that count matrices, their rows, and their columns. Within a
// matrix, the rows of each value are equally far apart.
struct Axes {
  Index first_of_rows, first_of_columns, end;

  Index RowsOf(const RowValue& value) const {
    return SizeOf(value, first_of_rows, first_of_columns);
  }
  Index ColumnsOf(const RowValue& value) const { return SizeOf(value, first_of_columns, end); }
};

// Computes blocks for one thread. A block is several short rows, or a piece of a long one.
class Runner {
 public:
  Runner(const std::vector<Step>& steps, const std::vector<RowValue>& values, Axes axes,
         Index block_size)
      : steps_(steps),
        values_(values),
        axes_(axes),
        slot_size_(RoundUp(block_size, kFloatsPerCacheLine)),
        memory_(new float[steps.size() * slot_size_ + kFloatsPerCacheLine]),
        current_(steps.size()),
        widths_(steps.size()) {
    for (size_t i = 0; i < values.size(); ++i) {
      const Index width = widths_[i] = axes.ColumnsOf(values[i]);
      const bool has_one_row = steps[i].a < 0 && axes.RowsOf(values[i]) == 1;
      current_[i] = {nullptr, width == 1, has_one_row ? 0 : width};
    }
  }

  // A block of several rows has all the columns. A value with one column is computed once a row.
  void Compute(Index matrix, Index row, Index column, Extent block, float* result) {
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Step& step = steps_[i];
      const Index first = widths_[i] == 1 ? 0 : column;
      if (step.a < 0) {
        current_[i].data = MatrixOf(values_[i], matrix) + row * current_[i].row_stride + first;
        continue;
      }
      float* const to = i + 1 == steps_.size() ? result : Slot(i);
      const Extent extent = {std::min(block.columns, widths_[i] - first), block.rows};
      if (step.operation) {
        loops_.apply(*step.operation, current_[step.a], current_[step.b], extent, to);
      } else {
        TakeMeans(current_[step.a], {widths_[step.a], block.rows}, to);
      }
      current_[i].data = to;
    }
  }

 private:
  float* Slot(size_t number) const { return AtCacheLine(memory_.get()) + number * slot_size_; }

  // The matrix of an input that is broadcast to this one of the result.
  const float* MatrixOf(const RowValue& input, Index matrix) const {
    const float* place = input.data;
    for (Index axis = axes_.first_of_rows; matrix && axis--;) {
      const Index size = values_.back().shape[axis];
      if (input.shape[axis] > 1) place += matrix % size * SizeOf(input, axis + 1, axes_.end);
      matrix /= size;
    }
    return place;
  }

  void TakeMeans(Floats rows, Extent extent, float* means) const {
    for (Index i = 0; i < extent.rows; ++i) {
      means[i] = loops_.sum(rows.data + i * rows.row_stride, extent.columns) / extent.columns;
    }
  }

  const ArrayLoops& loops_ = BestArrayLoops();
  const std::vector<Step>& steps_;
  const std::vector<RowValue>& values_;
  const Axes axes_;
  const Index slot_size_;
  const std::unique_ptr<float[]> memory_;
  std::vector<Floats> current_;
  std::vector<Index> widths_;
};

}  // namespace

void RunSteps(const ThreadPool& pool, const std::vector<Step>& steps,
              const std::vector<RowValue>& values, Index rank, float* result) {
  const auto is_mean = [](const Step& step) { return step.a >= 0 && !step.operation; };
  const bool has_mean = std::any_of(steps.begin(), steps.end(), is_mean);
  const Index first_of_columns = has_mean ? rank - 1 : FirstOfMergedAxes(values, rank);
  const Axes axes = {FirstOfMergedAxes(values, first_of_columns), first_of_columns, rank};
  const Index height = axes.RowsOf(values.back()), width = axes.ColumnsOf(values.back());
  const Index rows = SizeOf(values.back(), 0, first_of_columns);
  Index widest = 1;
  for (const RowValue& value : values) widest = std::max(widest, axes.ColumnsOf(value));
  // A mean needs its whole row.
  const Index piece = has_mean ? widest : std::min(width, kBlockSize);
  const Index pieces = CeilDiv(width, piece),
              most_rows = std::clamp(kBlockSize / piece, Index{1}, height);
  const int threads = pool.ThreadsFor(2.0 * values.size() * rows * widest);

  pool.ParallelFor(threads, threads, [&](Index part) {
    Runner runner(steps, values, axes, most_rows * piece);
    const Index end = rows * pieces * (part + 1) / threads;
    for (Index task = rows * pieces * part / threads; task < end;) {
      const Index row = task / pieces, column = task % pieces * piece;
      const Extent block = {piece, std::min({most_rows, end - task, height - row % height})};
      runner.Compute(row / height, row % height, column, block, result + row * width + column);
      task += block.rows;
    }
  });
}

}  // namespace resolver_vector
