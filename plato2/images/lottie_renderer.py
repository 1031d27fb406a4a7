"""A program that draws Lottie frames: a job as JSON on standard input, premultiplied BGRA on standard output.

It runs as a process of its own, because rlottie crashes or never returns on some malformed animations.
"""

import json
import os
import sys
import threading
import time

TOO_SLOW = 3  # an exit status
_SECONDS_TO_JUDGE = 2  # after which the pace so far tells a hopeless file
_PATIENCE = 10  # times the limit, by the clock: a renderer that hangs may use no processor at all
_MEMORY = 2 * 1024**3


def main() -> None:
    from rlottie_python import LottieAnimation

    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if resource.getrlimit(resource.RLIMIT_DATA)[1] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    job = json.load(sys.stdin)
    width, height = job["size"]
    drawn: list[int] = []
    threading.Thread(target=_watch, args=(drawn, len(job["frames"]), job["seconds"]), daemon=True).start()
    animation = LottieAnimation.from_data(json.dumps(job["animation"]))
    if not animation.animation_p:
        sys.exit(1)
    for index in job["frames"]:
        sys.stdout.buffer.write(animation.lottie_animation_render(index, width=width, height=height))
        sys.stdout.buffer.flush()
        drawn.append(index)


def _watch(drawn: list[int], count: int, seconds: float) -> None:
    """Ends the process once it has used `seconds` of the processor, or is on course for twice as many."""
    end = time.monotonic() + _PATIENCE * seconds
    while (used := time.process_time()) < seconds and time.monotonic() < end:
        if used > _SECONDS_TO_JUDGE and used * count / (len(drawn) + 1) > 2 * seconds:
            break
        time.sleep(0.1)
    os._exit(TOO_SLOW)


if __name__ == "__main__":
    main()
