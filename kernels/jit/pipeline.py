"""Numba's pipeline, less the work that does these kernels no good.

- Their loops are short, and already work on vectors. LLVM would unroll or vectorise them for long
  runs, which adds branches to every short one. Loops of a fixed length are still unrolled.
- An inline function is optimised inside its callers, and needs no machine code of its own.
"""

from typing import Any

from llvmlite import ir
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

from dynucb.kernels.jit.primitives import INT32

_HINTS = [
    ["llvm.loop.unroll.runtime.disable"],
    ["llvm.loop.peeled.count", INT32(1000)],  # as if that had been done already
    ["llvm.loop.vectorize.width", INT32(1)],
    ["llvm.loop.interleave.count", INT32(1)],
]
_IDLE = {"InlineClosureLikes", "NopythonRewrites"}  # Kernels have no closures and no arrays.


class _Lower(Lower):  # type: ignore[misc]
    def pre_lower(self) -> None:
        super().pre_lower()
        graph = compute_cfg_from_blocks(self.blocks)
        self._latches = {
            id(self.blocks[label])
            for loop in graph.loops().values()
            for label, _ in graph.predecessors(loop.header)
            if label in loop.body
        }

    def post_block(self, block: Any) -> None:
        super().post_block(block)
        if id(block) in self._latches:
            self.builder.block.terminator.set_metadata("llvm.loop", self._hints())

    def _hints(self) -> ir.MDValue:
        node = self.module.add_metadata([self.module.add_metadata(hint) for hint in _HINTS])
        if len(node.operands) == len(_HINTS):
            node.operands = node, *node.operands  # LLVM knows a loop's node by this.
        return node


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):  # type: ignore[misc]
    _name, lowering_class = "dynucb_lowering", _Lower

    def run_pass(self, state: Any) -> bool:
        state.flags.no_compile = state.flags.no_compile or state.flags.forceinline
        super().run_pass(state)
        if state.flags.forceinline:
            library, stand_in = state.library, [].clear  # Numba knows it by some built-in function.
            library._optimize_final_module = lambda: None
            library._finalize_final_module = lambda: setattr(library, "_finalized", True)
            state.targetctx.insert_user_function(stand_in, state.cr.fndesc, [library])
            state.cr = state.cr._replace(cfunc=stand_in)
        return True


class Pipeline(Compiler):  # type: ignore[misc]
    """Numba's own, with our lowering."""

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_Lowering if step is NativeLowering else step, purpose)
            for step, purpose in pipeline.passes
            if step.__name__ not in _IDLE
        ]
        return [pipeline]
