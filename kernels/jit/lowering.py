"""From Numba's typed instructions to LLVM's, with as few of those as will do.

- A variable that is assigned once is a value, and needs no place on the stack.
- Kernels' loops are short, and already work on vectors. LLVM would unroll or vectorise them for
  long runs, which adds branches to every short one. Loops of a fixed length are still unrolled.
- A routine is one C function. Numba's would call a second one, to see whether that has raised.
"""

from collections import Counter
from typing import Any

from llvmlite import ir
from numba.core import ir as numba_ir
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.lowering import Lower

from dynucb.kernels.jit.primitives import INT32

_HINTS = [
    ["llvm.loop.unroll.runtime.disable"],
    ["llvm.loop.peeled.count", INT32(1000)],  # as if that had been done already
    ["llvm.loop.vectorize.width", INT32(1)],
    ["llvm.loop.interleave.count", INT32(1)],
]
_operators: dict[Any, Any] = {}


class KernelLower(Lower):  # type: ignore[misc]
    def init(self) -> None:
        assignments = (block.find_insts(numba_ir.Assign) for block in self.blocks.values())
        counts = Counter(each.target.name for own in assignments for each in own)
        self._values: dict[str, Any] = {name: None for name, n in counts.items() if n == 1}
        self._graph = graph = compute_cfg_from_blocks(self.blocks)
        self._latches = {
            label
            for loop in graph.loops().values()
            for label, _ in graph.predecessors(loop.header)
            if label in loop.body
        }

    def lower_function_body(self) -> Any:
        """Each block comes after those that lead to it, so each value is made before its uses."""
        self.blkmap = {
            label: self.function.append_basic_block(f"B{label}") for label in self.blocks
        }
        self.pre_lower()
        entry = self.builder.basic_block
        for label in self._graph.topo_order():
            self.builder.position_at_end(self.blkmap[label])
            for instruction in self.blocks[label].body:
                self.loc = instruction.loc
                self._lower(instruction)
            if label in self._latches:
                self.builder.block.terminator.set_metadata("llvm.loop", self._hints())
        for label in self.blocks.keys() - self._graph.nodes():
            ir.IRBuilder(self.blkmap[label]).unreachable()
        return entry

    def _lower(self, instruction: Any) -> None:
        if isinstance(instruction, numba_ir.Assign):
            name = instruction.target.name
            self.storevar(self.lower_assign(self.typeof(name), instruction), name)
        else:
            self.lower_inst(instruction)

    def loadvar(self, name: str) -> Any:
        return self._values[name] if name in self._values else self.builder.load(self.getvar(name))

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self._values:
            self._values[name] = value
        else:
            self.builder.store(value, self.getvar(name))

    def getvar(self, name: str) -> Any:
        if name not in self.varmap:
            with self.builder.goto_entry_block():
                kind = self.context.get_value_type(self.typeof(name))
                self.varmap[name] = self.builder.alloca(kind)
        return self.varmap[name]

    def lower_binop(self, result: Any, expression: Any, operator: Any) -> Any:
        """Only a power gains from knowing that an operand is constant."""
        signature, context = self.fndesc.calltypes[expression], self.context
        if "pow" in operator.__name__:
            return super().lower_binop(result, expression, operator)
        if (key := (operator, signature.args)) not in _operators:
            function = context.typing_context.resolve_value_type(operator)
            _operators[key] = function, function.get_call_type(context.typing_context, key[1], {})
        operands = zip((expression.lhs, expression.rhs), signature.args, strict=True)
        values = tuple(self._cast_var(operand, kind) for operand, kind in operands)
        value = context.get_function(*_operators[key])(self.builder, values)
        return context.cast(self.builder, value, signature.return_type, result)

    def create_cfunc_wrapper(self) -> None:
        context, described = self.context, self.fndesc
        module = context.create_module("routine")
        body = context.declare_function(module, described)
        kinds = [context.get_value_type(kind) for kind in (described.restype, *described.argtypes)]
        name = described.llvm_cfunc_wrapper_name
        routine = ir.Function(module, ir.FunctionType(kinds[0], kinds[1:]), name)
        builder = ir.IRBuilder(routine.append_basic_block())
        given = described.restype, described.argtypes, routine.args
        builder.ret(context.call_conv.call_function(builder, body, *given, ["alwaysinline"])[1])
        self.library.add_ir_module(module)
        self.library._final_module.get_function(described.mangled_name).linkage = "internal"

    def _hints(self) -> ir.MDValue:
        node = self.module.add_metadata([self.module.add_metadata(hint) for hint in _HINTS])
        if len(node.operands) == len(_HINTS):
            node.operands = node, *node.operands  # LLVM knows a loop's node by this.
        return node
