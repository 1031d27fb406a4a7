#!/usr/bin/env bash
# Checks a machine's GPUs before a long run: ten steps on the bundled sample, on one GPU and then on all of them, must
# give the same losses, and the sample's images must be read and seen as on the CPU. key=value arguments change the
# settings of every run.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
plato2 doctor
sample=$(dirname "$0")/../plato2/sample/data
runs=$(mktemp -d)
settings=(language=all train.max_steps=10 train.epsilon=1e-4 evidence=false "$@")
thrifty=(--fleet train.sharding=true train.recompute=true train.micro_batch=4)
plato2 train cpu/task2 "$sample" "$runs/alone" "${settings[@]}" >/dev/null
plato2 train cpu/task2 "$sample" "$runs/fleet" "${settings[@]}" "${thrifty[@]}" >/dev/null
plato2 train cpu/task2 "$sample" "$runs/float16" "${settings[@]}" "${thrifty[@]}" train.float16=true >/dev/null
PLATO2_CACHE=$runs/gpu plato2 index "$sample/meme_set" "$runs/gpu.db" >/dev/null
PLATO2_CACHE=$runs/cpu CUDA_VISIBLE_DEVICES='' plato2 index "$sample/meme_set" "$runs/cpu.db" >/dev/null
python - "$runs" <<'PYTHON'
import json, pathlib, sys

from plato2.library.store import Store

def read(run, file):
    return json.loads(pathlib.Path(sys.argv[1], run, file).read_text(encoding="utf-8"))

for run, tolerance in {"fleet": 1e-3, "float16": 5e-2}.items():
    gaps = [abs(a - b) for a, b in zip(read("alone", "curves.json")["losses"], read(run, "curves.json")["losses"])]
    print(f"{run}: {read(run, 'run.json')['workers']} workers, losses within {max(gaps):.1e} of one process")
    if not all(gap < tolerance for gap in gaps):
        sys.exit(f"That is more than {tolerance}. The runs are in {sys.argv[1]}")

gpu, cpu = (Store(pathlib.Path(sys.argv[1], f"{device}.db")) for device in ("gpu", "cpu"))
rows = range(1, cpu.last_row + 1)
cosine = (gpu.vectors("picture", rows) * cpu.vectors("picture", rows)).sum(axis=1).mean()
same = sum(map(str.__eq__, gpu.spellings(rows), cpu.spellings(rows))) / len(rows)
print(f"images: a mean cosine of {cosine:.3f} with the CPU's 8 bits, and the same words in {same:.0%}")
if not (cosine > 0.98 and same > 0.8):
    sys.exit(f"They should agree better. The libraries are in {sys.argv[1]}")
PYTHON
rm -r "$runs"
echo "The set-up works."
