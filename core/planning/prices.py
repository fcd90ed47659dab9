"""Shadow prices: one for each limited campaign, at which the serving draw gives it its share of the slots.

They are the dual variables of the allocation problem, smoothed by the draw's softmax, as in SHALE (arXiv
1203.3619) and RCPacing (arXiv 2312.06174). They are found by iterative scaling at falling temperatures.
"""

import numpy as np

from core.common.arrays import Floats, Mask

_COOLING, _MOST_STAGES, _ROUNDS = 2.0, 14, 25
_HASTE = 1.5
_MOST_LOG_STEP = 25.0  # in one stage, which keeps single precision in range


def shadow_prices(
    values: Floats,
    otherwise: Floats,
    weights: Floats,
    usage: Floats,
    targets: Floats,
    burdens: Floats,
    is_booked: Mask,
    temperature: float,
) -> tuple[Floats, Floats]:
    """`values`, `usage` and `burdens` are by slot and campaign. Minus infinity is the value of no entry.

    `otherwise` is what each slot is worth to all other demand, `usage` what an impression takes of the
    campaign's target, and `burdens` the multiple of its price that it pays there. Only a booking's price may
    be negative. Returns the prices, and each campaign's chance of each slot at them.
    """
    margins = (values - otherwise[:, None]).astype(np.float32)
    admitted = np.isfinite(margins)
    known = np.where(admitted, margins, 0)
    counts, can_move = admitted.sum(axis=0).clip(1), admitted.any(axis=0)
    prices = known.sum(axis=0, dtype=float) / counts
    spread = float(np.sqrt(((known - prices) ** 2 * admitted).sum(axis=0) / counts).max(initial=0))
    prices = np.where(is_booked, prices, prices.clip(0))
    hottest = max(spread, 8 * temperature)
    stages = min(_MOST_STAGES, int(np.log(hottest / temperature) / np.log(_COOLING)) + 1)
    weights, usage, burdens = (each.astype(np.float32) for each in (weights, usage, burdens))
    for heat in (*np.geomspace(hottest, temperature, stages + 1), temperature):
        bids = (margins - prices.astype(np.float32) * burdens) / np.float32(heat)
        top = bids.max(axis=1, initial=0)
        odds, rest = np.exp((bids - top[:, None]).clip(-60)) * admitted, np.exp(-top.clip(max=60))
        used = odds * usage
        burden = ((weights @ (used * burdens) + 1e-30) / (weights @ used + 1e-30)).astype(float)
        most = np.where(is_booked, _MOST_LOG_STEP, (prices * burden / heat).clip(max=_MOST_LOG_STEP))
        logs = np.zeros(len(prices))
        for _ in range(_ROUNDS):
            scales = np.exp(logs).astype(np.float32)
            got = scales * ((weights / (odds @ scales + rest)) @ used)
            steps = np.log((targets + 1e-30) / (got.astype(float) + 1e-30)).clip(-3, 3)
            logs = np.minimum((logs + _HASTE * steps * can_move).clip(-_MOST_LOG_STEP), most)
        prices -= heat * logs / burden
    return prices, odds * scales / (odds @ scales + rest)[:, None]
