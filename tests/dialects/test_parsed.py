"""The dialects that have no engine to run here are parsed."""

from collections.abc import Callable

import pytest
import sqlglot
from sqlglot import exp

from . import cases, rust
from .cases import Case
from .engines import parse

pytestmark = pytest.mark.parametrize("dialect", ["mssql", "fabric", "snowflake"])


def test_the_parser_refuses_bad_syntax(dialect: str) -> None:
    with pytest.raises(sqlglot.ParseError):
        parse(dialect, "SELECT CONCAT('a', FROM t")


@pytest.mark.parametrize("make", cases.CASES)
def test_expressions(dialect: str, make: Callable[[str], Case]) -> None:
    parse(dialect, make(dialect).select(dialect, "t"))


def test_golden_keys(dialect: str) -> None:
    for case, _ in cases.golden_keys():
        parse(dialect, case.select(dialect, "t"))


def test_selftest(dialect: str) -> None:
    parse(dialect, rust.ask(dialect, "selftest"))


def test_fingerprints(dialect: str) -> None:
    table = cases.random_table(dialect)
    parse(dialect, rust.fingerprint(dialect, table, "t", ["tag", "d"], "sha256")["sql"])


def value_of(node: exp.Expr) -> str:
    """The text of a constant; anything else in the tree means that text became code."""
    match node:
        case exp.Literal() | exp.National():
            return node.name
        case exp.Paren() | exp.Cast():
            return value_of(node.this)
        case exp.Add():
            return value_of(node.this) + value_of(node.expression)
        case exp.Chr() | exp.Anonymous(this="NCHAR"):
            return chr(int(node.expressions[0].name))
    raise AssertionError(repr(node))


def test_hostile_text_reads_back_unchanged(dialect: str) -> None:
    reader = "tsql" if dialect == "mssql" else dialect
    for text in filter(None, cases.HOSTILE_VALUES):
        name, literal = rust.ask(dialect, "quote", text=text)
        (select,) = sqlglot.parse(f"SELECT {name}, {literal}", read=reader)
        assert select is not None
        column, constant = select.expressions
        assert (column.name, value_of(constant)) == (text, text)
