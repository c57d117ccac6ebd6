"""Adds to each function what its C++ type does not say."""

import re


def read(path):
    """Each section's lines, as a pattern and the rest."""
    sections, lines = {}, None
    for line in path.read_text().splitlines():
        if line.startswith("["):
            lines = sections.setdefault(line.strip("[]"), [])
        elif line and not line.startswith("#"):
            pattern, fact = line.split(maxsplit=1)
            lines.append((re.compile(pattern), fact))
    return sections


def apply(sections, function):
    def fact(section):
        found = (fact for pattern, fact in sections[section] if pattern.fullmatch(function.name))
        return next(found, "")

    parameters = function.parameters
    names = iter(fact("names").split())
    old, _, new = fact("renames").partition(" ")
    special, _, role = fact("roles").partition(" ")
    for position, parameter in enumerate(parameters, 1):
        parameter.name = parameter.name or next(names, f"argument{position}")
        if parameter.name == old:
            parameter.name = new
        if parameter.name == special:
            parameter.role = role
        elif (parameter.name, parameter.role) == ("result", "mut box"):
            parameter.role = "result_box"
    for file, line in zip(parameters, parameters[1:]):
        if file.role == "ptr" and file.name.startswith("source") and "line" in line.name:
            file.name, file.role, file.default = "file", "source_file", ""
            line.name, line.role, line.default = "line", "source_line", ""
    if release := fact("releases"):
        function.clauses.append(f"@release({release})")
    if reason := fact("refusals"):
        function.clauses.append(f'@refuse("{reason}")')
