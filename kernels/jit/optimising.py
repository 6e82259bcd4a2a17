"""One run of LLVM's optimiser for each routine. Numba's has three, and more for each callee."""

from typing import Any


def optimise_once(library: Any, is_inline: bool) -> None:
    """An inline function waits to be optimised inside its callers, and gets no machine code."""

    def lay_out(module: Any) -> None:
        module.data_layout = library.codegen._data_layout

    def optimise() -> None:
        manager = library.codegen._module_pass_manager()
        manager, *builder = manager if isinstance(manager, tuple) else [manager]
        manager.run(library._final_module, *builder)

    library._optimize_functions = lay_out
    library._optimize_final_module = (lambda: None) if is_inline else optimise
    if is_inline:
        library._finalize_final_module = lambda: setattr(library, "_finalized", True)
