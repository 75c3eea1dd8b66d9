"""Ops that decode image files, on files that Pillow writes."""

from io import BytesIO

import numpy as np
from drawing import Arguments, Array, Draw, generator
from PIL import Image, PngImagePlugin


def image_file(draw: Draw) -> Array:
    size = (draw.integer(1, 40), draw.integer(1, 40))
    image = Image.fromarray(draw.tensor(np.uint8, (5, 6, 4), 0, 255)).resize(size)
    file = BytesIO()
    if draw.flip():
        options = {"progressive": draw.flip(), "subsampling": draw.integer(0, 2)}
        image.convert(draw.choice(["L", "RGB", "RGB", "CMYK"])).save(file, "JPEG", **options)
    else:
        chunks = PngImagePlugin.PngInfo()
        if draw.flip(0.3):
            chunks.add(b"gAMA", (45455).to_bytes(4))
        mode = draw.choice(["1", "L", "LA", "P", "RGB", "RGBA", "I;16"])
        deep = Image.fromarray(draw.tensor(np.uint16, size, 0, 65535))
        (deep if mode == "I;16" else image.convert(mode)).save(file, "PNG", pnginfo=chunks)
    return np.array(file.getvalue()[: draw.choice([None] * 9 + [60])], object)


@generator("DecodeJpeg DecodePng DecodeImage")
def decode(draw: Draw, op: str) -> Arguments:
    arguments: Arguments = {"contents": image_file(draw), "channels": draw.choice([0, 1, 3, 4])}
    if op == "DecodeJpeg":
        method = draw.choice(["", "INTEGER_FAST", "INTEGER_ACCURATE"])
        ratio = draw.choice([1, 1, 2, 4, 8])
        return arguments | {"ratio": ratio, "fancy_upscaling": draw.flip(), "dct_method": method}
    return arguments | {"dtype": draw.dtype(op, "dtype")}
