"""Numba's pipeline, less the work that does these kernels no good. That halves the wait for them.

- Kernels have no closures, arrays or exceptions, and count no references.
- The same few operators meet the same few types, so each call is resolved once in a process.
- An inline function is optimised inside its callers, and needs no machine code of its own.
"""

from typing import Any

from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering, NopythonTypeInference

from dynucb.kernels.jit.lowering import KernelLower
from dynucb.kernels.jit.notice import NOTICE
from dynucb.kernels.jit.optimising import optimise_once

_IDLE = {
    *("WithLifting", "InlineClosureLikes", "RewriteSemanticConstants", "RewriteDynamicRaises"),
    *("MakeFunctionToJitFunction", "InlineInlinables", "FindLiterallyCalls", "LiteralUnroll"),
    *("LiteralPropagationSubPipelinePass", "InlineOverloads", "NopythonRewrites"),
    *("NoPythonSupportedFeatureValidation", "IRLegalization", "DumpParforDiagnostics"),
}

_resolved: dict[Any, Any] = {}


class _Remembering:
    """A typing context that remembers the signature of each call."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        key = function, tuple(arguments), tuple(keywords.items())
        if not _resolved.get(key):
            _resolved[key] = self._context.resolve_function_type(function, arguments, keywords)
        return _resolved[key]


@register_pass(mutates_CFG=True, analysis_only=False)
class _Typing(NopythonTypeInference):  # type: ignore[misc]
    _name = "dynucb_typing"

    def run_pass(self, state: Any) -> bool:
        context, state.typingctx = state.typingctx, _Remembering(state.typingctx)
        try:
            return bool(super().run_pass(state))
        finally:
            state.typingctx = context


@register_pass(mutates_CFG=False, analysis_only=False)
class _Lowering(NativeLowering):  # type: ignore[misc]
    _name, lowering_class = "dynucb_lowering", KernelLower

    def run_pass(self, state: Any) -> bool:
        is_inline = state.flags.forceinline
        state.flags.no_compile = state.flags.no_compile or is_inline
        if state.library is None:
            state.library = state.targetctx.codegen().create_library(state.func_id.func_qualname)
            state.library.enable_object_caching()
        optimise_once(state.library, is_inline)
        super().run_pass(state)
        if is_inline:
            stand_in = [].clear  # Numba knows it by some built-in function.
            state.targetctx.insert_user_function(stand_in, state.cr.fndesc, [state.library])
            state.cr = state.cr._replace(cfunc=stand_in)
        return True


_OWN = {NopythonTypeInference: _Typing, NativeLowering: _Lowering}


class Pipeline(Compiler):  # type: ignore[misc]
    """Numba's own, with our typing and lowering."""

    def define_pipelines(self) -> list[Any]:
        NOTICE.give()
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_OWN.get(step, step), purpose)
            for step, purpose in pipeline.passes
            if step.__name__ not in _IDLE
        ]
        return [pipeline]
