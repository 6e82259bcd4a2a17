"""What PyInstaller cannot find by reading imports. The entry point `pyinstaller40` leads here."""

from pathlib import Path
from typing import Any

from dynucb.engine._cache import cached_files
from dynucb.kernels.jit.digest import MODULES


def hook_dirs() -> list[str]:
    """The folder of hook-dynucb.py."""
    return [str(Path(__file__).parent)]


def hook(api: Any) -> None:
    """Add the modules that are imported by name, and the kernels that have been compiled."""
    api.add_imports("pyarrow", *(module.name for module in MODULES))
    # With the sources, the program has the digest under which the kernels were cached.
    api.set_module_collection_mode("dynucb.kernels", "pyz+py")
    cache = Path("dynucb", "kernels", "__pycache__")
    api.add_datas([(str(file), str(cache / inner)) for file, inner in cached_files()])
