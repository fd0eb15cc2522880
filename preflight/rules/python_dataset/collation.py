"""Which samples torch's default_collate can join, in whatever order they come."""

from preflight.model.loads import Field, Structure

# A worker stacks into an array of the first sample's dtype, which takes only its own family.
_FAMILIES = ("bool", "float", "bfloat", "complex", "uint16", "uint32", "uint64")


def obstacle(structure: Structure) -> Field | None:
    """Find a field that makes any batch fail which starts with this sample."""
    return next((f for f in structure if f.flaw or f.kind in ("other", "picture")), None)


def _family(dtype: str) -> str:
    family = next((name for name in _FAMILIES if dtype.startswith(name)), "int")
    return "float" if family == "bfloat" else family


def _is_scalar(field: Field) -> bool:
    return field.kind == "number" or (field.kind == "array" and not field.shape)


def _scalars_join(one: Field, other: Field) -> bool:
    """Whether two numbers make one tensor. The exceptions are torch's, found by trying."""
    families = {_family(one.dtype), _family(other.dtype)}
    arrays = [_family(each.dtype) for each in (one, other) if each.kind == "array"]
    is_python_bool = "bool" in families and "bool_" not in (one.type, other.type)
    if len(arrays) == 2:
        return len(families) == 1
    if arrays == ["bool"]:
        return False
    if arrays:
        return len(families) == 1 or arrays == ["float"] or (arrays == ["int"] and is_python_bool)
    if len(families) == 1 or families & {"float", "complex"}:
        return True
    return families == {"bool", "int"} and is_python_bool


def clash(one: Structure, other: Structure) -> tuple[Field, Field] | None:
    """Find two numbers that cannot be joined, in samples of one form."""
    theirs = [field for field in other if _is_scalar(field)]
    pairs = ((a, b) for a in one if _is_scalar(a) for b in theirs if a.path == b.path)
    return next((pair for pair in pairs if not _scalars_join(*pair)), None)


def _key(field: Field) -> tuple[object, ...]:
    if _is_scalar(field):
        return "scalar", field.flaw
    if field.is_array:
        return field.kind, field.flaw, field.shape, _family(field.dtype)
    return field.kind, field.shape, field.kind == "other" and field.type


def form(structure: Structure) -> frozenset[tuple[object, ...]]:
    """Return what must be equal for samples without an obstacle or a clash to be joined."""
    return frozenset((field.path, *_key(field)) for field in structure)


def describe(field: Field) -> str:
    shape = "x".join(map(str, field.shape))
    if field.kind == "list":
        return f"a {field.type} of {shape}"
    if field.kind == "picture":
        return f"a Pillow image ({field.shape[1]}x{field.shape[0]} {field.mode})"
    if field.is_array:
        flaw = f" with {field.flaw}" if field.flaw else ""
        return f"{field.dtype} {field.type} {shape or '()'}{flaw}"
    return f"{field.type} ({field.flaw})" if field.flaw else field.type


def difference(odd: Structure, usual: Structure, rest: str = "most") -> str:
    """Describe the first difference, in a clause. `rest` is the word for the usual samples."""
    usual_fields = {field.path: field for field in usual}
    usual_form = form(usual)
    for field in odd:
        if field.path not in usual_fields:
            return f"has {field.name}, which {rest} lack"
        if (field.path, *_key(field)) not in usual_form:
            return _contrast(field, usual_fields[field.path], rest)
    odd_paths = {field.path for field in odd}
    for field in usual:
        if field.path not in odd_paths:
            return f"lacks {field.name}, which {rest} have"
    pair = clash(odd, usual)
    if pair:
        return _contrast(*pair, rest)
    changed = (field for field in odd if field.dtype != usual_fields[field.path].dtype)
    field = next(changed, odd[-1])
    return _contrast(field, usual_fields[field.path], rest)


def _contrast(odd: Field, usual: Field, rest: str) -> str:
    where = f" in {odd.name}" if odd.path else ""
    return f"has {describe(odd)}{where}, while {rest} have {describe(usual)}"
