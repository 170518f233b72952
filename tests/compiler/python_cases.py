"""Bodies of functions, each of which a kernel must run as Python does, or refuse.

In a body, `a`, `b` and `c` are integers, `u` and `v` are floats, `x` is an array of six integers,
the first three of which are `a`, `b` and `c`, and `s` is an array of four zeros. `;;` starts a new
line. A body with no `return` is one expression. Its result is a number or a flat sequence of them.
"""

PREAMBLE = """
import numpy as np
import dataclasses, enum, functools, itertools, math, operator
from typing import NamedTuple
from cubecl import cube

class P(NamedTuple):
    first: int
    second: int

class Q(NamedTuple):
    second: int
    first: int

@dataclasses.dataclass
class Base:
    n: int

    def twice(self):
        return 2 * self.n

class Derived(Base):
    def twice(self):
        return super().twice() + 1

class Mode(enum.IntEnum):
    ADD = 0
    MUL = 1

class Plain(enum.Enum):
    AUTO = 0

@dataclasses.dataclass
class Box:
    items: list

TABLE = [10, 20, 30]
GRID = ((0.1, 0.2, 0.3), (1.5, 2.5, 3.5))
CUBE = np.arange(24).reshape(2, 3, 4) ** 9
BYTES = np.array([200, 7], np.uint8)
MIXED = ((1, 0.5, P(2, 3)), (2, 0.25, P(4, 5)))

def push(items, item):
    items.append(item)

def push_inside(rows):
    rows[0].append(1)

def first(items):
    return next(items)

@cube
def bump(s):
    s[0] += 1
    return s[0]

@cube
def extend(items):
    items += [7]

@cube
def doubled(values):
    return (2 * value for value in values)

@cube
def count(counts, n):
    if n < 0:
        return
    counts[0] += 1
    if n > 2:
        counts[1] += n

@cube
def affine(scale, n, offset=0):
    return scale * n + offset

DOUBLE = functools.partial(affine, 2)
POSITIVE = functools.partial(max, 0)

@cube
def late(n):
    n = n + 1
    f = lambda: n
    if n > 0:
        return f
    return f
"""

OPERATORS = [
    "a + b, a - b, a * b, -a, +a, ~a, u + v, u - v, u * v, u / v, -u, a / v, a * u",
    "a // (b | 1), a % (b | 1), u // v, u % v, a**2, a**0, 2 ** (b & 7), u**2, u**a, (-1.0) ** a",
    "a & b, a | b, a ^ b, a << (b & 7), a >> (b & 7), 1 << (c & 3)",
    "a == b, a != b, a < b, a <= b, a > b, a >= b, u < a, a == 2.0, u == u",
    "a < b < c, a <= b >= c, 0 < a < bump(s), s[0]",
    "not a, not u, not (a > 0), not [], not [a]",
    "a and b, a or b, a and b or c, 0 or a, 1 and b, u or v, a > 0 and b > 0, None or a",
    "a and bump(s), b or bump(s), s[0]",
    "a if b else c, 1 if a else 2.5, (1 if a else 2) * 3 - 1, bump(s) if a else 0, s[0]",
    "a in (0, 3), a not in [b, c], a in range(4), a in {0, 1}, a in {3: 0}, a in (), 0 in (a, b)",
    "a in (k for k in (b, c)), 2 in (bump(s) for _ in range(3)), s[0], 0 not in reversed([a, b])",
    "(a > 0) is True, (a > 0) is not False, False is (a > 0), (a > 0) is (b > 0), a is True",
    "a is None, a is not None, a is a, x is x, x is s, a is Plain.AUTO, a == Mode.MUL",
]

