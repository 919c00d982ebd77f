"""Einsum, as sums and matrix products taken from left to right."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer, Unsupported
from webnn_py.decompositions.products import matrix_product

_TERM = re.compile(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*")
# Names for the axes that an ellipsis stands for, which line up at their end.
_ELLIPSIS = "0123456789"


class Term(NamedTuple):
    """An operand with a letter for each axis."""

    x: MLOperand
    letters: str

    def sizes(self, letters: str) -> list[int]:
        """1 for a letter that this term lacks."""
        known = dict(zip(self.letters, self.x.shape, strict=True))
        return [known.get(letter, 1) for letter in letters]


def einsum(builder: Composer, equation: str, operands: Sequence[MLOperand]) -> MLOperand:
    terms, output = _parse(equation, operands)
    terms = [_without_repeats(builder, term) for term in terms]
    sizes: dict[str, int] = {}
    for term in terms:
        for letter, size in zip(term.letters, term.x.shape, strict=True):
            if size != 1 and sizes.setdefault(letter, size) != size:
                raise Unsupported(f"an axis has both the sizes {sizes[letter]} and {size}")
    # An axis of size 1 broadcasts, which is the same as not having it.
    result, *rest = (_squeezed(builder, term, sizes) for term in terms)
    while rest:
        other = rest.pop(0)
        result = _contract(builder, result, other, output + "".join(t.letters for t in rest))
    result = _summed(builder, result, output)
    return _grouped(builder, result, *output)


def _parse(equation: str, operands: Sequence[MLOperand]) -> tuple[list[Term], str]:
    left, arrow, output = equation.replace(" ", "").partition("->")
    texts = left.split(",")
    if len(texts) != len(operands) or not all(map(_TERM.fullmatch, [*texts, output])):
        raise Unsupported(f"{equation!r} is not an equation for {len(operands)} inputs")
    terms = []
    for text, x in zip(texts, operands, strict=True):
        unnamed = len(x.shape) - len(text.replace("...", ""))
        terms.append(Term(x, text.replace("...", _ELLIPSIS[len(_ELLIPSIS) - unnamed :])))
        if len(terms[-1].letters) != len(x.shape):
            raise Unsupported(f"the term {text!r} does not suit the shape {list(x.shape)}")
    used = "".join(term.letters for term in terms)
    if not arrow:
        output = "..." + "".join(sorted(c for c in used if c.isalpha() and used.count(c) == 1))
    output = output.replace("...", _among(_ELLIPSIS, used))
    if len(set(output) & set(used)) != len(output):
        raise Unsupported(f"the output of {equation!r} repeats a letter or has a new one")
    return terms, output


def _among(letters: str, others: str) -> str:
    return "".join(letter for letter in letters if letter in others)


def _outside(letters: str, others: str) -> str:
    return "".join(letter for letter in letters if letter not in others)


def _without_repeats(builder: Composer, term: Term) -> Term:
    """Take the diagonal of axes that share a letter."""
    for letter in dict.fromkeys(term.letters):
        axes = [axis for axis, other in enumerate(term.letters) if other == letter]
        if len(axes) == 1:
            continue
        size, rest = term.x.shape[axes[0]], _outside(term.letters, letter)
        if any(term.x.shape[axis] != size for axis in axes):
            raise Unsupported(f"the axes named {letter} differ in size: {list(term.x.shape)}")
        others = [axis for axis in range(len(term.letters)) if axis not in axes]
        shape = [*(term.x.shape[axis] for axis in others), size ** len(axes)]
        flat = builder.reshape(builder.transposed(term.x, others + axes), shape)
        strides = [1] * len(rest) + [min(sum(size**n for n in range(len(axes))), shape[-1])]
        term = Term(builder.slice(flat, [0] * len(shape), shape, strides=strides), rest + letter)
    return term


def _squeezed(builder: Composer, term: Term, sizes: dict[str, int]) -> Term:
    """Without the axes of size 1 that are longer in another term."""
    pairs = zip(term.letters, term.x.shape, strict=True)
    letters = "".join(letter for letter, size in pairs if size == sizes.get(letter, 1))
    return Term(builder.reshaped(term.x, term.sizes(letters)), letters)


def _summed(builder: Composer, term: Term, kept: str) -> Term:
    axes = [axis for axis, letter in enumerate(term.letters) if letter not in kept]
    return Term(builder.reduce_sum(term.x, axes=axes), _among(term.letters, kept)) if axes else term


def _grouped(builder: Composer, term: Term, *groups: str) -> MLOperand:
    """With one axis for each group of letters."""
    order = [term.letters.index(letter) for letter in _among("".join(groups), term.letters)]
    shape = [math.prod(term.sizes(group)) for group in groups]
    return builder.reshaped(builder.transposed(term.x, order), shape)


def _contract(builder: Composer, a: Term, b: Term, kept: str) -> Term:
    a, b = _summed(builder, a, kept + b.letters), _summed(builder, b, kept + a.letters)
    shared = _among(a.letters, b.letters)
    batch, inner = _among(shared, kept), _outside(shared, kept)
    rows, columns = _outside(a.letters, shared), _outside(b.letters, shared)
    product = matrix_product(
        builder,
        _grouped(builder, a, *batch, rows, inner),
        _grouped(builder, b, *batch, inner, columns),
    )
    shape = a.sizes(batch + rows) + b.sizes(columns)
    return Term(builder.reshaped(product, shape), batch + rows + columns)
