"""The work behind setup.sh: system libraries, .venv, and the build of Paddle that suits this machine."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from plato2.errors import UserError
from plato2.storage.files import content_hash, read_json, write_json
from plato2.system import machine


def say(message: str) -> None:
    print(f"plato2: {message}", file=sys.stderr, flush=True)


def run_as_root(command: str | None) -> bool:
    """Run a command that starts with `sudo` where it needs to, unless that would ask for a password."""
    if not command or (os.geteuid() and subprocess.call("sudo -n true 2>/dev/null", shell=True)):
        return False
    say(f"running {command}")
    return subprocess.call(command, shell=True, stdin=subprocess.DEVNULL) == 0


class Environment:
    """A checkout's .venv or .venv-serve. Its record says what is installed, and a mark stands while that changes."""

    def __init__(self, root: Path, serving: bool) -> None:
        self.root, self.folder = root, root / (".venv-serve" if serving else ".venv")
        self.pins = "constraints-serve.txt" if serving else "constraints.txt"
        self.python = self.folder / "bin" / "python"
        self.record, self.mark = self.folder / "setup.json", self.folder / "setup.unfinished"

    def update(self, build: str, extras: set[str]) -> None:
        state = read_json(self.record) if self.record.exists() else {}
        # pip cannot mend a package that it was killed in, and a moved environment's scripts point at the old place.
        if self.mark.exists() or not self.python.exists() or state.get("root", str(self.root)) != str(self.root):
            self.create()
            state = {}
        pins = [content_hash(self.root / name) for name in ("setup.py", self.pins)]
        extras = extras | set(state.get("extras", []))
        wanted = {"root": str(self.root), "pins": pins, "build": build, "extras": sorted(extras)}
        if build not in (state.get("build"), "none"):
            wanted["build"] = build = self.replace_paddle(build, state.get("build"))
        if state == wanted:
            return
        say(f"installing into {self.folder}; the first time takes a few minutes")
        project = f".[{','.join(sorted(extras))}]" if extras else "."
        smaller = ["--no-compile"] if build == "none" else []  # most of the packages' modules are never imported
        self.change("install", *smaller, "--constraint", self.pins, "--editable", project, build=build)
        write_json(self.record, wanted)

    def create(self) -> None:
        if not find_spec("ensurepip"):  # Debian packages it apart
            sudo = "sudo " if os.geteuid() else ""
            command = f"{sudo}apt-get update && {sudo}apt-get install -y python3.{sys.version_info.minor}-venv"
            if not run_as_root(command):
                raise UserError(f"this Python cannot make environments; run: {command}")
        self.mark.touch()
        self.record.unlink(missing_ok=True)
        for part in ("bin", "lib"):
            shutil.rmtree(self.folder / part, ignore_errors=True)
        venv.create(self.folder, symlinks=True, with_pip=True)
        self.mark.unlink()

    def replace_paddle(self, build: str, installed: str | None) -> str:
        """Gives the build to go on with. All builds own the same files, so the old goes, once the new is at hand."""
        if build == "cpu":
            self.remove_paddle()
            return build
        say(f"fetching Paddle's {build} build for the GPU")
        with TemporaryDirectory(dir=self.folder) as downloads:  # /tmp is often too small
            index, package = machine.GPU_INDEX.format(build=build), f"paddlepaddle-gpu=={machine.PADDLE_VERSION}"
            if self.pip("download", "--no-deps", "--retries", "1", "--index-url", index, "--dest", downloads, package):
                kept = installed or self.replace_paddle("cpu", None)
                say(f"{index} did not supply it, so the {kept} build serves; PLATO2_PADDLE={kept} stops these tries")
                return kept
            self.remove_paddle()
            self.change("install", "--constraint", "constraints.txt", *map(str, Path(downloads).glob("*.whl")))
        return build

    def remove_paddle(self) -> None:
        write_json(self.record, {"root": str(self.root)})
        self.change("uninstall", "--yes", "--quiet", "--quiet", "paddlepaddle", "paddlepaddle-gpu")

    def change(self, *arguments: str, build: str = "cpu") -> None:
        self.mark.touch()
        status = self.pip(*arguments, build=build)
        if status >= 0:  # pip ended by itself
            self.mark.unlink()
        if status:
            raise UserError(f"pip failed, as it says above; mend that and run this again, or remove {self.folder}")

    def pip(self, *arguments: str, build: str = "cpu") -> int:
        command = [str(self.python), "-m", "pip", "--disable-pip-version-check", *arguments]
        variables = os.environ | {"PLATO2_PADDLE": build, "PYTHONPATH": ""}
        return subprocess.call(command, cwd=self.root, env=variables, close_fds=False)


def set_up(root: Path) -> None:
    build = os.environ.get("PLATO2_PADDLE") or machine.paddle_build(machine.nvidia_cards())
    if not re.fullmatch(r"none|cpu|cu\d+", build):
        raise UserError(f"PLATO2_PADDLE={build}: give none, cpu, or a CUDA build such as cu118 or cu126")
    environment = Environment(root, serving := build == "none")
    extras = set(os.environ.get("PLATO2_EXTRAS", "").replace(",", " ").split())
    environment.folder.mkdir(exist_ok=True)
    with (environment.folder / "setup.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("waiting for another set-up to finish")
            fcntl.flock(lock, fcntl.LOCK_EX)
        os.set_inheritable(lock.fileno(), True)  # so that a pip which outlives us still holds it
        environment.update(build, extras | {"dev"} if os.environ.get("PLATO2_DEV") == "1" else extras)
        missing = [] if serving else machine.missing_libraries()
        if missing and not run_as_root(machine.install_command(missing)):
            say(machine.library_advice(missing))


if __name__ == "__main__":
    try:
        set_up(Path(__file__).resolve().parents[1])
    except (UserError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"plato2: {error}")
    except KeyboardInterrupt:
        sys.exit("plato2: the set-up was interrupted; run it again to finish")