BUILT_INS = [
    "abs(a), abs(u), min(a, b), max(a, b, c), min([u, v]), max((a, 1)), max(k for k in (a, b))",
    "sum([a, b]), sum((u, v), 0.5), sum(x[k] for k in range(6)), sum([], a), sum([1, a])",
    "any([a, b]), all([a, b]), any(x[k] > 4 for k in range(6)), all(x[k] for k in range(6))",
    "any(bump(s) > a for _ in range(4)), s[0], all(bump(s) < b for _ in range(4)), s[0]",
    "any(k == 0 or [][k] for k in (0, 1)), all(k for k in ()), any(map(lambda k: x[k], (0, 1)))",
    "pow(a, 3), pow(u, 2), *divmod(a, b | 1), *divmod(u, v), round(u), round(a), round(a + 0.5)",
    "int(u), int(a), int(a > 0), float(a), float(u), float(a > 0), bool(a), bool(u)",
    "int(0.9999999999 if a else 1.5), float(1 if a else 2) / 4, bool(0 if a else 2)",
    "len(x), len([a, b]), len({0: a}), len(x[1:]), len(range(3))",
    "*tuple([a, b]), *list((b, c)), *reversed([a, b]), *iter([a]), *tuple(k + a for k in range(2))",
    "[p * q for p, q in zip((a, b), (b, c, a))] + [k * n for k, n in enumerate([a, b], 1)]",
    "[*map(lambda n: n + a, (1, 2)), *filter(None, (0, 1)), sum(map(lambda k: x[k], range(3)))]",
    "[*itertools.chain((k for k in (a, b)), (1,)), functools.reduce(lambda p, k: x[k], (0, 1))]",
    "operator.add(a, b), operator.sub(a, b), operator.mul(a, b), operator.truediv(u, v)",
    "operator.floordiv(a, 3), operator.mod(a, 3), operator.pow(a, 2), operator.abs(a)",
    "isinstance(a, int), isinstance(u, int | tuple), type(u) is float, hasattr(P(a, b), 'first')",
    "getattr(P(a, b), 'second'), complex(u, v).imag",
    "d = Derived(a) ;; setattr(d, 'n', b) ;; return d.twice(), super(Derived, d).twice()",
    "r = [a] ;; if b > 0: r[0] += c ;; else: r = [c] ;; return r",
    "operator.and_(a, b), operator.or_(a, b), operator.xor(a, b)",
    "math.floor(u), math.ceil(u), math.trunc(u), math.floor(a), math.fabs(a), math.fmod(u, v)",
    "math.copysign(a, u), math.isnan(u), math.isinf(a), math.isfinite(u), math.pow(v, a)",
    "math.sqrt(a * a + 1), math.cbrt(u), math.hypot(u, a), math.erf(u), math.erfc(u)",
    "math.exp(u), math.exp2(u), math.expm1(u), math.log1p(u * u), math.atan2(u, a)",
    "math.log(v * v), math.log2(v * v), math.log10(v * v), math.sin(a), math.cos(u), math.tan(u)",
    "math.asin(u / 9), math.acos(u / 9), math.atan(u), math.sinh(u), math.cosh(u), math.tanh(u)",
    "math.log(v * v, 2), math.degrees(u), math.radians(a), math.hypot(u, v, a), *math.frexp(u)",
    "math.gamma(u * u + 1), math.lgamma(v * v + 3), math.ldexp(u, a), *math.modf(u)",
    "math.remainder(u, v), math.nextafter(u, v), math.ulp(u) > 0, math.isclose(u, v, rel_tol=0.6)",
    "math.dist((u, a), (v, 1)), math.prod((a, 3, a)), math.fsum((u, v, a)), a.bit_count()",
    "operator.neg(a), operator.pos(u), operator.invert(a), operator.lshift(a, 2), a.bit_length()",
    "operator.lt(a, u), operator.le(a, u), operator.gt(a, u), operator.ge(a, u), u.real, a.imag",
    "operator.eq(a, u), operator.ne(a, u), operator.rshift(a, 1), a.conjugate()",
    "assert a * a >= 0, format(a, '3d') + str(u) + repr(v) ;; return a",
    "math.asinh(u), math.acosh(2 + u * u), math.atanh(u / 9)",
]

