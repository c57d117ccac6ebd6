"""Reads the runtime's declarations from clang's JSON syntax tree."""

import json
import re
import subprocess
from dataclasses import dataclass, field

PREFIX = "_FortranA"

# Types are mapped as the header spells them: `size_t` and `uint64_t` are one type on x86-64 Linux
# and not on every target. Plain `long` and `char` are left out so that they stop the generator.
SCALARS = {
    "bool": "bool", "signed char": "i8", "unsigned char": "u8", "short": "i16",
    "unsigned short": "u16", "int": "i32", "unsigned int": "u32", "float": "f32", "double": "f64",
    "size_t": "usize", "intptr_t": "isize", "ptrdiff_t": "isize", "SubscriptValue": "isize",
    "pid_t": "i32", "uid_t": "u32", "gid_t": "u32", "CppFloat128Type": "f128", "Cookie": "ptr",
    "ExternalUnit": "i32", "AsynchronousId": "i32", "InquiryKeywordHash": "u64", "Iostat": "i32",
}
FLOATS = {"4": "f32", "8": "f64", "10": "f80", "16": "f128"}


@dataclass
class Parameter:
    name: str
    role: str
    default: str = ""


@dataclass
class Function:
    symbol: str
    parameters: list
    result: str
    clauses: list = field(default_factory=list)

    @property
    def name(self):
        return self.symbol.removeprefix(PREFIX)


def read(clang, include, undeclared, exported):
    """The functions among `exported` that are declared, by symbol."""
    command = [clang, "-x", "c++", "-std=c++17", "-DFLANG_LITTLE_ENDIAN=1", "-I", str(include)]
    digits = run([*command, "-E", "-P", "-"], "__LDBL_MANT_DIG__").strip()
    long_double = {"53": "f64", "64": "f80", "113": "f128"}.get(digits, "long_double")
    folder = include / "flang" / "Runtime"
    declaring = re.compile(r"(RT|IO)(NAME|DECL)\(")
    headers = [path for path in sorted(folder.glob("*.h")) if declaring.search(path.read_text())]
    # derived-api.h declares Assign again with another type. cpp-type.h comes first because it
    # defines HAS_FLOAT80, which matmul.h tests and does not include.
    apart = folder / "derived-api.h"
    together = [folder / "cpp-type.h", *(path for path in headers if path != apart), undeclared]
    functions = {}
    for paths in [together, [apart]]:
        source = "".join(f'#include "{path}"\n' for path in paths)
        dump = ["-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=Fortran"]
        unit = Unit(run([*command, *dump, "-"], source), long_double)
        for node in unit.functions:
            if node["name"] in exported and node["name"] not in functions:
                functions[node["name"]] = unit.function(node)
    return functions


def run(command, text=None):
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{done.stderr}{command[0]} failed")
    return done.stdout


def unqualified(spelling):
    return re.sub(r"\b(\w+::|enum |struct |class )", "", spelling)


def snake_case(name):
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


