"""From a function to its syntax tree, and from the tree's nodes back to the user's text."""

import ast
import copy
from collections.abc import Iterable, Iterator
from contextlib import suppress

from cubecl._compiler.function import Definition
from cubecl._errors import CompileError, Location

Located = ast.stmt | ast.expr | ast.arg | ast.pattern


class Source:
    """The parsed text of one function."""

    def __init__(self, definition: Definition) -> None:
        code = definition.function.__code__
        self.file = code.co_filename
        self.name = code.co_name
        self._lines = definition.lines
        self._skipped = code.co_firstlineno - 1
        tree = self._parse()
        if not isinstance(tree, ast.FunctionDef) or tree.name != self.name:
            raise CompileError(
                f"cannot read the source of {self.name}() from {self.file}, and @cube compiles "
                "from source: define the function in a .py file or a notebook cell, not under "
                "exec(), %%time, `python -c` or the plain prompt. If the file has been edited "
                "since it was imported, reload it. In a PyInstaller build, add it with --add-data"
            )
        self._take(tree)

    def _take(self, tree: ast.FunctionDef) -> None:
        self.tree, self.name = tree, tree.name
        self.local_names = assigned_names(tree.body) | {node.arg for node in parameters_of(tree)}

    def nested(self, tree: ast.FunctionDef) -> "Source":
        """The source of a function that is defined within this one."""
        inner = copy.copy(self)
        inner._take(tree)
        return inner

    def _parse(self) -> ast.stmt | None:
        """The statement at the function's first line.

        It ends before the first line that is indented no deeper, and up to which the text parses.
        `inspect.getblock` would take milliseconds to tokenize it, also for a launch from the cache.
        """
        lines = self._lines[self._skipped :]
        indent = _indentation(lines[0]) if lines else 0
        # Dedenting would change string literals and columns, so indented text gets a parent.
        parent = "if 1:\n" if indent else ""
        self._skipped -= bool(parent)
        for end in range(1, len(lines) + 1):
            if end == len(lines) or _starts_statement(lines[end], indent):
                with suppress(SyntaxError):
                    for statement in ast.parse(parent + "".join(lines[:end])).body:
                        return statement.body[0] if isinstance(statement, ast.If) else statement
        return None

    def parameter(self, name: str) -> ast.arg:
        """Where the function declares a parameter."""
        return next(node for node in parameters_of(self.tree) if node.arg == name)

    def locate(self, node: Located, caller: Location | None) -> Location:
        """Where a node is. Only its first line is marked."""
        line = node.lineno + self._skipped
        text = self._lines[line - 1].rstrip()
        encoded = text.encode()
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        start, stop = (len(encoded[:offset].decode()) for offset in (node.col_offset, end))
        return Location(self.file, line, self.name, text, start, stop, caller)


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def _starts_statement(line: str, indent: int) -> bool:
    return line.lstrip()[:1] not in ("", "#") and _indentation(line) <= indent


def parameters_of(function: ast.FunctionDef) -> list[ast.arg]:
    declared = function.args
    listed = [*declared.posonlyargs, *declared.args, *declared.kwonlyargs]
    return [*listed, *filter(None, (declared.vararg, declared.kwarg))]


def assigned_names(roots: Iterable[ast.AST], *, with_updates: bool = True) -> set[str]:
    """The locals that statements, patterns or expressions bind, with or without `name += ...`."""
    names, stack = set(), list(roots)
    while stack:
        match node := stack.pop():
            case ast.Name():
                if isinstance(node.ctx, ast.Store):
                    names.add(node.id)
            case ast.FunctionDef():
                names.add(node.name)
                stack += node.args, *node.decorator_list
            case ast.AugAssign(target=ast.Name()) if not with_updates:
                stack.append(node.value)
            case ast.Lambda():
                stack.append(node.args)
            case ast.comprehension():
                stack += node.iter, *node.ifs
            case ast.MatchAs(name=name) | ast.MatchStar(name=name) | ast.MatchMapping(rest=name):
                names |= {name} if name else set()
                stack += ast.iter_child_nodes(node)
            case _:
                stack += ast.iter_child_nodes(node)
    return names


def subscripted_names(statements: Iterable[ast.AST]) -> set[str]:
    """The names `v` for which statements have `v[...] = ...` or `v.x = ...`."""
    return {
        node.value.id
        for node in outside_expressions(statements)
        if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.value, ast.Name)
    }


def loop_variables(statements: Iterable[ast.AST]) -> set[str]:
    """The names that `for` statements bind."""
    loops = (node for node in outside_expressions(statements) if isinstance(node, ast.For))
    return assigned_names(loop.target for loop in loops)


def outside_expressions(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Statements and assignment targets, without their expressions and functions' bodies."""
    stack = list(roots)
    while stack:
        node = stack.pop()
        if not isinstance(node, ast.expr) or isinstance(getattr(node, "ctx", None), ast.Store):
            yield node
            if not isinstance(node, ast.FunctionDef):
                stack.extend(ast.iter_child_nodes(node))
