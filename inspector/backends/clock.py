"""Tests a driver's event times against the host's clock.

They should be nanoseconds. Rusticl 22 gives every launch 1, and Apple Silicon counts ticks of about 42 ns.
"""

from collections.abc import Callable, Sequence

#: A device's clock may run a little ahead of the host's, and consecutive events may overlap a little.
_LEEWAY = 1.25
#: Nanoseconds. An event time this long is well above the resolution of any timer.
_MEASURABLE = 1e6
#: Nanoseconds. In a launch this long, queueing it and waking the host are a small part.
_LONG = 30e6
#: A busy host can be late for one long launch, but hardly for this many.
_MOST_LONG_LAUNCHES = 3
_MOST_GROUPS = 1 << 24


def are_possible(event_times: Sequence[float], host_time: float) -> bool:
    """Whether launches that were queued and finished within `host_time` can have taken these times."""
    return all(time > 0 for time in event_times) and sum(event_times) <= host_time * _LEEWAY


def counts_nanoseconds(time_launch: Callable[[int], tuple[float, float]]) -> bool:
    """`time_launch(groups)` runs that many busy groups, and gives the time by the event and by the host.

    The host's time includes the driver's own work, so only a long launch shows that events run slow.
    """
    time_launch(1)  # A driver may finish compiling at the first launch.
    groups, long_launches, has_agreed = 1, 0, False
    while groups <= _MOST_GROUPS and long_launches < _MOST_LONG_LAUNCHES:
        event_time, host_time = time_launch(groups)
        if not 0 <= event_time <= host_time * _LEEWAY:
            return False
        if event_time >= max(_MEASURABLE, host_time / 2):
            if has_agreed:
                return True
            # A fast clock can agree once by chance, where the host was late. A longer launch gives it away.
            has_agreed = True
        elif host_time >= _LONG:
            long_launches += 1
        groups *= 2 if long_launches and not has_agreed else 4
    return False
