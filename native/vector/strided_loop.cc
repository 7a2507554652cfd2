#include "strided_loop.h"

#include <algorithm>
#include <vector>

namespace resolver_vector {
namespace {

Offsets Advance(Offsets from, Offsets step, Index count) {
  return {from.result + count * step.result, from.a + count * step.a, from.b + count * step.b};
}

// Whether one step of `outer` equals the whole length of `inner`, so that the two can be merged.
bool CanMerge(const Dimension& outer, const Dimension& inner) {
  const Offsets end = Advance({}, inner.step, inner.size);
  return outer.step.result == end.result && outer.step.a == end.a && outer.step.b == end.b;
}

void Visit(const Dimension* dimensions, int rank, Offsets start,
           const std::function<void(const Block&)>& visit) {
  if (rank == 1) return visit({start, {1, {}}, dimensions[0]});
  if (rank == 2) return visit({start, dimensions[0], dimensions[1]});
  for (Index i = 0; i < dimensions->size; ++i) {
    Visit(dimensions + 1, rank - 1, Advance(start, dimensions->step, i), visit);
  }
}

}  // namespace

void ForEachBlock(const ThreadPool& pool, Dimension* dimensions, int rank, double cost,
                  const std::function<void(const Block&)>& visit) {
  int kept = 0;
  for (int i = 0; i < rank; ++i) {
    const Dimension next = dimensions[i];
    if (next.size == 0) return;
    cost *= next.size;
    if (next.size == 1) continue;
    if (kept && CanMerge(dimensions[kept - 1], next)) {
      dimensions[kept - 1] = {dimensions[kept - 1].size * next.size, next.step};
    } else {
      dimensions[kept++] = next;
    }
  }
  if (kept == 0) return visit({{}, {1, {}}, {1, {1, 1, 1}}});
  const int threads = pool.ThreadsFor(cost);
  if (threads == 1) return Visit(dimensions, kept, {}, visit);

  // The work is split along the outermost dimension that is long enough to split evenly.
  int split = 0;
  for (int i = 1; i < kept && dimensions[split].size < 4 * threads; ++i) {
    if (dimensions[i].size > dimensions[split].size) split = i;
  }
  const Index size = dimensions[split].size, share = (size + threads - 1) / threads;
  pool.ParallelFor(threads, (size + share - 1) / share, [&](Index task) {
    std::vector<Dimension> own(dimensions, dimensions + kept);
    own[split].size = std::min(share, size - task * share);
    Visit(own.data(), kept, Advance({}, own[split].step, task * share), visit);
  });
}

}  // namespace resolver_vector
