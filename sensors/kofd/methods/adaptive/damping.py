"""How much of their trends the forecasts may use.

The filter keeps no covariance of the trends, so with a strong trend it takes every error to grow
from step to step. Where sensors are tied, it then finds large errors in tiny disagreements, spreads
them over those unread, and runs away. Two guards prevent that. Neither acts on most networks.
"""

from kofd.arrays import Array, Floats
from kofd.methods.adaptive.compiling import inner
from kofd.methods.adaptive.dynamics import TREND
from kofd.methods.adaptive.filtering import was_read
from kofd.methods.adaptive.state import Record

DETERMINED = 0.15  # the mean of `apart` below which trends are off; at twice this they are whole
STRONG_TREND = 0.35  # a weaker coefficient is too small to feed a runaway
RECENT_RATE = 0.3  # a runaway doubles in a few steps
USUAL_RATE = 0.02  # outlasts a turning point, at which holding is exact by luck
DAMPING_RATE = 0.2  # ends a runaway within about ten steps, and forgives one bad step
RECOVERY_RATE = 0.0002  # slow, since what ran away once will do so again
SPENT = 0.9  # a damping beyond which the trends cannot be what is wrong
LOOSENING = 0.05  # of each variance, a step


@inner()
def compare_with_holding(sensor: Record, network: Record, value: float) -> None:
    """Count how far a reading lies from its forecast, and from the reading before it."""
    network.forecast_loss += ((value - sensor.forecast) / sensor.scale.std) ** 2
    network.holding_loss += ((value - sensor.reading) / sensor.scale.std) ** 2
    sensor.reading = value


@inner()
def is_exposed(sensors: Array, network: Record) -> bool:
    """A runaway needs a strong trend, and a sensor that goes unread."""
    if network.shared[TREND] > STRONG_TREND:
        for j in range(len(sensors)):
            if sensors[j].scale.varied > 0 and not was_read(sensors[j]):
                return True
    return False


@inner()
def damp(network: Record, exposed: bool) -> bool:
    """Once a step: damp the trends of an exposed network while it does worse than holding.

    Return whether the forecasts still lose with the trends gone.
    """
    network.usual_loss += USUAL_RATE * (network.holding_loss - network.usual_loss)
    is_losing = network.forecast_loss > max(network.holding_loss, network.usual_loss)
    is_running_away = is_losing and exposed
    if is_running_away:
        network.damping += DAMPING_RATE * (1 - network.damping)
    network.damping *= 1 - RECOVERY_RATE
    network.forecast_loss *= 1 - RECENT_RATE
    network.holding_loss *= 1 - RECENT_RATE
    return bool(is_running_away and network.damping > SPENT)


@inner()
def loosen(error: Floats, noise: Floats) -> None:
    """Give each sensor some variance of its own, to undo false ties that a runaway has taught."""
    for j in range(len(noise)):
        error[j, j] *= 1 + LOOSENING
        noise[j, j] *= 1 + LOOSENING


@inner()
def trend_share(sensors: Array, network: Record) -> float:
    """Unread sensors that the readings all but determine have nothing to gain from a trend."""
    apart = active = 0.0
    for j in range(len(sensors)):
        sensor = sensors[j]
        if sensor.scale.varied > 0:
            apart, active = apart + sensor.apart, active + 1
    needed = max(apart / (active * DETERMINED) - 1, 0.0)
    return float(min(needed, 1 - network.damping))