EXPRESSIONS = [
    "(a, b, c)[1], [a, b][-1], *(a, b, c)[::-1], *[a, b, c][1:], {'k': a}['k'], P(a, b).second",
    "*((a,) + (b,)), *([a] * 2), {**{0: a}, 0: b}[0], {k: k * a for k in (1, 2)}[2]",
    "len({1, 1, 2}), len({k % 2 for k in range(5)}), len(f'{1.5:6.2f}{2!r}'), len(b'ab')",
    "len(x[a & 7 :]), len(x[: b & 7]), len(x[1:a]), len(x[:-1]), len(x[2:-9]), len(x[: a - 99])",
    "len(x[1:5][1:b]), x[1:][0], len(x[4:2])",
    "[p * q for p in (a, b) for q in range(3) if q != 1]",
    "k = a ;; [k for k in (1, 2)] ;; return k",
    "k = (a, b) ;; return [k for k in k]",
    "fs = [lambda: k for k in (1, 2)] + [lambda k=k: k for k in (1, 2)]"
    " ;; return [f() for f in fs]",
    "n = a ;; f = lambda: n ;; n = b ;; return f()",
    "n = a ;; f = lambda p, /, q=n, *, k=5: p + q + k ;; n = b ;; return f(1), f(1, q=c, k=a)",
    "f = lambda *ps, **ks: ps[1] + ks['k'] ;; return f(a, b, k=c), f(*[c, a], **{'k': 1})",
    "g = (s[k] for k in range(2)) ;; s[1] = a ;; return sum(g)",
    "g = (k for k in (a, b)) ;; return sum(g), sum(g)",
    "g = (k for k in (a, b, c)) ;; first = next(g) ;; return first, *g",
    "z = zip((a, b), (1, 2)) ;; return len(list(z)), len(list(z))",
    "ks = (a, b) ;; g = (k for k in ks) ;; ks = (0, 0) ;; return sum(g)",
    "g = (k for k in (1, 2, 3)) ;; return first(g), sum(g)",
    "1 / (0 if a > 99 else 4), 1 / (2 if a else 4)",
    "sum(doubled((a, b))), *(reversed((a, b)) if c else (a, b))",
    "for n in (s[k] for k in range(3)): ;;     s[1] = a ;;     s[3] += n ;; return s[3]",
]

