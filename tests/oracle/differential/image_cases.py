"""Resizes, warps, colours, non-maximum suppression and fake quantisation."""

from typing import Any

import numpy as np
from drawing import Arguments, Array, Draw, generator

SAMPLING_KERNELS = "lanczos1 lanczos3 lanczos5 gaussian box triangle keyscubic mitchellcubic"


def side(draw: Draw) -> int:
    return draw.integer(1, draw.choice([4, 12, 90]))


def images(draw: Draw, dtype: Any) -> Array:
    return draw.tensor(dtype, (draw.size(3), side(draw), side(draw), draw.integer(1, 6)), 0, 100)


def new_size(draw: Draw) -> Array:
    return np.array([side(draw), side(draw)], np.int32)


@generator("ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor")
def resize(draw: Draw, op: str) -> Arguments:
    option = draw.choice(["align_corners"] + ["half_pixel_centers"] * (op != "ResizeArea"))
    return {"images": images(draw, draw.dtype(op)), "size": new_size(draw), option: draw.flip(0.7)}


@generator("ScaleAndTranslate", checks_inputs=False)
def scale_and_translate(draw: Draw, op: str) -> Arguments:
    x, size = images(draw, draw.dtype(op)), new_size(draw)
    return {
        "images": x,
        "size": size,
        "scale": (size / x.shape[1:3] * draw.choice([1, 1, 0.77])).astype(np.float32),
        "translation": draw.tensor(np.float32, (2,)) * draw.flip(0.3),
        "kernel_type": draw.choice(SAMPLING_KERNELS.split()),
        "antialias": draw.flip(),
    }


@generator("CropAndResize")
def crop_and_resize(draw: Draw, op: str) -> Arguments:
    x, count = images(draw, draw.dtype(op)), draw.size()
    boxes = draw.tensor(np.float32, (count, 4), -0.2, 1.2)
    return {
        "image": x,
        "boxes": boxes.clip(0, 1) if draw.flip() else boxes,
        "box_ind": draw.tensor(np.int32, (count,), 0, max(len(x) - 1, 0)),
        "crop_size": new_size(draw),
        "method": draw.choice(["bilinear", "nearest"]),
        "extrapolation_value": draw.choice([0.0, -3.5]),
    }


@generator("ImageProjectiveTransformV2 ImageProjectiveTransformV3", checks_inputs=False)
def projective_transform(draw: Draw, op: str) -> Arguments:
    x = images(draw, draw.dtype(op, "dtype"))
    spread = np.array([0.5, 0.5, 3, 0.5, 0.5, 3, 0.002, 0.002])
    noise = draw.tensor(np.float32, (draw.choice([1, len(x)]), 8), -1, 1)
    return {
        "images": x,
        "transforms": (noise * spread + [1, 0, 0, 0, 1, 0, 0, 0]).astype(np.float32),
        "output_shape": new_size(draw),
        "interpolation": draw.choice(["NEAREST", "BILINEAR"]),
        "fill_mode": draw.choice(["CONSTANT", "REFLECT", "WRAP", "NEAREST"]),
    } | ({"fill_value": np.float32(7.5)} if op.endswith("V3") else {})


@generator("RGBToHSV HSVToRGB AdjustHue AdjustSaturation AdjustContrastv2")
def colours(draw: Draw, op: str) -> Arguments:
    channels = draw.integer(1, 5) if op == "AdjustContrastv2" else 3
    dtype = np.float32 if op.startswith("Adjust") else draw.dtype(op)
    x = draw.tensor(dtype, (*draw.shape(2, 3), channels), 0, 1)
    if draw.flip(0.3):
        x = (np.round(x * 2) / 2).astype(dtype)
    name = {"AdjustHue": "delta", "AdjustSaturation": "scale"}.get(op, "contrast_factor")
    amount = draw.tensor(np.float32, (), -1, 1 if op == "AdjustHue" else 3)
    return {"images": x} | ({name: amount} if op.startswith("Adjust") else {})


@generator("DrawBoundingBoxes DrawBoundingBoxesV2", checks_inputs=False)
def drawing(draw: Draw, op: str) -> Arguments:
    shape = (draw.size(3), side(draw), side(draw), draw.choice([1, 3, 4]))
    boxes = draw.tensor(np.float32, (shape[0], draw.size(14), 4), -0.5, 1.5)
    colours = {"colors": draw.tensor(np.float32, (draw.size(), 4))} if op.endswith("V2") else {}
    return {"images": draw.tensor(draw.dtype(op), shape), "boxes": boxes} | colours


