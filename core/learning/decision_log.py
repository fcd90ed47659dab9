"""How an ad was chosen. It travels in the signed token and is stored with the impression, so it is small."""

import msgspec

SUBJECT_SCALE = 127


class DecisionLog(msgspec.Struct, frozen=True, array_like=True):
    """New fields go last, with defaults: a stored log outlives the code that wrote it."""

    policy: str
    model: int  # the click model's version; 0 is the prior
    propensity: float  # the chance of this choice among the contenders; NaN where it isn't known
    position: int
    pattern: int | None  # as the model saw it, which for some campaigns is from the page alone
    features: bytes  # little-endian float16: the predicted click rate, then `FEATURES`
    subject: bytes  # int8, by `SUBJECT_SCALE`


encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(DecisionLog).decode