STATEMENTS = [
    "p = q = a ;; p, q = q + 1, p ;; (m, n), *rest = (b, c), p, q ;; return m, n, *rest",
    "k = 0 ;; k, s[k] = 1, a ;; s[k], k = b, 2 ;; return s[0], s[1], s[2]",
    "s[bump(s)] += a ;; s[bump(s)] = bump(s) ;; return s[0], s[1], s[2], s[3]",
    "a += b ;; a -= c ;; a *= 3 ;; a //= 2 ;; a %= 7 ;; a **= 2 ;; u /= v ;; return a, u",
    "a <<= 2 ;; a >>= 1 ;; a &= b ;; a |= c ;; a ^= 5 ;; return a",
    "n: int = a ;; w: float = u ;; k: int ;; m: int = u ;; return n, w, m",
    "p = [1] ;; q = p ;; p += [a] ;; p *= 2 ;; p += (b,) ;; return q",
    "p = (1,) ;; q = p ;; p += (a,) ;; return q",
    "p = {1} ;; q = p ;; p |= {2} ;; d = {0: 1} ;; e = d ;; d |= {1: a} ;; return len(q), e[1]",
    "p = [a] ;; extend(p) ;; return p",
    "p = [a] ;; if b: ;;     p += [1] ;; else: ;;     p += [c] ;; return p",
    "p = [] ;; for k in (1, 2): ;;     p.append(k) ;; p[0] = 5 ;; return p",
    "if a: ;;     p = [] ;;     p.append(1) ;; else: ;;     p = [2] ;; return p",
    "if a: ;;     return [0] ;; p = [] ;; p.append(1) ;; if b: ;;     return p ;; return [2]",
    "for k in (0, 1): ;;     p = [1] ;;     if x[k]: ;;         continue ;;     p.append(2)"
    " ;;     s[k] = len(p) ;; return s[0], s[1]",
    "g = (k for k in (a, b)) ;; if c: ;;     s[0] = sum(g) ;; return s[0]",
    "g = (x[k] for k in (0, 1)) ;; z = zip((a, b), (2, 3)) ;; if c: ;;     return sum(g), *next(z)"
    " ;; else: ;;     return max(g), *list(z)[1]",
    "for k in x: ;;     p, q = TABLE.copy(), TABLE[:] ;;     p.append(1) ;;     q.pop()"
    " ;;     s[0] += len(p) + len(q) ;; return s[0]",
    "z = np.zeros(2) ;; y = z[:1] ;; z += 1 ;; return y[0]",
    "if a > 0: ;;     n = 1 ;; elif b: ;;     n = c ;; else: ;;     pass ;;     n = 3 ;; return n",
    "if a: ;;     p = P(a, b) ;; else: ;;     p = P(c, a) ;; return p.first",
    "if a: ;;     p = P(a, b) ;; else: ;;     p = Q(c, a) ;; return p[0]",
    "n = 0 ;; for k in range(a, b, c | 1): ;;     n += k ;;     k += 9 ;; return n",
    "n = b & 7 ;; for k in range(n): ;;     n -= 1 ;;     s[0] += 1 ;; return n, s[0]",
    "n = 0 ;; for k in x: ;;     if k == 0: ;;         continue ;;     if k > 4: ;;         break"
    " ;;     n += k ;; return n",
    "for k in (a, b, c): ;;     if k > 0: ;;         break ;; return k",
    "for k in range(6): ;;     if x[k] < 0: ;;         return k ;; return -1",
    "while a < 9: ;;     a += 2 ;;     if a == b: ;;         break ;; return a",
    "p = (0, 0.0) ;; for k in x: ;;     p = (p[0] + k, p[1] + u) ;; return p",
    "assert len(TABLE) == 3, 'short' ;; if not TABLE: ;;     raise ValueError ;; return a",
]

PATTERNS = [
    "match a: ;;     case 0 | 1: ;;         n = 1 ;;     case -7: ;;         n = b ;;     case _:"
    " ;;         n = c ;; return n",
    "match a, b: ;;     case (0, k) | (k, 0): ;;         return k ;;     case p, q if p == q:"
    " ;;         return 50 ;;     case [*rest, k] if k > 0: ;;         return len(rest)"
    " ;; return -1",
    "match a: ;;     case Mode.MUL: ;;         return 1 ;;     case Plain.AUTO | 'a' | None | []:"
    " ;;         return 2 ;;     case Mode.ADD: ;;         return 3 ;; return 4",
    "match P(a, b): ;;     case Q(): ;;         return 0 ;;     case P(3, second=k) | P(k, 4):"
    " ;;         return k ;;     case P(first=int(k)) as p: ;;         return k * p.second",
    "k = 9 ;; match a: ;;     case k if bump(s) > b: ;;         pass ;;     case 2 if bump(s):"
    " ;;         pass ;; return k, s[0]",
    "k = 9 ;; match (a, b): ;;     case (3 | 2, k) if k > 0: ;;         k += 100 ;; return k",
    "match a > 0, u: ;;     case True, 2.5: ;;         return 1 ;;     case False, float(w):"
    " ;;         return w ;; return 0",
    "match {'k': a, 'm': 'text'}: ;;     case {'z': _}: ;;         return 0"
    " ;;     case {'k': 3, **rest}: ;;         return len(rest) ;;     case {'m': str(t)}:"
    " ;;         return len(t)",
    "match 'max': ;;     case 'min': ;;         return [][0] ;;     case 'max':"
    " ;;         return a",
    "n = 0 ;; for k in x: ;;     match k: ;;         case 0: ;;             continue"
    " ;;         case 6 | 8: ;;             break ;;     n += k ;; return n",
    "match Box([a, b]): ;;     case Box([0, k]): ;;         return k ;; return -1",
    "match x: ;;     case None | 'all': ;;         return 0 ;; return 1",
    "return (n := a + 1) * n, [n := n + k for k in (b, c)][0], n",
    "return sum((m := k) * m for k in (a, b)), m",
    "if a > 0 and (n := x[a % 6]) > 1 and n < 6: ;;     return n ;; return -1",
    "if not (a > 0 and (n := b + 1)): ;;     return 0 ;; return n",
    "n = 5 ;; t = a > 0 or (n := b) > 0 ;; m = (k := c) if a else (k := 7) ;; return n, t, m, k",
    "n = 0 ;; t = 0 < a < (n := b) ;; return n, t, (m if a > 0 and (m := c) else 9)",
    "k = 0 ;; while k < 6 and (n := x[k]) != 0: ;;     k += 1 ;;     s[0] += n ;; return s[0]",
    "k = 0 ;; while (n := x[k]) > 0 and k < 5: ;;     k += 1 ;; return n",
]