class Unit:
    """One translation unit."""

    def __init__(self, dump, long_double):
        self.scalars = {**SCALARS, "long double": long_double}
        self.functions, self.constants, self.enumerations = [], {}, {}
        decoder, position = json.JSONDecoder(), 0
        while (position := dump.find("{", position)) >= 0:
            node, position = decoder.raw_decode(dump, position)
            self.collect(node)

    def collect(self, node):
        kind, inner = node.get("kind"), node.get("inner", [])
        if kind in ("NamespaceDecl", "LinkageSpecDecl"):
            for child in inner:
                self.collect(child)
        elif kind == "FunctionDecl":
            self.functions.append(node)
        elif kind == "VarDecl":
            self.constants[node["id"]] = node
        elif kind == "EnumDecl" and inner and node.get("scopedEnumTag"):
            self.enumerations[node["name"]] = node

    def function(self, node):
        inner = node.get("inner", [])
        spelling = node["type"]["qualType"]
        result = spelling[: spelling.index("(")].strip()
        never = "noreturn" in spelling or any("NoReturn" in child["kind"] for child in inner)
        try:
            parameters = [self.parameter(p) for p in inner if p["kind"] == "ParmVarDecl"]
            result = "never" if never else "" if result == "void" else self.value(result)
        except LookupError as fault:
            raise SystemExit(f"{node['name']}: {fault}; teach it to {__file__}") from None
        return Function(node["name"], parameters, result)

    def parameter(self, node):
        spelling = unqualified(node["type"]["qualType"])
        role = {
            "const Descriptor &": "box", "const Descriptor *": "box?", "Descriptor &": "mut box",
            "const CFI_cdesc_t *": "box", "CFI_cdesc_t *": "mut box",
        }.get(spelling) or self.complex_result(spelling) or self.enumeration(spelling)
        role = role or self.value(spelling, node["type"].get("desugaredQualType"))
        default = ""
        if "init" in node:
            number = self.evaluate(node["inner"][0])
            words = {"bool": ["false", "true"], "box?": ["absent"], "ptr": ["null"]}.get(role)
            default = words[number] if words else str(number)
        return Parameter(snake_case(node.get("name", "")), role, default)

    def complex_result(self, spelling):
        if match := re.fullmatch(r"CppTypeFor<Complex, (\d+)> &", spelling):
            return f"out(complex({FLOATS[match[1]]}))"
        if match := re.fullmatch(r"complex<(.*)> &", spelling):
            return f"out(complex({self.value(match[1])}))"
        return None

    def enumeration(self, spelling):
        """The numbering is part of the signature: TypeCategory's changed in release 20."""
        if not (node := self.enumerations.get(spelling)):
            return None
        members = [child for child in node["inner"] if child["kind"] == "EnumConstantDecl"]
        numbers = [self.evaluate(m) if "inner" in m else n for n, m in enumerate(members)]
        if numbers != list(range(len(members))) or node["fixedUnderlyingType"]["qualType"] != "int":
            raise LookupError(f"{spelling} is not an int numbered from 0")
        return f"enum({', '.join(snake_case(member['name']) for member in members)})"

    def value(self, spelling, meaning=None):
        spelling = unqualified(spelling)
        if spelling in self.scalars:
            return self.scalars[spelling]
        if spelling.endswith(("*", "&")) or "(*)" in spelling:
            return "ptr"
        if match := re.fullmatch(r"(u?)int(\d+)_t", spelling):
            return (match[1] or "i") + match[2]
        if match := re.fullmatch(r"CppTypeFor<(Integer|Unsigned), (\d+)>", spelling):
            return match[1][0].lower() + str(8 * int(match[2]))
        if match := re.fullmatch(r"CppTypeFor<Real, (\d+)>", spelling):
            return FLOATS[match[1]]
        if match := re.fullmatch(r"Complex(\d+)", spelling):
            return f"complex({FLOATS[match[1]]})"
        if meaning:
            return self.value(meaning)
        raise LookupError(f"the type `{spelling}` has no target-neutral name")

    def evaluate(self, node):
        """The number that a default argument stands for."""
        kind = node["kind"]
        if "value" in node:
            return int(node["value"])
        if kind == "CXXNullPtrLiteralExpr":
            return 0
        if kind == "DeclRefExpr":
            named = node["referencedDecl"]
            # The runtime falls back on its own memcpy when given none, as Flang's calls rely on.
            if named["name"] == "memcpy":
                return 0
            return self.evaluate(self.constants[named["id"]])
        if kind == "UnaryOperator" and node["opcode"] == "-":
            return -self.evaluate(node["inner"][0])
        wrappers = ("CastExpr", "ParenExpr", "InitListExpr", "VarDecl", "EnumConstantDecl")
        if kind.endswith(wrappers) or node.get("opcode") == "&":
            return self.evaluate(node["inner"][0])
        raise LookupError(f"a default argument holds a {kind}")
