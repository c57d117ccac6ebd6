"""Times Numba and numexpr on request, on the arrays of the benchmark that started it.

The argument is the descriptor of the file that holds the arrays. Requests and replies are lines of
JSON, and the first line that it writes has the versions of the rivals that are installed.

A case's form is the body of a loop over `i` below `n`, and for matrices `j` below `m`, unless it has
loops of its own. `t` starts at zero and becomes a scalar result. numexpr takes the forms
`r[...] = value` and `t += value`.
"""

import ctypes
import functools
import json
import math
import mmap
import re
import sys
import textwrap
import time
from collections.abc import Callable
from importlib import import_module, metadata, util
from typing import Any

VERSIONS = {name: metadata.version(name) for name in ("numba", "numexpr") if util.find_spec(name)}
print(json.dumps(VERSIONS), flush=True)
if not VERSIONS:
    sys.exit()
numpy = import_module("numpy")
numba, numexpr = (
    import_module(name) if name in VERSIONS else None for name in ("numba", "numexpr")
)

Operands = dict[str, Any]
# Gives the nanoseconds that so many calls take.
Batch = Callable[[int], int]

# Without reference counts and checks for division by zero, which Fortran does not have either.
OPTIONS = {"fastmath": True, "error_model": "numpy", "_nrt": False}
THREAD_CLOCK = time.CLOCK_THREAD_CPUTIME_ID
clock_gettime = ctypes.CDLL(None).clock_gettime
clock_gettime.argtypes = [ctypes.c_int, ctypes.c_size_t]


def leading(operands: Operands) -> str:
    """The operand whose shape the loops have."""
    return "a" if "a" in operands and operands["a"].ndim > operands["r"].ndim else "r"


def loop_source(form: str, operands: Operands) -> str:
    name = leading(operands)
    rank = operands[name].ndim
    if "for " not in form:
        loops = ["for i in range(n):", "for j in range(m):"][:rank]
        for loop in loops if operands[name].flags.f_contiguous else reversed(loops):
            form = f"{loop}\n{textwrap.indent(form, ' ')}"
    lines = [f"{', '.join('nm'[:rank])}, = {name}.shape", form]
    if operands["r"].ndim == 0:
        lines = ["t = r.dtype.type(0)", *lines, "r[()] = t"]
    return f"def kernel({', '.join(operands)}):\n" + textwrap.indent("\n".join(lines), " ")


@functools.cache
def functions() -> dict[str, Any]:
    assert numba
    where = numba.njit(lambda mask, yes, no: yes if mask else no, **OPTIONS)
    plain = {name: getattr(math, name) for name in ("sqrt", "exp", "log", "erf")}
    return plain | {"maximum": max, "minimum": min, "where": where, "int32": numpy.int32}


@functools.cache
def compiled(source: str, types: tuple[Any, ...]) -> Any:
    assert numba
    scope = dict(functions())
    exec(source, scope)
    return numba.njit(numba.void(*types), **OPTIONS)(scope["kernel"])


@functools.cache
def driver(types: tuple[Any, ...]) -> Any:
    """A compiled loop that reads the clock, and calls a kernel through a pointer."""
    assert numba

    def repeat(kernel: Any, arguments: Any, calls: int, clock: int) -> None:
        clock_gettime(THREAD_CLOCK, clock)
        for _ in range(calls):
            kernel(*arguments)
        clock_gettime(THREAD_CLOCK, clock + 16)

    pointer = numba.types.FunctionType(numba.void(*types))
    signature = numba.void(pointer, numba.types.Tuple(types), numba.int64, numba.int64)
    return numba.njit(signature, _nrt=False)(repeat)


def types_of(operands: Operands) -> tuple[Any, ...]:
    assert numba
    return tuple(map(numba.typeof, operands.values()))


def numba_batch(form: str, operands: Operands) -> Batch | None:
    if not numba:
        return None
    types = types_of(operands)
    kernel, repeat = compiled(loop_source(form, operands), types), driver(types)
    clock = numpy.zeros((2, 2), numpy.int64)

    def batch(calls: int) -> int:
        repeat(kernel, tuple(operands.values()), calls, clock.ctypes.data)
        return int((clock[1] - clock[0]) @ [10**9, 1])

    return batch


def numexpr_batch(form: str, operands: Operands) -> Batch | None:
    statement = re.fullmatch(r"(r\[[ij, ]+\] =|t \+=) (.*)", form)
    if not numexpr or not statement or re.search(r"\[[^]]*\[", form):
        return None
    shape, views = operands[leading(operands)].shape, dict(operands)

    def section(element: re.Match[str]) -> str:
        """Names the view that has this element for every `i` and `j`."""
        array, name = operands[element[1]], re.sub(r"\W", "_", element[0].replace(" ", ""))
        first, *after = (
            eval(f"({element[2]},)", {"i": i, "j": j}) for i, j in ((0, 0), (1, 0), (0, 1))
        )
        strides = (numpy.subtract(after, first) @ array.strides)[: len(shape)]
        start = array[tuple(slice(index, None) for index in first)]
        views[name] = numpy.lib.stride_tricks.as_strided(start, shape, strides)
        return name

    value, result = re.sub(r"(\w)\[(.*?)\]", section, statement[2]), operands["r"]
    numexpr.set_num_threads(1)

    def batch(calls: int) -> int:
        text, out = (value, result) if result.ndim else (f"sum({value})", None)
        if error := numexpr.validate(text, views, out=out, casting="same_kind"):
            raise error
        start = time.thread_time_ns()
        for _ in range(calls):
            last = numexpr.re_evaluate(views)
        if out is None:
            result[()] = last
        return time.thread_time_ns() - start

    return batch


def compile_time(form: str, operands: Operands) -> int:
    source, types = loop_source(form, operands), types_of(operands)
    start = time.thread_time_ns()
    compiled.__wrapped__(source, types)
    return time.thread_time_ns() - start


def main() -> None:
    arena = mmap.mmap(int(sys.argv[1]), 0)
    batches: dict[str, Batch | None] = {}
    for line in sys.stdin:
        reply: object
        match json.loads(line):
            case {"form": form, "arrays": arrays}:
                operands = {}
                for name, dtype, offset, dimensions in arrays:
                    shape = [extent for extent, _ in dimensions]
                    strides = [stride * numpy.dtype(dtype).itemsize for _, stride in dimensions]
                    array = numpy.ndarray(shape, dtype, arena, offset, strides)
                    operands[name] = array[()] if name == "s" else array
                batches = {
                    "numba": numba_batch(form, operands),
                    "numexpr": numexpr_batch(form, operands),
                }
                reply = [name for name, batch in batches.items() if batch]
            case {"rival": rival, "calls": calls} if batch := batches[rival]:
                reply = batch(calls)
            case "compile":
                reply = compile_time(form, operands)
            case request:
                raise ValueError(f"unknown request: {request}")
        print(json.dumps(reply), flush=True)


main()