FUNCTIONS = [
    "n = a ;; def f(k, m=n, *, q=1): ;;     return n * k + m + q ;; n = b"
    " ;; return f(c), f(1, q=a)",
    "def f(k: int) -> 'int': ;;     if k < 0: ;;         return n ;;     a = k + 1 ;;     return a"
    " ;; n = 0 ;; for k in x: ;;     n += f(k) ;; return n, a",
    "def f(n): ;;     return 1 if n == 0 else a * f(n - 1) ;; return f(3), *map(f, (1, 2))",
    "def make(n): ;;     @cube ;;     def add(k): ;;         return k + n + c ;;     return add"
    " ;; f, g = make(a), make(b) ;; return f(1), g(2)",
    "def twice(f): ;;     return lambda k: f(f(k)) ;; @twice ;; def g(k): ;;     s[0] += k"
    " ;;     return k + b ;; return g(a), s[0]",
    "total = [0] ;; def add(k): ;;     if k > 0: ;;         total[0] += k ;; for k in x:"
    " ;;     add(k)"
    " ;; return total",
    "DOUBLE(a), DOUBLE(a, offset=b), POSITIVE(a), functools.partial(DOUBLE, offset=c)(b)",
    "f = functools.partial(affine, a, offset=b) ;; a = 0 ;; return f(c), f(1, offset=2)",
    "functools.partial(math.hypot, u)(v), functools.partial(lambda p, q: p - q, a)(b)",
    "for k, n in enumerate(x, a): ;;     s[0] += k * n ;; return s[0]",
    "for k, (p, q) in enumerate(zip(x[1:], reversed(x))): ;;     s[0] = 3 * s[0] + k * p - q"
    " ;; return s[0]",
    "for k in reversed(range(a, b, c | 1)): ;;     s[0] = 3 * s[0] + k ;; return s[0]",
    "for k in reversed(range(9, a, -2)): ;;     s[0] = 3 * s[0] + k ;; return s[0]",
    "for (k, n), m, q in zip(enumerate(range(b, 9)), range(4, -9, -3), x): ;;     s[0] += k * n * m"
    " ;;     s[1] += q ;; return s[0], s[1]",
    "for w, n in zip((a, 2, c), x[: b & 3]): ;;     s[0] += w * n ;; return s[0]",
    "for k, (n, w) in enumerate(zip(x, (q for q in TABLE))): ;;     if n == 0: ;;         continue"
    " ;;     s[k] = w * TABLE[k] ;; return s[0], s[1], s[2], s[3]",
    "pairs = zip(s, s[1:], strict=False) ;; for k, (p, _) in enumerate(pairs):"
    " ;;     s[k + 1] = p + a ;; return s[3]",
    "for p, q in zip(x[:4], s, strict=True): ;;     a += p + q ;; return a",
]

