"""From the phone's clock to the session's."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Final, NamedTuple

import numpy as np

TICK_S: Final = 0.001
KEPT_ROUNDS: Final = 120
# Until the rounds span long enough to measure drift, the fit leans towards none.
LIKELY_DRIFT: Final = 3e-4
LEAST_UNCERTAINTY_S: Final = 1e-4
LARGEST_SURPRISE_S: Final = 0.003

FASTEST_SLEW: Final = 0.002
LARGEST_SLEWED_S: Final = 0.02
LONGEST_DISPUTE_S: Final = 10.0


class Echo(NamedTuple):
    sent_s: float
    phone_s: float
    """Cut down to a whole millisecond."""
    received_s: float


class ClockFit:
    """A line through rounds of Time Echo: session time = phone time + offset."""

    def __init__(self) -> None:
        self._rounds: deque[tuple[float, float, float]] = deque(maxlen=KEPT_ROUNDS)
        self._at_phone_s = self._offset_s = self._slope = 0.0
        self.uncertainty_s = math.inf
        self.rounds = self.steps = 0

    @property
    def drift_ppm(self) -> float:
        """How much faster the phone's clock runs."""
        return -1e6 * self._slope

    def to_session_s(self, phone_s: float) -> float:
        return phone_s + self._offset_s + self._slope * (phone_s - self._at_phone_s)

    def to_phone_s(self, time_s: float) -> float:
        return self._at_phone_s + (time_s - self._offset_s - self._at_phone_s) / (1 + self._slope)

    def add(self, echoes: Sequence[Echo]) -> None:
        """Each echo bounds the offset on both sides, so a slow one costs nothing, unlike in a mean."""
        lowest_s = max(echo.sent_s - echo.phone_s - TICK_S for echo in echoes)
        highest_s = min(echo.received_s - echo.phone_s for echo in echoes)
        if lowest_s > highest_s + TICK_S:
            return  # The phone's clock was set during the round.
        phone_s, offset_s = echoes[len(echoes) // 2].phone_s, (lowest_s + highest_s) / 2
        uncertainty_s = max((highest_s - lowest_s) / 2, LEAST_UNCERTAINTY_S)
        if self._rounds:
            allowed_s = uncertainty_s + self.uncertainty_s + LARGEST_SURPRISE_S
            if abs(self.to_session_s(phone_s) - phone_s - offset_s) > allowed_s:
                self._rounds.clear()
                self.steps += 1
        self._rounds.append((phone_s, offset_s, uncertainty_s))
        self.rounds += 1
        times_s, offsets_s, uncertainties_s = np.array(self._rounds).T
        weights = uncertainties_s**-2
        since_s, change_s = times_s - phone_s, offsets_s - offset_s
        mid_s, mid_change_s = np.average(since_s, weights=weights), np.average(change_s, weights=weights)
        spread = weights @ (since_s - mid_s) ** 2 + LIKELY_DRIFT**-2
        self._slope = float(weights @ ((since_s - mid_s) * (change_s - mid_change_s)) / spread)
        self._at_phone_s, self._offset_s = phone_s + float(mid_s), offset_s + float(mid_change_s)
        self.uncertainty_s = float(uncertainties_s.min())


class Timeline:
    """Session times for one stream, without the steps that each new report or fit would bring.

    Times follow the stream's own counter, and are steered gently towards the fitted clock.
    """

    def __init__(self) -> None:
        self._offset_s: float | None = None
        self._last_s = self._interval_s = self._agreed_s = 0.0
        self._jumped_s = -math.inf

    def time_s(self, stream_s: float, fitted_s: float, now_s: float, lost_before: int = 0) -> float:
        if self._offset_s is None:
            self._offset_s, self._last_s, self._agreed_s = fitted_s - stream_s, stream_s, now_s
        elapsed_s, self._last_s = stream_s - self._last_s, stream_s
        if abs(elapsed_s - self._interval_s * (lost_before + 1)) > LARGEST_SLEWED_S:
            self._jumped_s = now_s
        self._interval_s = elapsed_s / (lost_before + 1)
        error_s = fitted_s - stream_s - self._offset_s
        if abs(error_s) <= LARGEST_SLEWED_S:
            most_s = FASTEST_SLEW * abs(elapsed_s)
            self._offset_s += min(max(error_s, -most_s), most_s)
            self._agreed_s = now_s
        # When the phone's clock is set, the stream and Time Echo tell of it at different moments. That
        # passes, so the fit wins only if it lasts, or if the counter itself has jumped.
        elif now_s - self._jumped_s < LONGEST_DISPUTE_S or now_s - self._agreed_s > LONGEST_DISPUTE_S:
            self._offset_s += error_s
        return stream_s + self._offset_s
