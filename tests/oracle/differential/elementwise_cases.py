"""Elementwise arithmetic, selection and casts."""

import numpy as np
import tensorflow as tf
from drawing import Arguments, Array, Draw, generator, is_inexact
from tensorflow.python.framework import op_def_registry


def input_names(op: str) -> list[str]:
    return [argument.name for argument in op_def_registry.get(op).input_arg]


def operand(draw: Draw, dtype: np.dtype[np.generic], shape: tuple[int, ...]) -> Array:
    tensor = draw.tensor(dtype, shape)
    return draw.with_extremes(tensor) if draw.flip(0.4) else tensor


@generator(
    "Abs Neg Sign Square Sqrt Rsqrt Reciprocal Inv Exp Expm1 Log Log1p Sin Cos Tan Asin Acos Atan",
    "Sinh Cosh Tanh Asinh Acosh Atanh Sigmoid Erf Erfc Floor Ceil Round Rint Invert IsNan IsInf",
    "Lgamma",
    "IsFinite Relu Relu6 Elu Selu Softplus Softsign LeakyRelu PopulationCount Conj",
    "CheckNumerics CheckNumericsV2 Real Imag Angle ComplexAbs",
)
def unary(draw: Draw, op: str) -> Arguments:
    # TensorFlow's Round turns every integer into zero; we leave integers as they are.
    x = operand(draw, draw.dtype("Rint" if op == "Round" else op), draw.shape())
    arguments: Arguments = {input_names(op)[0]: x}
    if op == "LeakyRelu":
        arguments["alpha"] = draw.choice([0.2, -0.5, 0.0, 3.0])
    elif op.startswith("CheckNumerics"):
        arguments["message"] = "checked"
    elif op in ("Real", "Imag", "Angle", "ComplexAbs"):
        arguments["Tout"] = x.real.dtype
    return arguments


@generator(
    "Add AddV2 Sub Mul MulNoNan DivNoNan Maximum Minimum SquaredDifference Xlogy Xlog1py Xdivy",
    "BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift Less LessEqual Greater GreaterEqual",
    "Atan2 NextAfter Equal NotEqual Complex",
)
def binary(draw: Draw, op: str) -> Arguments:
    dtype, shape = draw.dtype(op), draw.shape()
    arguments: Arguments = {
        name: operand(draw, dtype, draw.broadcastable(shape)) for name in input_names(op)
    }
    if op in ("Equal", "NotEqual"):
        arguments["incompatible_shape_error"] = draw.flip()
    elif op == "Complex":
        arguments["Tout"] = np.result_type(dtype, np.complex64)
    return arguments


@generator("Div RealDiv FloorDiv TruncateDiv FloorMod Mod TruncateMod")
def division(draw: Draw, op: str) -> Arguments:
    x, y = binary(draw, op).values()
    if not is_inexact(y.dtype) and draw.flip(0.9):
        y = np.where(y == 0, y.dtype.type(3), y)
    if y.dtype.kind == "i":  # Dividing the least integer by -1 ends TensorFlow's process.
        x = np.maximum(x, -np.iinfo(x.dtype).max).astype(x.dtype)
    return {"x": x, "y": y}


@generator("Pow")
def power(draw: Draw, op: str) -> Arguments:
    x, y = binary(draw, op).values()
    return {"x": x, "y": np.abs(y) if y.dtype.kind == "i" and draw.flip(0.9) else y}


@generator("ApproximateEqual")
def approximate_equal(draw: Draw, op: str) -> Arguments:
    x, y = (operand(draw, *like) for like in [(draw.dtype(op), draw.shape())] * 2)
    return {"x": x, "y": y, "tolerance": draw.choice([1e-5, 0.5, 2.0])}


@generator("LogicalAnd LogicalOr LogicalNot")
def logical(draw: Draw, op: str) -> Arguments:
    shape = draw.shape()
    return {name: draw.tensor(bool, draw.broadcastable(shape)) for name in input_names(op)}


@generator("AddN")
@generator("AccumulateNV2", checks_inputs=False)
def add_n(draw: Draw, op: str) -> Arguments:
    dtype, shape = draw.dtype(op), draw.shape()
    inputs = [draw.tensor(dtype, shape) for _ in range(draw.integer(1, 4))]
    return {"inputs": inputs} if op == "AddN" else {"inputs": inputs, "shape": list(shape)}


@generator("ClipByValue")
def clip(draw: Draw, op: str) -> Arguments:
    dtype, shape = draw.dtype("Maximum"), draw.shape()
    low, high = (draw.tensor(dtype, draw.choice([shape, ()])) for _ in range(2))
    return {"t": operand(draw, dtype, shape), "clip_value_min": low, "clip_value_max": high}


@generator("Select SelectV2")
def select(draw: Draw, op: str) -> Arguments:
    dtype, shape = draw.dtype(op), draw.shape()
    if op == "Select":
        condition = draw.tensor(bool, draw.choice([shape, shape[:1], ()]))
        x, y = (draw.tensor(dtype, shape) for _ in range(2))
        return {"condition": condition, "x": x, "y": y}
    condition, t, e = (draw.tensor(d, draw.broadcastable(shape)) for d in (bool, dtype, dtype))
    return {"condition": condition, "t": t, "e": e}


@generator("BiasAdd BiasAddV1")
def bias_add(draw: Draw, op: str) -> Arguments:
    value = draw.tensor(draw.dtype(op), draw.shape(2))
    first = op == "BiasAdd" and draw.flip()
    bias = draw.tensor(value.dtype, (value.shape[1 if first else -1],))
    return {"value": value, "bias": bias} | ({"data_format": "NCHW"} if first else {})


@generator("Cast")
def cast(draw: Draw, op: str) -> Arguments:
    source, target = draw.dtype(op, "SrcT"), draw.dtype(op, "DstT")
    # C leaves the conversion of a float that does not fit undefined.
    x = draw.tensor(source, draw.shape(), 0 if target.kind == "u" else -100, 100)
    if is_inexact(target) or not is_inexact(source):
        x = draw.with_extremes(x)
    return {"x": x, "DstT": tf.as_dtype(target), "Truncate": draw.flip(0.3)}


@generator("Bitcast")
def bitcast(draw: Draw, op: str) -> Arguments:
    source, target = draw.dtype(op), draw.dtype(op, "type")
    last = (target.itemsize // source.itemsize,) if target.itemsize > source.itemsize else ()
    return {"input": draw.tensor(source, draw.shape() + last), "type": tf.as_dtype(target)}