LISTS = [
    "p = [0, 0.0] ;; for k in x: ;;     p[0] += k ;;     if k > 2: ;;         p[-1] += u * p[0]"
    " ;; return p",
    "p = [1, 2] ;; q = p ;; if a > 0: ;;     p[0] = b ;; else: ;;     q[1] = q[0] + c"
    " ;; p.append(5) ;; return *p, sum(q)",
    "m = [[0] * 2 for _ in range(2)] ;; row = m[1] ;; for k in x: ;;     for p in (0, 1):"
    " ;;         for q in (0, 1): ;;             m[p][q] += k * (p + 2 * q) ;; return *m[0], *row",
    "m = [[0] * 2] * 2 ;; if a: ;;     m[0][1] = b ;; return m[1]",
    "box = Box([0, 0]) ;; p = box.items ;; for k in x: ;;     box.items[1] += k + p[1] ;; return p",
    "p = [0, 0] ;; for k in x: ;;     count(p, k) ;; count(p, a) ;; return p",
    "p = [0] ;; for k in x: ;;     old = p[:] ;;     t = (*p,) ;;     p[0] += k"
    " ;;     s[0] += old[0] + t[0] ;; return s[0], p[0]",
    "p = [0, 0, 0] ;; for k in (0, 1, 2): ;;     if x[k] == 0: ;;         p[0] = 9 ;;         break"
    " ;;     p[k] += x[k] ;; return p",
    "p = [1, 2, 3] ;; for n in p: ;;     if a > 0: ;;         p[2] += n ;;     s[0] += n"
    " ;; return s[0]",
    "p = [0] ;; q = p ;; if a: ;;     p[0] = 1 ;;     q = [5] ;; return *q, *p",
    "p = [0] ;; if b: ;;     if a: ;;         q = p ;;     else: ;;         p[0] = 1"
    " ;;         q = [5]"
    " ;;     s[0] = q[0] ;; return s[0], *p",
    "p = [0] ;; while p[0] < a: ;;     p[0] += 2 ;; return p",
    "p = [0] ;; for k in x: ;;     s[0] += p[0] ;;     p[0] = 1 ;; return s[0]",
    "p = [0] ;; if a > 0: ;;     p[0] = 1 ;; for k in x: ;;     p[0] += u ;; return p",
    "if a < 0: ;;     return 0 ;; p = [0] ;; if b == 0: ;;     return 1 ;; for k in x:"
    " ;;     p[0] += k ;; return p[0]",
    "p = [(0, 0.0)] ;; d = {'n': 0} ;; for k in x: ;;     p[0] = (p[0][0] + k, u)"
    " ;;     d['n'] += 1 ;; return *p[0], d['n']",
    "p = [0, 0] ;; for k in (0, 1): ;;     p[0] += x[k] ;;     if a: ;;         p[1] += 1"
    " ;;     if b: ;;         continue ;;     s[0] += 1 ;; return p",
    "p = [0] ;; def f(): ;;     p[0] = a + 1 ;;     if b: ;;         return ;;     s[0] = 1 ;; f()"
    " ;; return p",
    "p = [0, 0] ;; t = a > 0 and count(p, b) is None ;; return p",
    "p = [] ;; for k in (0, 1): ;;     p.append(k) ;;     if x[k]: ;;         p[k] = u ;; return p",
    "TABLE[a % 3], TABLE[a % 3 - 3], (0.1, 2)[a & 1] * u, b'ab'[b & 1], (True, False)[c & 1]",
    "GRID[a & 1][b % 3], GRID[1][b % 3], GRID[a & 1][-1], *GRID[c & 1], len(GRID[a & 1])",
    "row = GRID[a & 1] ;; return row[b % 3], row[0], sum(row)",
    "CUBE[a & 1, b % 3, c & 3] + a, CUBE[a & 1][2][c & 3] + a, *[a + k for k in CUBE[1, b % 3]]",
    "n, w, p = MIXED[a & 1] ;; return x[n], w, p.second, BYTES[b & 1] >> 1, (1j, 2)[a & 1].imag",
]

AGREEING = {
    "patterns and :=": PATTERNS,
    "functions and loops": FUNCTIONS,
    "lists and tables": LISTS,
    "operators": OPERATORS,
    "built-ins": BUILT_INS,
    "expressions": EXPRESSIONS,
    "statements": STATEMENTS,
}

