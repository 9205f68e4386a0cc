"""The chance that a report's 95% interval for an effect leaves out zero."""

import math
from bisect import bisect_left
from typing import Final, NamedTuple

from scipy import special

from gazelock.recordings.analysis.scoring import Z_95

MOST_PARTICIPANTS: Final = 1000
MOST_TRIALS: Final = 100_000
FEWEST_PARTICIPANTS: Final = 3
FEWEST_TRIALS: Final = 20


class Assumptions(NamedTuple):
    effect_points: float
    spread_points: float
    """SD of the true effect between people."""
    trial_sd_points: float
    """One person's standard error, times the root of their session's valid trials."""

    def power(self, trials: int, participants: int) -> float:
        """One participant is tested over trials, for their own effect. Several are tested by their mean."""
        if participants == 1:
            return float(
                special.ndtr(abs(self.effect_points) * math.sqrt(trials) / self.trial_sd_points - Z_95)
            )
        variance = (self.spread_points**2 + self.trial_sd_points**2 / trials) / participants
        degrees, shift = participants - 1, abs(self.effect_points) / math.sqrt(variance)
        # The non-central distribution gives NaN far into its tail.
        return float(1 - special.nctdtr(degrees, min(shift, 30), special.stdtrit(degrees, 0.975)))

    def participants_needed(self, trials: int, power: float) -> int | None:
        counts = range(FEWEST_PARTICIPANTS, MOST_PARTICIPANTS + 1)
        return next((count for count in counts if self.power(trials, count) >= power), None)

    def trials_needed(self, power: float) -> int | None:
        """For one person who has the mean effect."""
        counts = range(FEWEST_TRIALS, MOST_TRIALS + 1)
        place = bisect_left(counts, power, key=lambda trials: self.power(trials, 1))
        return counts[place] if place < len(counts) else None
