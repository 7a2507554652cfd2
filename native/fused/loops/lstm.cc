#include "lstm.h"

#include <algorithm>
#include <memory>

#include "array_loops.h"
#include "packed_product.h"

namespace resolver_vector {
namespace {

// The inputs of this many rows are multiplied at once, which bounds the memory for long sequences.
constexpr Index kRowsAtOnce = 512;

// One step of one sequence. `gates` has the sums of both products, and is overwritten.
void Activate(const LstmCell& cell, Index cells, float* gates, const float* last_cs, float* cs,
              float* h) {
  const auto apply = [cells, loop = BestArrayLoops().apply](Operation operation, const float* a,
                                                            Floats b, float* results) {
    loop(operation, {a}, b, {cells}, results);
  };
  float *const i = gates, *const o = gates + 3 * cells;
  float* const c = gates + (cell.is_icfo ? 1 : 2) * cells;
  float* const f = gates + (cell.is_icfo ? 2 : 1) * cells;
  apply(Operation::kAdd, f, {&cell.forget_bias, true}, f);
  for (float* gate : {i, f, o}) apply(Operation::kSigmoid, gate, {gate}, gate);
  apply(Operation::kTanh, c, {c}, c);
  apply(Operation::kMul, c, {i}, c);
  apply(Operation::kMul, f, {last_cs}, f);
  apply(Operation::kAdd, c, {f}, cs);
  if (const float lowest = -cell.cell_clip; lowest < 0) {
    apply(Operation::kMaximum, cs, {&lowest, true}, cs);
    apply(Operation::kMinimum, cs, {&cell.cell_clip, true}, cs);
  }
  apply(Operation::kTanh, cs, {cs}, c);
  apply(Operation::kMul, c, {o}, h);
}

}  // namespace

void RunLstm(const ThreadPool& pool, const LstmCell& cell, const PackedMatrix& input_weights,
             const PackedMatrix& recurrent_weights, const LstmSequence& sequence) {
  const Index batch = sequence.batch, cells = recurrent_weights.depth, width = 4 * cells;
  const Index together = std::min(sequence.steps, CeilDiv(kRowsAtOnce, batch));
  const std::unique_ptr<float[]> from_x(new float[together * batch * width]);
  const std::unique_ptr<float[]> from_h(new float[batch * width]);
  const int threads = pool.ThreadsFor(2 * kElementCost * batch * width);
  const float *cs = sequence.first_cs, *h = sequence.first_h;
  for (Index step = 0; step < sequence.steps; ++step) {
    if (step % together == 0) {
      MultiplyPacked(pool, sequence.x + step * batch * input_weights.depth,
                     std::min(together, sequence.steps - step) * batch, input_weights, {},
                     from_x.get());
    }
    MultiplyPacked(pool, h, batch, recurrent_weights, {}, from_h.get());
    float *const next_cs = sequence.cs + step * batch * cells, *const next_h = sequence.h +
                                                                               step * batch * cells;
    pool.ParallelFor(threads, batch, [&](Index row) {
      float* const gates = &from_h[row * width];
      BestArrayLoops().apply(Operation::kAdd, {gates},
                             {&from_x[(step % together * batch + row) * width]}, {width}, gates);
      Activate(cell, cells, gates, cs + row * cells, next_cs + row * cells, next_h + row * cells);
    });
    cs = next_cs, h = next_h;
  }
}

}  // namespace resolver_vector
