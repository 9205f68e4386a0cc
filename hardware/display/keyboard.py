"""Key presses, each with the time it went down."""

from psychopy import event
from psychopy.hardware import keyboard

from gazelock.hardware.clock import Clock


class Keyboard:
    """Reads Psychtoolbox's queues directly: PsychoPy's `getKeys` can lose a short press between two polls.

    Without Psychtoolbox the window's own events are used, and they are timed only to the frame.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.backend = "ptb" if keyboard.havePTB else "event"
        self._queues = []
        if keyboard.havePTB:
            from psychtoolbox import GetSecs, hid

            self._ptb_now_s = GetSecs
            self._queues = [hid.Keyboard(index) for index in hid.get_keyboard_indices()[0]]
            for queue in self._queues:
                queue.queue_start()
            if not self._queues:
                self.backend = "event"

    def presses(self) -> list[tuple[str, float]]:
        if self.backend == "event":
            return [(name, self._clock.now_s()) for name in event.getKeys()]
        presses = []
        for queue in self._queues:
            while queue.flush():
                change, _ = queue.queue_get_event()
                if change["Pressed"]:
                    # Its clock is the wall clock on Linux, so only the age of a press carries over.
                    age_s = self._ptb_now_s() - change["Time"]
                    presses.append(
                        (keyboard.keyNames.get(int(change["Keycode"]), ""), self._clock.now_s() - age_s)
                    )
        return sorted(presses, key=lambda press: press[1])

    def close(self) -> None:
        for queue in self._queues:
            queue.queue_stop()
