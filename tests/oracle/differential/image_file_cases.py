"""Ops that decode image files, on files that Pillow writes, and those that encode them."""

import base64
from io import BytesIO

import numpy as np
from drawing import Arguments, Array, Draw, generator
from PIL import Image, PngImagePlugin


def smooth_image(draw: Draw, size: tuple[int, int]) -> Image.Image:
    return Image.fromarray(draw.tensor(np.uint8, (5, 6, 4), 0, 255)).resize(size)


def write_jpeg(draw: Draw, image: Image.Image, file: BytesIO) -> None:
    options = {"progressive": draw.flip(), "subsampling": draw.integer(0, 2)}
    image.convert(draw.choice(["L", "RGB", "RGB", "CMYK"])).save(file, "JPEG", **options)


def write_png(draw: Draw, image: Image.Image, file: BytesIO) -> None:
    chunks = PngImagePlugin.PngInfo()
    if draw.flip(0.3):
        chunks.add(b"gAMA", (45455).to_bytes(4))
    mode = draw.choice(["1", "L", "LA", "P", "RGB", "RGBA", "I;16"])
    deep = Image.fromarray(draw.tensor(np.uint16, image.size, 0, 65535))
    (deep if mode == "I;16" else image.convert(mode)).save(file, "PNG", pnginfo=chunks)


def write_gif(draw: Draw, image: Image.Image, file: BytesIO) -> None:
    """Later frames change a part of the image, so Pillow crops them and leaves pixels undrawn."""
    frames = [image.convert(draw.choice(["L", "RGB", "RGBA"]))]
    for _ in range(draw.choice([0, 0, 1, 3])):
        frames.append(frames[-1].copy())
        patch = smooth_image(draw, (draw.integer(1, 9), draw.integer(1, 9)))
        frames[-1].paste(patch, (draw.integer(0, 20), draw.integer(0, 20)))
    options = {"interlace": draw.flip(), "optimize": draw.flip(), "disposal": draw.integer(0, 2)}
    if draw.flip(0.3):
        options["transparency"] = 0
    frames[0].save(file, "GIF", save_all=len(frames) > 1, append_images=frames[1:], **options)


def write_bmp(draw: Draw, image: Image.Image, file: BytesIO) -> None:
    image.convert(draw.choice(["1", "L", "P", "RGB", "RGB", "RGBA"])).save(file, "BMP")
    if draw.flip(0.3):  # A negative height puts the top row first.
        file.seek(22)
        file.write((-image.height).to_bytes(4, "little", signed=True))


def image_file(draw: Draw, op: str, size: tuple[int, int] | None = None) -> Array:
    """Mostly of the format in the op's name."""
    writers = {"Jpeg": write_jpeg, "Png": write_png, "Gif": write_gif, "Bmp": write_bmp}
    named = [writer for name, writer in writers.items() if name in op]
    write = draw.choice(named if named and draw.flip(0.7) else list(writers.values()))
    file = BytesIO()
    write(draw, smooth_image(draw, size or (draw.integer(1, 40), draw.integer(1, 40))), file)
    is_cut = write != write_gif and draw.flip(0.1)  # TensorFlow makes up the rest of a GIF file.
    return np.array(file.getvalue()[: 60 if is_cut else None], object)


def jpeg_options(draw: Draw) -> Arguments:
    return {
        "channels": draw.choice([0, 0, 1, 3, 3, 4]),
        "ratio": draw.choice([1, 1, 2, 4, 8]),
        "fancy_upscaling": draw.flip(),
        "dct_method": draw.choice(["", "INTEGER_FAST", "INTEGER_ACCURATE"]),
    }


@generator("DecodeJpeg DecodePng DecodeImage DecodeBmp DecodeGif")
def decode(draw: Draw, op: str) -> Arguments:
    arguments: Arguments = {"contents": image_file(draw, op)}
    if op == "DecodeJpeg":
        return arguments | jpeg_options(draw)
    if op != "DecodeGif":
        arguments["channels"] = draw.choice([0, 0, 1, 3, 4])
    if op == "DecodeImage":
        arguments["expand_animations"] = draw.flip()
    if op in ("DecodeImage", "DecodePng"):
        arguments["dtype"] = draw.dtype(op, "dtype")
    # TensorFlow cannot widen the samples of a BMP file whose top row is first.
    if arguments["contents"].item().startswith(b"BM") and arguments["contents"].item()[25]:
        arguments.pop("dtype", None)
    return arguments


@generator("DecodeAndCropJpeg")
def decode_and_crop(draw: Draw, op: str) -> Arguments:
    width, height, options = draw.integer(1, 90), draw.integer(1, 90), jpeg_options(draw)
    sides = [-(-side // options["ratio"]) for side in (height, width)]
    corner = [draw.integer(0, side - 1) for side in sides]
    sizes = [draw.integer(1, side - at) for side, at in zip(sides, corner, strict=True)]
    window = np.array(corner + sizes, np.int32)
    return {"contents": image_file(draw, op, (width, height)), "crop_window": window} | options


@generator("ExtractJpegShape")
def jpeg_shape(draw: Draw, op: str) -> Arguments:
    return {"contents": image_file(draw, op), "output_type": draw.index_type()}


def pixels(draw: Draw, channels: int) -> Array:
    image = smooth_image(draw, (draw.integer(1, 70), draw.integer(1, 70)))
    return np.asarray(image)[:, :, :channels]


@generator("EncodePng", checks_inputs=False)
def encode_png(draw: Draw, op: str) -> Arguments:
    image = pixels(draw, draw.integer(1, 4))
    image = image if draw.flip() else image.astype(np.uint16) * 251
    image = np.stack([image, image[::-1]]) if draw.flip(0.3) else image
    return {"image": image, "compression": draw.integer(-1, 9)}


@generator("EncodeJpeg EncodeJpegVariableQuality")
def encode_jpeg(draw: Draw, op: str) -> Arguments:
    image, quality = pixels(draw, draw.choice([1, 3, 3, 3, 4])), draw.integer(0, 100)
    if op != "EncodeJpeg":
        return {"images": image, "quality": np.int32(quality)}
    return {
        "image": image,
        "quality": quality,
        "format": draw.choice(["", "", "rgb", "grayscale"]),
        "density_unit": draw.choice(["in", "cm"]),
        "x_density": draw.integer(1, 600),
        "y_density": draw.integer(1, 600),
        "xmp_metadata": draw.choice(["", "<x:xmpmeta/>"]),
    } | {name: draw.flip() for name in ("progressive", "optimize_size", "chroma_downsampling")}


@generator("EncodeBase64 DecodeBase64")
def as_text(draw: Draw, op: str) -> Arguments:
    strings = [draw.rng.bytes(draw.integer(0, 9)) for _ in range(draw.size())]
    if op == "EncodeBase64":
        return {"input": np.array(strings, object), "pad": draw.flip()}
    texts = [base64.urlsafe_b64encode(string) for string in strings]
    return {"input": np.array([t if draw.flip() else t.rstrip(b"=") for t in texts], object)}
