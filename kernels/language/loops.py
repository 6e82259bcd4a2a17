"""Have LLVM compile each loop as it is written.

The kernels' loops are short, and already work on vectors. LLVM would unroll or vectorise them for
long runs, which adds branches to every short one, and a third to the time that compiling takes.
Loops of a fixed length are still unrolled.
"""

from typing import Any

from llvmlite import ir
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

from dynucb.kernels.language.primitives import INT32

_HINTS = [
    ["llvm.loop.unroll.runtime.disable"],
    ["llvm.loop.peeled.count", INT32(1000)],  # as if that had been done already
    ["llvm.loop.vectorize.width", INT32(1)],
    ["llvm.loop.interleave.count", INT32(1)],
]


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


class PlainLoops(Compiler):  # type: ignore[misc]
    """Numba's own pipeline, with the hints on each loop."""

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_Lowering if step is NativeLowering else step, purpose)
            for step, purpose in pipeline.passes
        ]
        return [pipeline]
