"""The sets of ops that Grappler treats alike, mostly from its `op_types.cc`."""


def ops(names: str) -> frozenset[str]:
    return frozenset(names.split())


ADD = ops("Add AddV2")
MULTIPLY = ops("Mul MulNoNan")
DIVIDE = ops("Div RealDiv Xdivy TruncateDiv")
MATMUL = ops("MatMul SparseMatMul BatchMatMul BatchMatMulV2 BatchMatMulV3")
REDUCE = ops("Sum Prod Min Max Mean Any All")
BIAS = ops("BiasAdd BiasAddV1")
BATCH_NORM = ops("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
SEGMENT = frozenset(
    f"SparseSegment{reduction}{suffix}"
    for reduction in ("Sum", "Mean", "SqrtN")
    for suffix in ("", "WithNumSegments")
)
COMPOSABLE = ops(
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Exp Expm1 Floor Inv Log Log1p Neg "
    "Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sin Sinh Sqrt Square Tan Tanh"
)
"""A chain of these becomes one `_UnaryOpsComposition`."""
DECREASING = ops("Acos Erfc Neg Rsqrt")
MONOTONIC = DECREASING | ops(
    "Acosh Asin Asinh Atan Atanh Ceil Elu Erf Exp Expm1 Floor Log Log1p Relu Relu6 Rint Selu "
    "Sigmoid Sign Sinh Softplus Softsign Sqrt Tanh"
)
UNARY = COMPOSABLE | MONOTONIC | ops("ComplexAbs Conj Digamma Invert Lgamma LogicalNot")
COMPARE = {"Equal": "NotEqual", "Less": "GreaterEqual", "LessEqual": "Greater"}
"""Each comparison, with its negation."""
COMPARE |= {negation: op for op, negation in COMPARE.items()}
ELEMENTWISE = (
    UNARY
    | ADD
    | MULTIPLY
    | DIVIDE
    | frozenset(COMPARE)
    | ops("Cast Sub Pow FloorDiv FloorMod Maximum Minimum LogicalAnd LogicalOr Select SelectV2")
)
MOVE = ops(
    "Transpose Reshape ExpandDims Squeeze Reverse ReverseV2 Roll InvertPermutation DepthToSpace "
    "SpaceToDepth BatchToSpace BatchToSpaceND SpaceToBatch SpaceToBatchND"
)
"""These only rearrange the elements of their first input."""
CONVERT = {
    "Cast": ("SrcT", "DstT"),
    **dict.fromkeys(("Real", "Imag", "Angle"), ("T", "Tout")),
    **dict.fromkeys(("IsFinite", "IsInf", "IsNan"), ("T", "DT_BOOL")),
    "Bucketize": ("T", "DT_INT32"),
}
"""Ops that change only the dtype, from and to: each an attribute, or the dtype itself."""

REALS = ops("DT_HALF DT_BFLOAT16 DT_FLOAT DT_DOUBLE")
COMPLEX = ops("DT_COMPLEX64 DT_COMPLEX128")
INDICES = ops("DT_INT32 DT_INT64")
