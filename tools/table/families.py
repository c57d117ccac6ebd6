"""Writes functions as lines of the table, one line for those that differ only by kind."""

import re
from collections import defaultdict

CATEGORY = re.compile("Integer|Unsigned|Real|Complex|Logical")
VARIABLE = re.compile(rf"(\d+|(?:{CATEGORY.pattern})(?=\d))")
NUMBER_TYPE = re.compile(r"\b([iuf](?:8|16|32|64|80|128))\b")


def lines(functions):
    """A row is a name, as the set of (text, type) members at each position, and a signature."""
    groups = defaultdict(list)
    for function in functions:
        words = [word for word in VARIABLE.split(function.name) if word]
        pieces = NUMBER_TYPE.split(signature(function))
        skeleton = tuple("" if word.isdigit() else word for word in words)
        groups[skeleton, tuple(pieces[::2])].append((words, pieces))
    rows = [row for group in groups.values() for row in abstract(group)]
    longest = max(len(name) for name, _ in rows)
    for mergeable in (str.isdigit, CATEGORY.fullmatch):
        for position in reversed(range(1, longest)):
            rows = merge(rows, position, mergeable)
    return sorted((render(*row) for row in rows), key=lambda line: (line.lower(), line))


def signature(function):
    parameters = ", ".join(
        f"{p.name}: {p.role}" + (f" = {p.default}" if p.default else "")
        for p in function.parameters
    )
    result = [f"-> {function.result}"] if function.result else []
    return " ".join([f"({parameters})", *result, *function.clauses])


def abstract(group):
    """Replaces each type that follows a number in the name with that number's position."""
    bindings, holes = {}, {}
    for hole in range(1, len(group[0][1]), 2):
        if len({pieces[hole] for _, pieces in group}) == 1:
            continue
        for position in range(len(group[0][0])):
            types = {words[position]: pieces[hole] for words, pieces in group}
            follows = all(types[words[position]] == pieces[hole] for words, pieces in group)
            if follows and bindings.setdefault(position, types) == types:
                holes[hole] = f"${position}$"
                break
    for words, pieces in group:
        name = tuple(
            frozenset([(word, bindings[at][word] if at in bindings else wide_kind(words, at))])
            for at, word in enumerate(words)
        )
        yield name, "".join(holes.get(at, piece) for at, piece in enumerate(pieces))


def wide_kind(words, position):
    """The type that a kind in a name stands for, if some targets lack it."""
    before, word = "".join(words[:position]), words[position]
    if before.startswith("io"):  # The numbers in these names are bits.
        return ""
    if word == "16" and before.endswith(("Integer", "Unsigned")):
        return "i128"
    if before.endswith(("Real", "Complex", "X0_")):
        return {"10": "f80", "16": "f128"}.get(word, "")
    return ""


def merge(rows, position, mergeable):
    kept, merged = [], defaultdict(frozenset)
    for name, text in rows:
        if position < len(name) and all(mergeable(word) for word, _ in name[position]):
            merged[name[:position], name[position + 1:], text] |= name[position]
        else:
            kept.append((name, text))
    return kept + [((*before, members, *after), text)
                   for (before, after, text), members in merged.items()]


def render(name, text):
    head, groups = "", 0
    for position, members in enumerate(name):
        hole = f"${position}$"
        if len(members) > 1:
            groups += 1
            ordered = sorted(members, key=lambda member: (len(member[0]), member))
            head += "{" + ", ".join(f"{word}: {ty}" if ty else word for word, ty in ordered) + "}"
            text = text.replace(hole, f"\0{groups}")
            continue
        [(word, ty)] = members
        head, text = head + word, text.replace(hole, ty)
        if ty and ty not in NUMBER_TYPE.findall(text):
            text += f" @needs({ty})"
    return head + text.replace("\0", "$")
