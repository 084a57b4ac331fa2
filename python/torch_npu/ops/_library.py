"""Defines an operator from an annotated function, and checks what every operator must check."""

import inspect
import sys
import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C._dynamo import eval_frame
from torch._subclasses.fake_tensor import is_fake

from foothill import CardWarning

HALVES = (torch.float16, torch.bfloat16)
FLOATS = (*HALVES, torch.float32)

_LIBRARY = torch.library.Library("npu", "FRAGMENT")
_SCHEMA_TYPES = {
    Tensor: "Tensor",
    int: "int",
    float: "float",
    bool: "bool",
    str: "str",
    list[int]: "int[]",
    Sequence[int]: "SymInt[]",  # This one also takes a tensor.
    list[Tensor]: "Tensor[]",
}


def wide(x: Tensor) -> Tensor:
    """x in the precision that a card computes in."""
    return x if x.dtype == torch.float64 else x.float()


def has_values(x: Tensor) -> bool:
    """False for meta tensors and while the compiler traces."""
    return not (x.is_meta or is_fake(x))


def warn_card(outcome: str) -> None:
    """Issues a CardWarning at the line that called the operator."""
    level = 2
    while sys._getframe(level - 1).f_globals["__name__"].startswith((__package__, "torch._ops")):
        level += 1
    warnings.warn(f"On an Ascend card {outcome}", CardWarning, stacklevel=level)


def require(condition: object, problem: str) -> None:
    if not condition:
        raise RuntimeError(problem)


def lacking(**arguments: object) -> None:
    """Refuses whichever of these arguments has a value that asks for something."""
    for name, value in arguments.items():
        if isinstance(value, Tensor) or value:
            raise NotImplementedError(f"Foothill does not implement this use of `{name}`")


def _schema_type(annotation: Any) -> str:
    if annotation in _SCHEMA_TYPES:
        return _SCHEMA_TYPES[annotation]
    if type(None) in annotation.__args__:
        return _SCHEMA_TYPES[annotation.__args__[0]] + "?"
    return f"({', '.join(map(_schema_type, annotation.__args__))})"


def _schema(signature: inspect.Signature, unimplemented: str) -> str:
    positional: list[str] = []
    keywords = [unimplemented] if unimplemented else []
    for p in signature.parameters.values():
        default = "" if p.default is p.empty else f"={p.default!r}"
        group = keywords if p.kind is p.KEYWORD_ONLY else positional
        group.append(f"{_schema_type(p.annotation)} {p.name}{default}")
    arguments = ", ".join([*positional, "*", *keywords] if keywords else positional)
    return f"({arguments}) -> {_schema_type(signature.return_annotation)}"


def _tensors(value: object) -> list[Tensor]:
    items = value if isinstance(value, list | tuple) else [value]
    return [item for item in items if isinstance(item, Tensor)]


def _check_operands(
    name: str, arguments: dict[str, Any], dtypes: dict[str, Collection[torch.dtype]]
) -> None:
    device = None
    for argument, value in arguments.items():
        for tensor in _tensors(value):
            device = device or tensor.device
            if tensor.device != device:
                raise RuntimeError(
                    f"{name}: Expected all tensors to be on the same device, but found "
                    f"{device} and, for `{argument}`, {tensor.device}"
                )
            if argument in dtypes and tensor.dtype not in dtypes[argument]:
                warn_card(
                    f"{name} refuses {tensor.dtype} for `{argument}`. "
                    f"Convert it to {' or '.join(map(str, dtypes[argument]))}."
                )
    if device and device.type not in ("npu", "meta"):
        raise NotImplementedError(f"{name} runs only on the npu, but its tensors are on {device}")


def operator(
    *,
    gradient: bool = True,
    unimplemented: str = "",
    list_overload: str = "",
    **dtypes: Collection[torch.dtype],
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Replaces a function by the operator of that name, whose schema is its signature.

    gradient: whether a card can differentiate it.
    unimplemented: the schema of further keywords, which are refused unless left at their default.
    list_overload: an optional tensor argument that may also be a list of integers.
    dtypes: what a card accepts for each argument named.
    """

    def define(function: Callable[..., Any]) -> Callable[..., Any]:
        name, signature = function.__name__, inspect.signature(function)

        def warn_of_gradient(_: Tensor) -> None:
            warn_card(f"{name} has no gradient. Give it one with a torch.autograd.Function.")

        def kernel(*args: Any, **kwargs: Any) -> Any:
            # The dispatcher leaves out the keywords that have their default value.
            for key in kwargs.keys() - signature.parameters.keys():
                value = kwargs.pop(key)
                lacking(**{key: not isinstance(value, list) or value})
            arguments = dict(zip(signature.parameters, args, strict=False)) | kwargs
            _check_operands(name, arguments, dtypes)
            with torch._C._DisableAutocast():
                result = function(*args, **kwargs)
            for output in () if gradient else _tensors(result):
                if output.requires_grad:
                    output.register_hook(warn_of_gradient)
            return result

        # After a graph break the compiler would trace the kernel itself. Its public way to say
        # "don't" imports all of it.
        skip = eval_frame._FrameAction.SKIP
        eval_frame.set_code_exec_strategy(
            kernel.__code__, eval_frame._FrameExecStrategy(skip, skip)
        )

        schema = _schema(signature, unimplemented)
        if name.endswith("_"):
            schema = schema.replace("Tensor self", "Tensor(a!) self") + "(a!)"
        schemas = {name: schema}
        if list_overload:
            listed = schema.replace(f"Tensor? {list_overload}=", f"int[]? {list_overload}=")
            schemas[f"{name}.List"] = listed
        for overload, text in schemas.items():
            _LIBRARY.define(overload + text)
            _LIBRARY.impl(overload, kernel, "CompositeImplicitAutograd")
        packet = getattr(torch.ops.npu, name)
        packet.__doc__ = f"{name}{schema}\n\n{inspect.getdoc(function)}"
        return packet

    return define
