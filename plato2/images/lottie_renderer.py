"""A program that draws Lottie frames: a job as JSON on standard input, premultiplied BGRA on standard output.

It runs as a process of its own, because rlottie crashes or never returns on some malformed animations.
"""

import faulthandler
import json
import sys

_SECONDS_PER_FRAME = 10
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
    faulthandler.dump_traceback_later(_SECONDS_PER_FRAME, exit=True)
    animation = LottieAnimation.from_data(json.dumps(job["animation"]))
    if not animation.animation_p:
        sys.exit(1)
    for index in job["frames"]:
        faulthandler.dump_traceback_later(_SECONDS_PER_FRAME, exit=True)
        pixels = animation.lottie_animation_render(index, width=width, height=height)
        faulthandler.cancel_dump_traceback_later()  # the reader may take its time
        sys.stdout.buffer.write(pixels)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
