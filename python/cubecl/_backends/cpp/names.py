"""C++ identifiers for the user's names, which may be any Python identifiers."""

import re

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default defined delete do double dynamic_cast else enum explicit
    export extern false float for friend goto if inline int long mutable namespace new noexcept not
    not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires
    restrict return short signed sizeof static static_assert static_cast struct switch template
    this thread_local throw true try typedef typeid typename typeof union unsigned using virtual
    void volatile wchar_t while xor xor_eq
    compute constant device fragment kernel object_data ray_data thread threadgroup
    threadgroup_imageblock vertex
"""
_MACROS = "errno i386 linux math_errhandling stderr stdin stdout unix"
# What emitted kernels refer to, other than through a namespace.
_USED = """
    atomic_float atomic_int atomic_uint atomic_ulong bf16 bfloat blockDim blockIdx cubecl
    cubecl_entry cubecl_tables cuda dynamic_meta dynamic_shared_mem dynamic_shared_pad e4m3 e5m2 f16
    gridDim half info info_ptr info_st mem_flags metal printf threadIdx threadgroup_barrier uchar
    uint uint64_t ulong ushort warpSize wmmaLane
    f32v f64v i32v i64v u32v u64v mask32 mask64
"""
_RESERVED = frozenset(f"{_KEYWORDS} {_MACROS} {_USED}".split())
_RESERVED_SHAPES = re.compile(
    r"""(?x)
    [_\d].*  # The implementation's, or no identifier at all.
    | [A-Z][A-Z\d_]{2,} | (M_|PRI|SCN).* | (cuda|hip|CU)[A-Z_].*  # Spelled like macros.
    | (u?(char|short|int|long|longlong)|float|double|half|bfloat|bool|b?f16|e4m3|e5m2)
      (\d+(x\d|_t)?(_\d+)? | _\d+)  # Sized and vector types.
    """
)

# A kernel's own name also meets everything that the toolchains declare at file scope.
_GLOBAL_SHAPES = """(?x)
    (a?(sin|cos|tan)h?|atan2|(sin|cos|sincos|tan)pi|sincos|r?(sqrt|cbrt|hypot)|r?norm([34]d)?
    | exp(2|10|m1)?|i?logb|log(2|10|1p)?|pow(i|n)?|erf(c|cx|inv|cinv)?|normcdf(inv)?|[lt]?gamma
    | [jy][01n]|cyl_bessel_i[01]|f(abs|dim|divide|ma|max|min|mod)|ceil|floor|trunc|nearbyint|nan
    | l?l?(rint|round|abs)|frexp|ldexp|modf|scalbl?n|next(after|toward)|copysign|rem(ainder|quo)
    | is(nan|inf|finite)|finite|signbit|(u|ll|ull)?(min|max)|saturate)[fl]?
    | (mem|str)(cpy|set|move|cmp|len|chr)|(m|c|re)alloc|free|alloca|abort|exit|main|clock(64)?|time
    | assert|offsetof|va_.*|v?[df]?printf|std|nv|nvcuda|cooperative_groups|dim3|ullong|lane_mask
    | texture(Reference)?|libraryPropertyType|hipmipmappedArray|.*_t|.*_impl[_01]
    | (nv_|amd_|HIP|CU[a-z]|cu[A-Z]).*
    | (packed_|atomic_|simdgroup_)(u?(char|short|int|long)|half|float).*
"""


class Names:
    """Hands out identifiers that differ from all those in scope."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._suffixes: dict[str, int] = {}
        self._scopes: list[list[str]] = [[]]

    def claim(self, wanted: str, *, outermost: bool = False) -> str:
        """The nearest free identifier, held until its scope ends."""
        name = base = _local_name(wanted)
        while name in self._taken:
            suffix = self._suffixes[base] = self._suffixes.get(base, 0) + 1
            name = f"{base.removesuffix('_')}_{suffix}"
            if _RESERVED_SHAPES.fullmatch(name):
                name = f"v_{name}"
        self._taken.add(name)
        self._scopes[0 if outermost else -1].append(name)
        return name

    def enter(self) -> None:
        self._scopes.append([])

    def leave(self) -> None:
        self._taken.difference_update(self._scopes.pop())


def kernel_name(wanted: str) -> str:
    """The symbol of a GPU kernel."""
    name = ascii_name(wanted)
    is_free = not _is_reserved(name) and not re.fullmatch(_GLOBAL_SHAPES, name)
    return name if is_free else f"kernel_{name.lstrip('_')}"


def _local_name(wanted: str) -> str:
    name = ascii_name(wanted)
    return f"v_{name.lstrip('_')}" if _is_reserved(name) else name


def _is_reserved(name: str) -> bool:
    return name in _RESERVED or _RESERVED_SHAPES.fullmatch(name) is not None


def ascii_name(name: str) -> str:
    """An ASCII spelling, without the double underscores that C++ reserves."""
    if not (name.isascii() and name.isidentifier()):
        # The path of an argument's leaf, such as `p.weights[0]`, gives `p_weights_0`.
        name = "".join(map(_transliterated, name.replace("]", ""))) or "_"
    return re.sub("__+", "_", name) if "__" in name else name


def _transliterated(character: str) -> str:
    """The letter without its accents, or else the end of its name, such as "alpha"."""
    import unicodedata

    bare = unicodedata.normalize("NFKD", character)[0]
    if not bare.isascii():
        bare = unicodedata.name(bare, "_").split()[-1].rpartition("-")[2].lower()
    return bare if bare.isalnum() else "_"
