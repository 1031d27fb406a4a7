"""One source, two distributions: `plato2`, and with PLATO2_PADDLE=none `plato2-serve`. See docs/install.md."""

import os
from pathlib import Path

from setuptools import find_packages, setup

BUILD = os.environ.get("PLATO2_PADDLE", "")
SERVING = BUILD == "none"

BOTH = [
    "av>=14.1",
    "cachetools>=5.3",
    "diskcache>=5.6",
    "emoji>=2.12",
    "fastapi>=0.115",
    "filelock>=3.13",
    "httpx>=0.27",
    "huggingface-hub>=0.30,<1",
    "mcp>=2,<3",
    "onnx>=1.16",
    "onnxruntime>=1.23",
    "opencc>=1.1.9",
    "packaging>=23",
    "pathvalidate>=3.2",
    "pi-heif>=0.21",
    "pillow>=11",
    "platformdirs>=4",
    "prometheus-client>=0.20",
    "pydantic>=2.12",
    "python-dateutil>=2.9",
    "python-multipart>=0.0.18",
    "pyyaml>=6",
    "rich>=13.7",
    "rlottie-python>=1.3",
    "safetensors>=0.4.3",
    "sentencepiece>=0.2",
    "tokenizers>=0.21,<1",
    "typer>=0.19",
    "typing-extensions>=4.10",
    "uvicorn>=0.30",
]
# This OpenCV has the version of PaddleOCR's, for the same results. In the full install it would overwrite that.
SERVING_ONLY = ["numpy>=1.26", "opencv-python-headless==4.10.0.84", "rapidocr[rtl]>=3.10,<4"]
FULL_ONLY = [
    # The CPU and GPU builds own the same files, so only one may be asked for.
    "paddlepaddle-gpu==3.3.1" if BUILD.startswith("cu") else "paddlepaddle==3.3.1",
    "paddlenlp==3.0.0b4",
    "paddleocr==3.7.0",
    "paddle2onnx==2.1.0",
    # PaddleNLP leaves these open, and fails to import beside their newer releases.
    "aistudio-sdk==0.3.9",
    "datasets==2.14.4",
    "numpy==1.26.4",
    "pyarrow>=14,<21",
    # Paddle imports setuptools without declaring it.
    "setuptools>=65",
    "gensim>=4.3.3",
    "jieba>=0.42",
    "jinja2>=3.1",
    "matplotlib>=3.8",
    "ml-dtypes>=0.4",
    "nltk>=3.9",
    "numkong>=7.8",
    "requests>=2.32",
    "scikit-image>=0.24",
    "scikit-learn>=1.6",
    "scipy>=1.11",
    "tweepy>=4.15,<5",
    "visualdl>=2.5",
]
EXTRAS = {
    "cluster": ["cryptography>=42", "distributed>=2024.8"],
    "discord": ["discord.py>=2.4"],
    "jieba": ["jieba>=0.42"],  # to serve a ranker on one of PaddleNLP's backbones
    "qq": ["aiolimiter>=1.1", "nonebot-adapter-onebot>=2.4.6", "nonebot2>=2.4", "websockets>=13"],
    "telegram": ["python-telegram-bot[rate-limiter]>=22"],
}
CHECKS = ["hypothesis", "import-linter", "mypy", "playwright", "pytest", "ruff", "types-cachetools", "types-PyYAML"]
CHECKS += ["types-python-dateutil"]

setup(
    name="plato2-serve" if SERVING else "plato2",
    version="0.1.0",
    description="Dialogue with memes, and meme recognition and search, on PaddlePaddle",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.10" if SERVING else ">=3.10,<3.13",
    packages=[*find_packages(include=["plato2", "plato2.*"]), "plato2.tasks", "plato2.conf"],
    package_dir={"plato2": "plato2", "plato2.tasks": "tasks", "plato2.conf": "conf"},
    package_data={
        "plato2": ["py.typed"],
        "plato2.acts": ["fitted/*"],
        "plato2.backends": ["graphs/*"],
        "plato2.conf": ["*/*.yaml"],
        "plato2.embeddings": ["*.tsv", "heads/*"],
        "plato2.experiments": ["templates/*"],
        "plato2.library.indexing": ["*.safetensors"],
        "plato2.sample": ["data/*", "data/*/*"],
        "plato2.serve": ["page/*", "page/*/*"],
    },
    entry_points={"console_scripts": ["plato2 = plato2.cli:main"]},
    install_requires=BOTH + (SERVING_ONLY if SERVING else FULL_ONLY),
    extras_require=EXTRAS | {"dev": CHECKS + [package for extra in EXTRAS.values() for package in extra]},
)
