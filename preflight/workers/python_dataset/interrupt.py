"""Let Ctrl-C end a stream between two samples, so that the facts so far stay whole."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Interrupted(Exception):
    """The user pressed Ctrl-C."""


@contextmanager
def deferred_interrupt() -> Iterator[Callable[[], None]]:
    """Gives a function that raises Interrupted once Ctrl-C was pressed.

    A second Ctrl-C raises KeyboardInterrupt at once. A caller's own handler stays in place.
    """
    was_pressed = False

    def note_press(number: int, frame: object) -> None:
        nonlocal was_pressed
        if was_pressed:
            raise KeyboardInterrupt
        was_pressed = True

    def raise_if_pressed() -> None:
        if was_pressed:
            raise Interrupted

    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) != signal.default_int_handler:
        yield raise_if_pressed
        return
    signal.signal(signal.SIGINT, note_press)
    try:
        yield raise_if_pressed
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
