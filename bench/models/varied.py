"""Networks of kinds that keras.applications lacks, after the papers that their names recall."""

from typing import Any

from keras import layers, ops


def unit(x: Any, channels: int, size: int = 1, activation: Any = "relu", **options: Any) -> Any:
    """A convolution, a batch norm and an activation."""
    x = layers.Conv2D(channels, size, padding="same", use_bias=False, **options)(x)
    return layers.Activation(activation)(layers.BatchNormalization()(x))


def depthwise(x: Any, size: int = 3, strides: int = 1, **options: Any) -> Any:
    x = layers.DepthwiseConv2D(size, strides, "same", use_bias=False, **options)(x)
    return layers.BatchNormalization()(x)


def joined(*parts: Any) -> Any:
    return layers.Concatenate()(list(parts))


def classes(x: Any) -> Any:
    return layers.Dense(100)(layers.GlobalAveragePooling2D()(x))


def shufflenet(x: Any) -> Any:
    x = layers.MaxPooling2D(3, 2, "same")(unit(x, 24, 3, strides=2))
    for half, blocks in ((58, 4), (116, 8), (232, 4)):
        for block in range(blocks):
            kept, x = ops.split(x, 2, -1) if block else (unit(depthwise(x, 3, 2), half), x)
            x = joined(kept, unit(depthwise(unit(x, half), 3, 1 if block else 2), half))
            groups = layers.Permute((1, 2, 4, 3))(layers.Reshape((*x.shape[1:3], 2, half))(x))
            x = layers.Reshape(x.shape[1:])(groups)
    return classes(unit(x, 1024))


def squeezenet(x: Any) -> Any:
    x = layers.Conv2D(64, 3, 2, activation="relu")(x)
    for block, width in enumerate((16, 16, 32, 32, 48, 48, 64, 64)):
        x = layers.MaxPooling2D(3, 2)(x) if block in (0, 2, 4) else x
        x = unit(x, width)
        x = joined(unit(x, 4 * width), unit(x, 4 * width, 3))
    return layers.GlobalAveragePooling2D()(unit(x, 1000))


