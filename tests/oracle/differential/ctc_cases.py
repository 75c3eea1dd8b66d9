"""The CTC decoders."""

import numpy as np
from drawing import Arguments, Draw, generator


@generator("CTCGreedyDecoder CTCBeamSearchDecoder", checks_inputs=False)
def decoder(draw: Draw, op: str) -> Arguments:
    steps, batch, classes = draw.integer(1, 30), draw.integer(1, 4), draw.integer(1, 12)
    spread = draw.choice([0.5, 4, 12])
    arguments: Arguments = {
        "inputs": draw.tensor(draw.dtype(op), (steps, batch, classes), -spread, spread),
        "sequence_length": draw.tensor(np.int32, (batch,), 0, steps),
        "merge_repeated": draw.flip(),
    }
    if op == "CTCGreedyDecoder":
        return arguments | {"blank_index": draw.integer(-classes, classes - 1)}
    width = draw.choice([1, 2, 3, 5, 10, 100])
    return arguments | {"beam_width": width, "top_paths": draw.integer(1, min(width, 3))}
