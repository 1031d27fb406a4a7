import os
import subprocess
import sys


def run(program):
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    return subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)


def test_loading_the_frameworks_prints_nothing_and_leaves_logging_alone():
    finished = run(
        "import logging, plato2.system.runtime, plato2.training.loop; plato2.system.runtime.prepare_paddlenlp();"
        "print(logging.root.level, logging.root.handlers)"
    )
    assert (finished.stdout, finished.stderr) == ("30 []\n", "")


def test_importing_the_package_changes_nothing_until_a_framework_is_loaded():
    finished = run(
        "import os, sys; before = dict(os.environ), sys.meta_path[:]; import plato2; plato2.Chat, plato2.MemeRanker;"
        "ours = lambda: [hook for hook in sys.meta_path if 'plato2.' in repr(hook) and hook not in before[1]];"
        "print(dict(os.environ) == before[0], len(ours())); import plato2.system.framework; print(len(ours()))"
    )
    assert finished.stdout == "True 0\n1\n"


def test_help_loads_no_framework():
    heavy = "{'paddle', 'onnxruntime', 'numpy', 'sklearn', 'fastapi', 'PIL'}"
    finished = run(f"import sys, plato2.cli; plato2.cli.build(); print({heavy} & sys.modules.keys())")
    assert finished.stdout == "set()\n"