def ghostnet(x: Any) -> Any:
    def ghost(x: Any, channels: int, activation: Any) -> Any:
        x = unit(x, channels // 2, 1, activation)
        return joined(x, layers.Activation(activation)(depthwise(x)))

    x = unit(x, 16, 3, strides=2)
    for wide, narrow, size in ((72, 24, 3), (120, 40, 5), (200, 80, 3), (672, 160, 5)):
        x = ghost(depthwise(ghost(x, wide, "relu"), size, 2), narrow, None)
        for _ in range(2):
            x += ghost(ghost(x, wide, "relu"), narrow, None)
    return classes(unit(x, 960))


def resnext(x: Any) -> Any:
    x = layers.MaxPooling2D(3, 2, "same")(unit(x, 64, 7, strides=2))
    for width in (128, 256, 512, 1024):
        for block in range(2):
            strides = 2 if block == 0 and width > 128 else 1
            skip = x if block else unit(x, 2 * width, 1, None, strides=strides)
            x = unit(unit(x, width), width, 3, groups=32, strides=strides)
            x = ops.relu(unit(x, 2 * width, 1, None) + skip)
    return classes(x)


def yolo(x: Any) -> Any:
    def partial_stage(x: Any, channels: int) -> Any:
        kept, x = (unit(x, channels // 2, 1, "silu") for _ in range(2))
        x += unit(unit(x, channels // 2, 1, "mish"), channels // 2, 3, "silu")
        return unit(joined(kept, x), channels, 1, "leaky_relu")

    x, levels = unit(x, 16, 6, "silu", strides=2), []
    for channels in (32, 64, 128, 256):
        x = partial_stage(unit(x, channels, 3, "silu", strides=2), channels)
        levels.append(x)
    x = unit(joined(x, *(layers.MaxPooling2D(size, 1, "same")(x) for size in (5, 9, 13))), 256)
    boxes = []
    for level in levels[2:0:-1]:
        x = partial_stage(joined(layers.UpSampling2D()(x), level), level.shape[-1])
        boxes.append(layers.Reshape((-1, 85))(layers.Conv2D(255, 1, activation="sigmoid")(x)))
    return ops.concatenate(boxes, 1)


def deeplab(image: Any) -> Any:
    x = unit(image, 32, 3, strides=2)
    for channels, strides, rate in ((64, 2, 1), (128, 2, 1), (192, 1, 2), (256, 1, 4)):
        x = unit(ops.relu6(depthwise(x, 3, strides, dilation_rate=rate)), channels)
    x = unit(joined(*(unit(x, 64, 3, dilation_rate=rate) for rate in (1, 6, 12))), 128)
    return ops.softmax(layers.Resizing(*image.shape[1:3])(layers.Conv2D(21, 1)(x)))


def stylizer(x: Any) -> Any:
    def reflected(x: Any, channels: int, size: int, strides: int = 1) -> Any:
        x = ops.pad(x, [(0, 0), *[(size // 2,) * 2] * 2, (0, 0)], "reflect")
        return layers.GroupNormalization(-1)(layers.Conv2D(channels, size, strides)(x))

    for channels, size, strides in ((16, 9, 1), (32, 3, 2), (64, 3, 2)):
        x = ops.relu(reflected(x, channels, size, strides))
    for _ in range(3):
        x += reflected(ops.relu(reflected(x, 64, 3)), 64, 3)
    for channels in (32, 16):
        x = ops.relu(reflected(layers.UpSampling2D()(x), channels, 3))
    return layers.Conv2D(3, 9, padding="same", activation="tanh")(x)


def denoiser(x: Any) -> Any:
    def residual(x: Any, channels: int) -> Any:
        skip = layers.Conv2D(channels, 1)(x)
        for _ in range(2):
            x = layers.Conv2D(channels, 3, padding="same")(
                ops.silu(layers.GroupNormalization(8)(x))
            )
        return x + skip

    top = residual(layers.Conv2D(48, 3, padding="same")(x), 48)
    x = residual(layers.AveragePooling2D(2)(top), 96)
    tokens = layers.Reshape((-1, 96))(x)
    x += layers.Reshape(x.shape[1:])(layers.MultiHeadAttention(2, 48)(tokens, tokens))
    x = layers.UpSampling2D(interpolation="bilinear")(x)
    return layers.Conv2D(4, 3, padding="same")(residual(joined(x, top), 48))


def generator(x: Any) -> Any:
    x = layers.Reshape((4, 4, 256))(layers.Dense(4096)(x))
    for channels in (128, 64, 32):
        x = layers.Conv2DTranspose(channels, 4, 2, "same")(x)
        x = ops.relu(layers.BatchNormalization()(x))
    return layers.Conv2DTranspose(3, 5, 2, "same", activation="tanh")(x)


def mixer(x: Any) -> Any:
    def perceptron(x: Any, hidden: int) -> Any:
        return layers.Dense(x.shape[-1])(layers.Dense(hidden, "gelu")(x))

    x = layers.Reshape((-1, 192))(layers.Conv2D(192, 16, 16)(x))
    turn = layers.Permute((2, 1))
    for _ in range(4):
        x += turn(perceptron(turn(layers.LayerNormalization()(x)), 96))
        x += perceptron(layers.LayerNormalization()(x), 768)
    return layers.Dense(100)(ops.mean(x, 1))


def wavenet(x: Any) -> Any:
    x, skips = layers.Conv1D(32, 2, padding="causal")(x), []
    for layer in range(10):
        gates = layers.Conv1D(64, 2, padding="causal", dilation_rate=2**layer)(x)
        signal, gate = ops.split(gates, 2, -1)
        skips.append(ops.tanh(signal) * ops.sigmoid(gate))
        x += layers.Conv1D(32, 1)(skips[-1])
    return layers.Conv1D(16, 1)(ops.relu(layers.Add()(skips)))


def conformer(x: Any) -> Any:
    x = layers.Conv1D(144, 3, 2, activation="relu")(x)
    for _ in range(3):
        x += 0.5 * layers.Dense(144)(layers.Dense(576, "silu")(layers.LayerNormalization()(x)))
        normal = layers.LayerNormalization()(x)
        x += layers.MultiHeadAttention(4, 36)(normal, normal)
        gated = ops.glu(layers.Conv1D(288, 1)(layers.LayerNormalization()(x)))
        mixed = layers.BatchNormalization()(layers.DepthwiseConv1D(31, padding="same")(gated))
        x += layers.Conv1D(144, 1)(ops.silu(mixed))
    return ops.log_softmax(layers.Dense(129)(x))


def pointnet(x: Any) -> Any:
    def widened(x: Any, *widths: int) -> Any:
        for width in widths:
            x = ops.relu(layers.BatchNormalization()(layers.Dense(width)(x)))
        return x

    turn = layers.Dense(9)(widened(ops.max(widened(x, 32, 64, 256), 1), 64))
    x = ops.matmul(x, layers.Reshape((3, 3))(turn))
    return layers.Dense(40)(widened(ops.max(widened(x, 64, 64, 512), 1), 256))


def unet_3d(x: Any) -> Any:
    def convolve(x: Any, channels: int) -> Any:
        return layers.Conv3D(channels, 3, padding="same", activation="relu")(x)

    top = convolve(convolve(x, 8), 16)
    x = convolve(convolve(layers.MaxPooling3D()(top), 32), 32)
    x = convolve(joined(layers.Conv3DTranspose(16, 2, 2)(x), top), 16)
    return layers.Conv3D(3, 1, activation="softmax")(x)


def lenet(x: Any) -> Any:
    for channels in (6, 16):
        x = layers.MaxPooling2D()(layers.Conv2D(channels, 5, activation="tanh")(x))
    return layers.Dense(10)(layers.Dense(84, "tanh")(layers.Flatten()(x)))


def reader(x: Any) -> Any:
    for channels in (16, 32, 48):
        x = layers.MaxPooling2D()(unit(x, channels, 3))
    x = layers.Reshape((x.shape[2], -1))(layers.Permute((2, 1, 3))(x))
    x = layers.Bidirectional(layers.GRU(96, return_sequences=True))(x)
    return layers.Dense(63)(layers.LSTM(96, return_sequences=True)(x))


NETWORKS = {
    network.__name__: network
    for network in (
        shufflenet,
        squeezenet,
        ghostnet,
        resnext,
        yolo,
        deeplab,
        stylizer,
        denoiser,
        generator,
        mixer,
        wavenet,
        conformer,
        pointnet,
        unet_3d,
        lenet,
        reader,
    )
}
