#include "walk.h"

#include <algorithm>
#include <vector>

namespace resolver_vector {
namespace {

Offsets Moved(Offsets from, Offsets step, Index count) {
  return {from.result + count * step.result, from.a + count * step.a, from.b + count * step.b};
}

// Whether `outer` only goes on where `inner` ends, so that the two are as one.
bool Continues(const Dimension& outer, const Dimension& inner) {
  const Offsets end = Moved({}, inner.step, inner.size);
  return outer.step.result == end.result && outer.step.a == end.a && outer.step.b == end.b;
}

void Visit(const Dimension* dimensions, int rank, Offsets start,
           const std::function<void(const Block&)>& visit) {
  if (rank == 1) return visit({start, {1, {}}, dimensions[0]});
  if (rank == 2) return visit({start, dimensions[0], dimensions[1]});
  for (Index i = 0; i < dimensions->size; ++i) {
    Visit(dimensions + 1, rank - 1, Moved(start, dimensions->step, i), visit);
  }
}

}  // namespace

void Walk(const Workers& workers, Dimension* dimensions, int rank, double cost,
          const std::function<void(const Block&)>& visit) {
  int kept = 0;
  for (int i = 0; i < rank; ++i) {
    const Dimension next = dimensions[i];
    if (next.size == 0) return;
    cost *= next.size;
    if (next.size == 1) continue;
    if (kept && Continues(dimensions[kept - 1], next)) {
      dimensions[kept - 1] = {dimensions[kept - 1].size * next.size, next.step};
    } else {
      dimensions[kept++] = next;
    }
  }
  if (kept == 0) return visit({{}, {1, {}}, {1, {1, 1, 1}}});
  const int threads = workers.ThreadsFor(cost);
  if (threads == 1) return Visit(dimensions, kept, {}, visit);

  // The threads share the outermost dimension that is long enough to be shared evenly.
  int cut = 0;
  for (int i = 1; i < kept && dimensions[cut].size < 4 * threads; ++i) {
    if (dimensions[i].size > dimensions[cut].size) cut = i;
  }
  const Index size = dimensions[cut].size, share = (size + threads - 1) / threads;
  workers.Share(threads, (size + share - 1) / share, [&](Index task) {
    std::vector<Dimension> own(dimensions, dimensions + kept);
    own[cut].size = std::min(share, size - task * share);
    Visit(own.data(), kept, Moved({}, own[cut].step, task * share), visit);
  });
}

}  // namespace resolver_vector
