#include "row_program.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace resolver_vector {
namespace {

// Longer rows are computed in pieces, unless a mean needs the whole.
constexpr Index kPiece = 1024;
// Rows so short that a piece holds this many are computed together.
constexpr Index kLeastRowsTogether = 8;

// The number of elements in the axes from `first` on.
Index SizeFrom(const RowValue& value, Index first) {
  Index size = 1;
  for (size_t axis = first; axis < value.shape.size(); ++axis) size *= value.shape[axis];
  return size;
}

// Rows take in as many axes as they can, while each value has either a whole row or one number.
Index FirstAxisOfRows(const std::vector<RowValue>& values) {
  Index first = values.back().shape.size() - 1;
  const auto fits = [&](const RowValue& value) {
    const Index size = SizeFrom(value, first - 1);
    return size == 1 || size == SizeFrom(values.back(), first - 1);
  };
  while (first > 0 && std::all_of(values.begin(), values.end(), fits)) --first;
  return first;
}

// Goes through the rows of an input that are broadcast to consecutive rows of the result.
class RowCursor {
 public:
  RowCursor(const RowValue& input, const RowValue& result, Index first_axis, Index row)
      : row_(input.data) {
    Index stride = SizeFrom(input, first_axis);
    for (Index axis = first_axis; axis--;) {
      const Index size = result.shape[axis], step = input.shape[axis] > 1 ? stride : 0;
      if (size > 1) axes_.push_back({size, step, row % size});
      row_ += row % size * step, row /= size, stride *= input.shape[axis];
    }
  }

  const float* row() const { return row_; }

  void Advance() {
    for (Axis& axis : axes_) {
      if (++axis.place < axis.size) {
        row_ += axis.step;
        return;
      }
      row_ -= (axis.size - 1) * axis.step, axis.place = 0;
    }
  }

 private:
  struct Axis {
    Index size, step, place;
  };

  const float* row_;
  // The innermost comes first.
  std::vector<Axis> axes_;
};

// One thread's share of a program's rows.
class Runner {
 public:
  Runner(const std::vector<Step>& steps, const std::vector<RowValue>& values, Index first_axis,
         Index first_row, Index slot_size)
      : steps_(steps),
        values_(values),
        slot_size_(RoundUp(slot_size, kFloatsPerCacheLine)),
        memory_(new float[steps.size() * slot_size_ + kFloatsPerCacheLine]),
        current_(steps.size()) {
    for (size_t i = 0; i < steps.size(); ++i) {
      widths_.push_back(SizeFrom(values[i], first_axis));
      sizes_.push_back(SizeFrom(values[i], 0));
      if (steps[i].a < 0)
        inputs_.emplace_back(i, RowCursor(values[i], values.back(), first_axis, first_row));
    }
  }

  // Computes up to `size` columns of the current row. A value with one column is computed once.
  void ComputePiece(Index first, Index size, float* result) {
    for (const auto& [i, cursor] : inputs_) {
      current_[i] = {cursor.row() + (widths_[i] == 1 ? 0 : first), widths_[i] == 1};
    }
    ComputeSteps(
        result, [&](size_t i) { return widths_[i] == 1 ? 1 : std::min(size, widths_[i] - first); });
  }

  void NextRow() {
    for (auto& input : inputs_) input.second.Advance();
  }

  // Computes the next rows as one long row, for which the inputs that are broadcast are written
  // out. The program has no mean.
  void ComputeShortRows(Index first_row, Index rows, float* result) {
    const Index width = widths_.back();
    for (auto& [i, cursor] : inputs_) {
      if (sizes_[i] == 1 || sizes_[i] == sizes_.back()) {
        current_[i] = {values_[i].data + (sizes_[i] == 1 ? 0 : first_row * width), sizes_[i] == 1};
        continue;
      }
      current_[i] = {Slot(i)};
      for (Index row = 0; row < rows; ++row, cursor.Advance()) {
        const Floats from = {cursor.row(), widths_[i] == 1};
        loops_.apply(Operation::kIdentity, from, from, width, Slot(i) + row * width);
      }
    }
    ComputeSteps(result, [&](size_t) { return rows * width; });
  }

 private:
  float* Slot(size_t number) const { return AtCacheLine(memory_.get()) + number * slot_size_; }

  template <typename SizeOfStep>
  void ComputeSteps(float* result, SizeOfStep size_of) {
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Step& step = steps_[i];
      if (step.a < 0) continue;
      float* const to = i + 1 == steps_.size() ? result : Slot(i);
      const Index size = size_of(i);
      if (step.operation) {
        loops_.apply(*step.operation, current_[step.a], current_[step.b], size, to);
      } else {
        *to = loops_.sum(current_[step.a].data, widths_[step.a]) / widths_[step.a];
      }
      current_[i] = {to, size == 1};
    }
  }

  const ArrayLoops& loops_ = BestArrayLoops();
  const std::vector<Step>& steps_;
  const std::vector<RowValue>& values_;
  const Index slot_size_;
  const std::unique_ptr<float[]> memory_;
  std::vector<Floats> current_;
  std::vector<Index> widths_, sizes_;
  std::vector<std::pair<size_t, RowCursor>> inputs_;
};

}  // namespace

void RunSteps(const ThreadPool& pool, const std::vector<Step>& steps,
              const std::vector<RowValue>& values, float* result) {
  const auto is_mean = [](const Step& step) { return step.a >= 0 && !step.operation; };
  const bool has_mean = std::any_of(steps.begin(), steps.end(), is_mean);
  const Index first_axis = has_mean ? values.back().shape.size() - 1 : FirstAxisOfRows(values);
  const Index width = SizeFrom(values.back(), first_axis),
              rows = SizeFrom(values.back(), 0) / width;
  Index widest = 1;
  for (const RowValue& value : values) widest = std::max(widest, SizeFrom(value, first_axis));
  const Index together = has_mean ? 0 : std::min(rows, kPiece / width);
  const Index piece = has_mean ? widest : std::min(width, kPiece), pieces = CeilDiv(width, piece);
  const int threads = pool.ThreadsFor(2.0 * values.size() * rows * widest);

  pool.ParallelFor(threads, threads, [&](Index part) {
    const Index first = rows * pieces * part / threads, end = rows * pieces * (part + 1) / threads;
    Runner runner(steps, values, first_axis, first / pieces, std::max(piece, together * width));
    if (together >= kLeastRowsTogether) {
      for (Index row = first; row < end; row += together) {
        runner.ComputeShortRows(row, std::min(together, end - row), result + row * width);
      }
      return;
    }
    for (Index task = first; task < end; ++task) {
      const Index column = task % pieces * piece;
      runner.ComputePiece(column, piece, result + task / pieces * width + column);
      if (column + piece >= width) runner.NextRow();
    }
  });
}

}  // namespace resolver_vector