@generator(
    "NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4",
    "NonMaxSuppressionV5 NonMaxSuppressionWithOverlaps",
)
def suppression(draw: Draw, op: str) -> Arguments:
    count = draw.size(draw.choice([8, 300]))
    scores = draw.tensor(np.float32, (count,), 0, 1)
    threshold, least = draw.tensor(np.float32, (2,), 0, 0.8)
    arguments = {
        "scores": scores.round(1) if draw.flip() else scores,
        "max_output_size": np.int32(draw.size(40)),
    }
    if op.endswith("Overlaps"):
        overlaps = draw.tensor(np.float32, (count, count), 0, 1)
        arguments |= {"overlaps": overlaps, "overlap_threshold": threshold}
        return arguments | {"score_threshold": least}
    version = int(op[-1]) if op[-1].isdigit() else 1
    arguments["boxes"] = draw.tensor(np.float32, (count, 4))
    arguments["iou_threshold"] = threshold if version > 1 else float(threshold)
    later = {
        "score_threshold": least,
        "pad_to_max_output_size": draw.flip(),
        "soft_nms_sigma": np.float32(draw.choice([0, 0.5])),
    }
    return arguments | dict(list(later.items())[: max(version - 2, 0)])


@generator("CombinedNonMaxSuppression", checks_inputs=False)
def combined_suppression(draw: Draw, op: str) -> Arguments:
    batch, count, classes = draw.size(3), draw.size(60), draw.integer(1, 4)
    return {
        "boxes": draw.tensor(np.float32, (batch, count, draw.choice([1, classes]), 4), -0.2, 1.2),
        "scores": draw.tensor(np.float32, (batch, count, classes), 0, 1),
        "max_output_size_per_class": np.int32(draw.integer(1, 9)),
        "max_total_size": np.int32(draw.integer(1, 20)),
        "iou_threshold": draw.tensor(np.float32, (), 0, 1),
        "score_threshold": draw.tensor(np.float32, (), 0, 1),
        "pad_per_class": draw.flip(),
        "clip_boxes": draw.flip(),
    }


@generator(
    "FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel",
    checks_inputs=False,
)
def fake_quant(draw: Draw, op: str) -> Arguments:
    x = draw.tensor(np.float32, draw.shape(1, 4))
    shape = x.shape[-1:] if op.endswith("Channel") else ()
    low = draw.tensor(np.float32, shape, -4, 1)
    high = np.asarray(low + draw.tensor(np.float32, shape, 0.1, 6))
    bounds = (float(low), float(high)) if op.endswith("Args") else (low, high)
    levels = {"num_bits": draw.integer(2, 16), "narrow_range": draw.flip()}
    return {"inputs": x, "min": bounds[0], "max": bounds[1]} | levels


@generator(
    "QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4", checks_inputs=False
)
def round_trip(draw: Draw, op: str) -> Arguments:
    x = draw.tensor(draw.dtype(op), tuple(max(size, 1) for size in draw.shape(1, 4)))
    axis, bits = draw.integer(-1, x.ndim - 1), draw.integer(2, 8)
    shape = () if axis < 0 else (x.shape[axis],)
    arguments = {
        "input": x,
        "input_min": draw.tensor(x.dtype, shape, -4, 0),
        "input_max": draw.tensor(x.dtype, shape, 0, 4),
        "axis": axis,
        **{name: draw.flip() for name in ("signed_input", "range_given", "narrow_range")},
    }
    if op.endswith("V3"):
        return arguments | {"num_bits": np.int32(bits)}
    return arguments | {"num_bits": bits, "round_mode": draw.choice(["HALF_TO_EVEN", "HALF_UP"])}


@generator("ExtractGlimpse ExtractGlimpseV2", checks_inputs=False)
def glimpse(draw: Draw, _op: str) -> Arguments:
    shape = tuple(draw.integer(1, most) for most in (3, 9, 9, 3))
    normalized = draw.flip()
    return {
        "input": draw.tensor(np.float32, shape),
        "size": draw.tensor(np.int32, (2,), 1, 6),
        "offsets": draw.tensor(np.float32, (shape[0], 2)) / (4 if normalized else 1),
        "centered": draw.flip(),
        "normalized": normalized,
        "uniform_noise": False,
        "noise": "zero",
    }
