// BlockLSTM without peepholes, with packed weights.
#ifndef RESOLVER_FUSED_LOOPS_LSTM_H_
#define RESOLVER_FUSED_LOOPS_LSTM_H_

#include "packed_matrix.h"

namespace resolver_vector {

struct LstmCell {
  // Whether the gates are in the order i, c, f, o. Otherwise it is i, f, c, o.
  bool is_icfo;
  // A limit that is not positive is none.
  float forget_bias, cell_clip;
};

struct LstmSequence {
  Index steps, batch;
  const float *x, *first_cs, *first_h;
  float *cs, *h;
};

// The biases are packed with `input_weights`.
void RunLstm(const ThreadPool& pool, const LstmCell& cell, const PackedMatrix& input_weights,
             const PackedMatrix& recurrent_weights, const LstmSequence& sequence);

}  // namespace resolver_vector

#endif  // RESOLVER_FUSED_LOOPS_LSTM_H_
