// Products with packed weights on x86-64. This file is compiled once for each instruction set, as
// vector/simd.h says. With VNNI it multiplies bytes, and otherwise floats.
//
// XNNPACK's kernels for these are slower. They cannot prefetch the next panel or split the depth,
// and those for VNNI convert each byte of a to unsigned again for every panel.
#include "gemm_kernel.h"
#include "vector/simd.h"

namespace resolver_vector {
namespace {

// The product of some rows with one panel.
struct Block {
  Index rows, depth;
  const char* a;
  Index a_row_stride;
  const float* panel;
  float* c;
  Index c_row_stride, columns;
  const GemmSettings* settings;
  const char* prefetch;
  const Quantization* quantizations;
};

// A step of the depth takes this many bytes of each row of a, and of each column of the weights.
constexpr Index kStep = 4;
constexpr Index kFloatsAhead = 1024;

#if defined(RESOLVER_VNNI)

constexpr Operand kOperand = Operand::kUnsignedByte;
constexpr Index kOtherRows = 3;
using Sum = __m512i;

INLINE Sum Start(const Block& block, Index row, Index column) {
  const int zero_point = block.quantizations[row].zero_point;
  return _mm512_mullo_epi32(Sum(Load(block.panel + column)), _mm512_set1_epi32(zero_point));
}

INLINE Sum Add(Sum sum, const char* a, Vector weights) {
  int bytes;
  __builtin_memcpy(&bytes, a, sizeof(bytes));
  return _mm512_dpbusd_epi32(sum, _mm512_set1_epi32(bytes), Sum(weights));
}

INLINE Vector Finish(const Block& block, Index row, const float* scales, Sum sum) {
  typedef int Integers __attribute__((vector_size(sizeof(Vector))));
  const float scale = block.quantizations[row].scale;
  const Vector value = __builtin_convertvector(Integers(sum), Vector) * scale;
  return MultiplyAdd(value, Load(scales), Load(scales + kPanel));
}

#else

constexpr Operand kOperand = Operand::kFloat;
constexpr Index kOtherRows = 1;
using Sum = Vector;

INLINE Sum Start(const Block& block, Index, Index column) { return Load(block.panel + column); }

INLINE Sum Add(Sum sum, const char* a, Vector weights) {
  return MultiplyAdd(Splat(*reinterpret_cast<const float*>(a)), weights, sum);
}

INLINE Vector Finish(const Block&, Index, const float*, Sum sum) { return sum; }

#endif

constexpr bool kIsFloat = kOperand == Operand::kFloat;

// The last vector of a row may be partial.
template <int Rows, int Vectors>
__attribute__((noinline)) void MultiplyInRegisters(const Block& block, Index first_row) {
  const Index last_lanes = block.columns - (Vectors - 1) * kLanes, c_stride = block.c_row_stride;
  float* const c = block.c + first_row * c_stride;
  Sum sums[Rows][Vectors];
  const char* a[Rows];
  UNROLLED for (int i = 0; i < Rows; ++i) {
    a[i] = block.a + (first_row + i) * block.a_row_stride;
    UNROLLED for (int j = 0; j < Vectors; ++j) sums[i][j] = Start(block, first_row + i, j * kLanes);
  }
  if (kIsFloat && block.settings->accumulates) {
    UNROLLED for (int i = 0; i < Rows; ++i) {
      UNROLLED for (int j = 0; j < Vectors; ++j) {
        const float* place = c + i * c_stride + j * kLanes;
        sums[i][j] = Sum(j + 1 < Vectors ? Load(place) : LoadPart(place, last_lanes));
      }
    }
  }
  const float* b = block.panel + kPanel;
  const char* prefetch = block.prefetch;
  const Index depth = block.depth, prefetch_step = block.settings->prefetch_step;
  for (Index k = 0; k < depth; k += kStep, b += kPanel, prefetch += prefetch_step) {
    if (Rows > 1) __builtin_prefetch(prefetch, 0, 2);
    // One row is bound by reading the weights, and the hardware's prefetcher stops at each page.
    UNROLLED for (int j = 0; Rows == 1 && j < Vectors * kLanes; j += kFloatsPerCacheLine) {
      __builtin_prefetch(b + j + kFloatsAhead, 0, 2);
    }
    Vector weights[Vectors];
    UNROLLED for (int j = 0; j < Vectors; ++j) weights[j] = Load(b + j * kLanes);
    UNROLLED for (int i = 0; i < Rows; ++i) {
      UNROLLED for (int j = 0; j < Vectors; ++j) sums[i][j] = Add(sums[i][j], a[i] + k, weights[j]);
    }
  }
  const ClampRange range = block.settings->range;
  UNROLLED for (int i = 0; i < Rows; ++i) {
    UNROLLED for (int j = 0; j < Vectors; ++j) {
      float* const place = c + i * c_stride + j * kLanes;
      const Vector value = Clamp(Finish(block, first_row + i, b + j * kLanes, sums[i][j]),
                                 Splat(range.lowest), Splat(range.highest));
      j + 1 < Vectors || last_lanes == kLanes ? Store(place, value)
                                              : StorePart(place, last_lanes, value);
    }
  }
}

template <int Vectors = kPanelVectors>
INLINE void MultiplyPanel(const Block& block) {
  if constexpr (Vectors > 1) {
    if (block.columns <= (Vectors - 1) * kLanes) return MultiplyPanel<Vectors - 1>(block);
  }
  static_assert(kTileRows == 6);
  if (block.rows == 6) return MultiplyInRegisters<6, Vectors>(block, 0);
  if (block.rows >= 4) MultiplyInRegisters<4, Vectors>(block, 0);
  if (block.rows & 2) MultiplyInRegisters<2, Vectors>(block, 0);
  if (block.rows & 1) MultiplyInRegisters<1, Vectors>(block, block.rows - 1);
}

void Multiply(size_t rows, size_t columns, size_t depth, const void* a, size_t a_row_stride,
              const void* panels, float* c, size_t c_row_stride, size_t,
              const GemmSettings* settings, const Quantization* quantizations) {
  Block block = {Index(rows),
                 Index(depth),
                 static_cast<const char*>(a),
                 Index(a_row_stride),
                 static_cast<const float*>(panels),
                 c,
                 Index(c_row_stride / sizeof(float)),
                 0,
                 settings,
                 settings->prefetch,
                 quantizations};
  const Index steps = (block.depth + kStep - 1) / kStep;
  for (Index row = 0; row < Index(rows); row += kTileRows) {
    block.rows = Min(kTileRows, rows - row);
    block.panel = static_cast<const float*>(panels);
    for (Index column = 0; column < Index(columns); column += kPanel) {
      block.c = c + row * block.c_row_stride + column;
      block.columns = Min(columns - column, kPanel);
      MultiplyPanel(block);
      block.panel += (steps + kOtherRows) * kPanel;
      block.prefetch += steps * settings->prefetch_step;
    }
    block.a += kTileRows * block.a_row_stride;
    if (!kIsFloat) block.quantizations += kTileRows;
  }
}

}  // namespace

extern const GemmKernel RESOLVER_GEMM;
const GemmKernel RESOLVER_GEMM = {kOperand, kTileRows, kPanel, kIsFloat ? 1 : kStep,
                                  Multiply, Multiply,  true};

}  // namespace resolver_vector
