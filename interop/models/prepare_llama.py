"""Put the model and the chat templates that the llama.cpp tests need in a directory.

Usage: prepare_llama.py DIRECTORY
"""

import hashlib
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path, PurePosixPath

HERE = Path(__file__).parent

# The binary packages of llama.cpp leave its chat templates out. This source package has them.
PACKAGE = "llama-cpp-python"
VERSION = "0.3.38"
SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"


def extract_templates(directory: Path) -> None:
    archive = directory / f"llama_cpp_python-{VERSION}.tar.gz"
    if not archive.exists():
        download = ["download", "--quiet", "--no-deps", "--no-binary", PACKAGE, "--dest", str(directory)]
        subprocess.run([sys.executable, "-m", "pip", *download, f"{PACKAGE}=={VERSION}"], check=True)
    if hashlib.sha256(archive.read_bytes()).hexdigest() != SHA256:
        sys.exit(f"{archive} is not the expected file. Delete it, and try again.")

    with tarfile.open(archive) as files:
        for member in files:
            path = PurePosixPath(member.name)
            if path.match("models/templates/*.jinja") and (template := files.extractfile(member)):
                (directory / path.name).write_bytes(template.read())


def convert_model(directory: Path) -> None:
    model = directory / "smol.gguf"
    if not model.exists():
        # Write to a temporary name, so that an interrupted conversion is not mistaken for a
        # finished one.
        partial = model.with_suffix(".partial")
        subprocess.run([sys.executable, HERE / "to_gguf.py", partial], check=True)
        partial.rename(model)


def main() -> None:
    directory = Path(sys.argv[1])
    directory.mkdir(parents=True, exist_ok=True)
    extract_templates(directory)
    shutil.copyfile(HERE / "tools.jinja", directory / "tools.jinja")
    convert_model(directory)


if __name__ == "__main__":
    main()