_CHANGED = "cannot be changed under a run-time branch or loop"
_ADVANCED = "cannot be advanced under a run-time branch or loop"

# Each with a part of the error's message.
REFUSED = {
    "a is Mode.MUL": "write == or !=",
    "a is not b": "write == or !=",
    "(1 if a else 2) is Mode.MUL": "write == or !=",
    "{a: 1}.get(0, 9)": "cannot be a key",
    "0 in {a: 1}": "cannot be a key",
    "len({(k, 0): 1 for k in (a, b)})": "cannot be a key",
    "len({a, b})": "cannot take a run-time",
    "len(set(map(lambda k: x[k], (0, 1))))": "cannot be a key",
    "[a, b].count(0)": "cannot steer compile-time code",
    "[k for k in (a, b) if k]": "cannot steer compile-time code",
    "(a, b) == (b, a)": "compare item by item",
    "a / b": "write //",
    "a @ b": "do not support @",
    "(a > 0) + (b > 0)": "write i32(...)",
    "x[-1]": "do not count from the end",
    "len(x[::2])": "cannot have a step",
    "(a, b)[c]": "holds a run-time i64 cannot take a run-time index",
    "{0: 1}[a]": "cannot take a run-time index",
    "TABLE[a:]": "cannot be sliced at run time",
    "TABLE[u]": "must be an integer",
    "GRID[a, b]": "one index at a time",
    "GRID[a][3]": "has no index 3",
    "CUBE[a, b, c, a]": "rank 3, and got 4",
    "((1,), (2, 3))[a]": "must have one length",
    "(abs, max)[a]": "has the function abs",
    "()[a]": "has 0 items",
    "p = [0, 0] ;; p[a] = 1 ;; return p": "cannot be assigned at a run-time index",
    "TABLE[0] = a ;; return 0": "cannot be changed at run time",
    "if a: ;;     TABLE[0] = 10 ;; return 0": _CHANGED,
    "p = [0] ;; for k in (0, 1): ;;     p.append(k) ;;     p[0] += x[k] ;;     if x[k]:"
    " ;;         break ;; return p[0]": "under a run-time branch or loop",
    "r = [0] ;; p = [[1]] ;; if a: ;;     p[0] = r ;; r[0] = 5 ;; return p[0]": "changed in place",
    "p = [0] ;; if a: ;;     p[0] = b ;;     return p ;; return p": _CHANGED,
    "p = [] ;; for k in (0,): ;;     p[:] = [a + 1] ;;     if b: ;;         break ;;     s[0] = 1"
    " ;; return p": _CHANGED,
    "p = [a] ;; for k in x: ;;     p[0] = u ;; return p": "'p[0]' takes i64, and got f64",
    "list(enumerate(x))": "cannot take the items of enumerate()",
    "for k in reversed(zip(x, s)): ;;     pass ;; return 0": "cannot be reversed",
    "z = zip(x, s) ;; for p in zip(z, z): ;;     pass ;; return 0": "gives its items once",
    "z = zip(x, s) ;; for k in x: ;;     for p in z: ;;         pass ;; return 0": "items once",
    "functools.partial(x, 1)": "takes a function",
    "len(f'{a}')": "has no len()",
    "round(u, 1)": "too many positional arguments",
    "min(a, b, key=abs)": "unexpected keyword argument",
    "(lambda k: k)(k=1, **{'k': 2})": "given twice",
    "t = a and (n := b) ;; return n": "may be unassigned",
    "if a or (n := b): ;;     return n ;; return 0": "may be unassigned",
    "any((n := k) for k in (a, b))": "write a loop",
    "(lambda: (n := a))()": "write a nested def",
    "late(a)()": "no one value",
    "p = [] ;; for k in (0, 1): ;;     if x[k]: ;;         continue ;;     p.append(k)"
    " ;; return len(p)": _CHANGED,
    "p = [] ;; for k in (0, 1): ;;     if x[k]: ;;         break ;;     p.append(k)"
    " ;; return len(p)": _CHANGED,
    "p = [0] ;; if a: ;;     return p ;; p[0] = 1 ;; return p": _CHANGED,
    "p = [0] ;; if a: ;;     return p ;; p[0] = 1 ;; return [5]": _CHANGED,
    "p = [] ;; if a: ;;     push(p, 1) ;; return len(p)": _CHANGED,
    "z = np.ones((2, 2)) ;; if a: ;;     z[0][0] = 5 ;; return z[0, 0]": _CHANGED,
    "p = [1] ;; g = iter(p) ;; if a: ;;     p.append(2) ;; return len(list(g))": _CHANGED,
    "p = [[]] ;; if a: ;;     push_inside(p) ;; return len(p[0])": _CHANGED,
    "g = (k for k in (a, b)) ;; if a: ;;     next(g) ;; else: ;;     pass"
    " ;; return 0, *g": _ADVANCED,
    "g = iter(()) ;; if a: ;;     g = iter((1,)) ;; return sum(g)": "make a tuple of it",
    "p = [1] ;; q = p ;; if a: ;;     p += [2] ;; return len(q)": "write `a = a + b`",
    "p = [1] ;; if a: ;;     extend(p) ;; return len(p)": "write `a = a + b`",
    "p = TABLE ;; p += [1] ;; return len(TABLE)": "write `a = a + b`",
    "p, q = [0], [1] ;; r = p if a else q ;; r[0] = 5 ;; return p": "change a copy",
    "g = iter((1, 2)) ;; if a: ;;     next(g) ;; return next(g)": _ADVANCED,
    "g = iter((1, 2)) ;; for k in x: ;;     s[0] += next(g) ;; return s[0]": _ADVANCED,
    "g = (k for k in (a, b)) ;; any(g) ;; return sum(g)": _ADVANCED,
    "p = P(a, b) if c else Q(a, b) ;; return p.first": "no attribute 'first'",
    "p = P(a, b) ;; for k in x: ;;     p = Q(k, a) ;; return p.first": "depending on a run-time",
    "for k in x: ;;     pass ;; return k": "no value outside that loop",
    "if a: ;;     n = 1 ;; return n": "may be unassigned",
    "for k in x: ;;     pass ;; else: ;;     return 1 ;; return 0": "else on a loop",
    "if a: ;;     raise ValueError ;; return 0": "raise acts at compile time",
    "P.first = a ;; return 0": "to the fields of a dataclass",
    "del a ;; return 0": "do not support",
    "def f(k): ;;     pass ;; return f()": "f(): missing a required argument: 'k'",
    "def f(): ;;     return f() ;; return f()": "nest deeper than the limit",
    "def f(): ;;     a = a + 1 ;; return f()": "'a' is used before it is assigned",
    "def f(): ;;     nonlocal a ;;     a = 1 ;; return f()": "do not support nonlocal",
    "async def f(): ;;     await a ;;     async with a: ;;         async for k in a:"
    " ;;             pass ;; return 0": "do not support",
    "class C: ;;     pass ;; return 0": "do not support",
    "with a: ;;     return 0": "do not support",
    "try: ;;     return 0 ;; finally: ;;     pass": "nothing raises",
    "try: ;;     pass ;; except* ValueError: ;;     pass ;; return 0": "do not support",
    "match x: ;;     case [p, q]: ;;         return p ;; return 0": "match a tuple of its items",
    "match P(a, b): ;;     case P(1, 2, 3): ;;         return 0": "takes 2 patterns by position",
    "match a, b: ;;     case 0, k: ;;         pass ;; return k": "may be unassigned",
    "import os ;; return 0": "top of the file",
    "from os import sep ;; return 0": "top of the file",
    "global TABLE ;; return 0": "globals are compile-time",
    "nonlocal enclosing ;; return 0": "do not support nonlocal",
    "yield a ;; return 0": "do not support",
    "yield from (a, b) ;; return 0": "do not support",
}
