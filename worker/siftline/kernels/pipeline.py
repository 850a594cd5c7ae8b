"""How numba is made to compile a kernel and all that it calls as one piece.

By itself, numba optimises every function and makes machine code of it, and then does both again inside each
caller, at every level. Here a function that Python cannot call stays LLVM source until a kernel takes it in.
Like `internals.py`, this file relies on private names of the pinned numba.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

_PYTHON_ENTRY = "_ZN7cpython"
"""How numba's name for a function's way in from Python starts."""


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """The code of one function, and of those that it calls. The methods replace numba's."""

    _has_python_entry = False

    def add_ir_module(self, module: Any) -> None:
        self._has_python_entry |= any(each.name.startswith(_PYTHON_ENTRY) for each in module.functions)
        super().add_ir_module(module)

    def _set_compiled_object(self, code: bytes) -> None:
        """A cached kernel is loaded into this class if another one calls it, and must stay callable."""
        self._has_python_entry = True
        super()._set_compiled_object(code)

    def _optimize_functions(self, module: Any) -> None:
        """Only the quick passes that shrink the source most, since each caller gets a copy."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        if not self._has_python_entry:
            return
        # Once nothing else can call a function, LLVM may drop the arguments that it does not read.
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr and function.name.startswith("_ZN"):
                function.linkage = llvm.Linkage.internal
        super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if self._has_python_entry:
            super()._finalize_final_module()
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """numba uses this to store a pointer in the machine code, so where there is none it must not."""
        return self._codegen if self._has_python_entry else SimpleNamespace(set_env=lambda *_: None)


class Pipeline(Compiler):  # type: ignore[misc]
    """numba's own steps, with `_Library` for this function and for the parts of numba that it needs."""

    def compile_extra(self, function: Any) -> Any:
        with _as_one_piece(self.state.targetctx.codegen()):
            return super().compile_extra(function)


@contextmanager
def _as_one_piece(codegen: Any) -> Iterator[None]:
    """numba's compiler lock is held meanwhile, so other code that uses numba is compiled as usual."""
    usual, was_collecting = codegen._library_class, gc.isenabled()
    codegen._library_class = _Library
    gc.disable()  # The compiler makes millions of objects, and keeps most of them.
    try:
        yield
    finally:
        codegen._library_class = usual
        if was_collecting:
            gc.enable()


def ignore_constants(dispatcher: CPUDispatcher) -> None:
    """Compile a function once for integers, and not again for each constant that a caller passes."""
    usual = dispatcher.get_call_template

    def get_call_template(arguments: Any, keywords: Any) -> Any:
        plain = {name: types.unliteral(kind) for name, kind in dict(keywords).items()}
        return usual(tuple(map(types.unliteral, arguments)), plain)

    dispatcher.get_call_template = get_call_template
