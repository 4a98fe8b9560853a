"""A cloth's material as USD attributes: ours, then maillage's, then a named fabric's, then an engine's."""

import dataclasses
import difflib
import math

from pxr import Sdf, Usd, UsdGeom

from .. import presets
from ..model.errors import InputError
from ..model.materials import Fabric, quantities
from .usd_engine_material import EngineMaterial, has_surface_schema
from .usd_stage import Units, authored, number, physics_material, set_value

_FIELDS = quantities(Fabric)
_REQUIRED = [field.name for field in dataclasses.fields(Fabric) if field.default is dataclasses.MISSING]
_DIRECTIONAL = {
    "tensile_stiffness": ("warp_stiffness", "weft_stiffness"),
    "bending_rigidity": ("warp_bending", "weft_bending"),
}
_BLENDER = "maillage:blender:"


def _holders(prim: Usd.Prim) -> list[Usd.Prim]:
    """Where a mesh's attributes may be: on it, on an object that is only this mesh, or on its physics material."""
    parent = prim.GetParent()
    wrapper = (
        parent.IsA(UsdGeom.Xform)
        and any(name.startswith(("drapelab:", "maillage:")) for name in parent.GetAuthoredPropertyNames())
        and sum(child.IsA(UsdGeom.Gprim) for child in parent.GetFilteredChildren(Usd.TraverseInstanceProxies())) == 1
    )
    return [holder for holder in (prim, parent if wrapper else None, physics_material(prim)) if holder]


def _holder(holders: list[Usd.Prim], name: str) -> Usd.Prim | None:
    return next((holder for holder in holders if holder.HasAttribute(name)), None)


def is_cloth(prim: Usd.Prim) -> bool:
    """Whether a mesh says that it is cloth. Friction or thickness alone could belong to anything."""
    fields = [*_REQUIRED, *(name for pair in _DIRECTIONAL.values() for name in pair)]
    names = ["fabric", *(_FIELDS[field].usd for field in fields)]
    holders = _holders(prim)
    named = any(_holder(holders, f"{prefix}:{name}") for prefix in ("drapelab", "maillage") for name in names)
    return named or has_surface_schema(prim)


def fabric_name(prim: Usd.Prim, units: Units) -> str | None:
    return _text(prim, "drapelab:fabric", units) or _text(prim, "maillage:fabric", units)


def pattern_name(prim: Usd.Prim, units: Units) -> str | None:
    return _text(prim, "maillage:pattern", units)


def _text(prim: Usd.Prim, name: str, units: Units) -> str | None:
    value = authored(_holder(_holders(prim), name), name, units.start)
    return str(value) if value else None


def read_fabric(prim: Usd.Prim, units: Units, area: float, notes: list[str]) -> Fabric:
    """The material of a mesh whose rest area is `area` [m²]. What is assumed goes into `notes`."""
    ours, theirs = _values(prim, "drapelab", units), _values(prim, "maillage", units)
    if hidden := [_FIELDS[k].usd for k in theirs if not math.isclose(theirs[k], ours.get(k, theirs[k]), rel_tol=1e-5)]:
        notes.append(f"drapelab:* overrides the different maillage:* value of {', '.join(hidden)}")
    notes += _misspelt(prim)
    values = theirs | ours
    for field, pair in _DIRECTIONAL.items():
        if field not in values and all(name in values for name in pair):
            # A yarn value that is out of range must be the one that Fabric names.
            values[field] = math.sqrt(math.prod(values[k] if 0 < values[k] < math.inf else 1 for k in pair))
    mass = number(prim, "maillage:mass", units.start)
    if mass is not None:
        values.setdefault("areal_density", mass / area)
    name = fabric_name(prim, units)
    unknown = ""
    if name and _missing(values):
        try:
            values = _from_named(prim, name, values, notes) | values
        except InputError as error:
            unknown = f" ({error})"
    engine = EngineMaterial(prim, units)
    values = engine.values(_missing(values), area, notes) | values
    if missing := _missing(values):
        wanted = ", ".join(f"drapelab:{_FIELDS[field].usd}" for field in missing)
        labels = " or ".join(_FIELDS[field].label for field in missing)
        raise InputError(f"it has no {labels}{unknown}; set {wanted}, or give --material")
    fabric = Fabric(name=name or "custom", **values)
    weight = area * fabric.areal_density
    if mass is not None and "areal_density" not in ours and not math.isclose(mass, weight, rel_tol=1e-3):
        notes.append(
            f"maillage:mass is {mass:.4g} kg, but area times weight per area is {weight:.4g} kg, which is used"
        )
    return fabric


def with_grain(prim: Usd.Prim, units: Units, fabric: Fabric) -> Fabric:
    """Another fabric for a mesh. The grain angle belongs to how the piece was cut, so it stays."""
    name = "drapelab:grainAngle"
    angle = number(_holder(_holders(prim), name), name, units.start)
    return dataclasses.replace(fabric, grain_angle=angle) if angle else fabric


def blender_values(prim: Usd.Prim, units: Units, fabric: Fabric) -> dict[str, float]:
    """The `maillage:blender:*` attributes, unless they were made for another fabric than this one."""
    holders = _holders(prim)
    if _text(prim, "maillage:fabric", units) not in (None, fabric.name):
        return {}
    return {
        attribute.GetName().removeprefix(_BLENDER): value
        for holder in reversed(holders)
        for attribute in holder.GetAuthoredPropertiesInNamespace(_BLENDER)
        if (value := number(holder, attribute.GetName(), units.start)) is not None
    }


def write_fabric(prim: Usd.Prim, units: Units, fabric: Fabric) -> None:
    """Store every field as `drapelab:*`. A different value found there moves to `drapelab:replaced:*`."""
    holders = _holders(prim)
    entries = [("fabric", fabric.name), *((q.usd, getattr(fabric, field)) for field, q in _FIELDS.items())]
    for usd, value in entries:
        name = f"drapelab:{usd}"
        kind = Sdf.ValueTypeNames.String if usd == "fabric" else Sdf.ValueTypeNames.Double
        holder = _holder(holders, name)
        old = authored(holder, name, units.start)
        if old == value or (isinstance(old, float) and number(holder, name, units.start) == value):
            continue
        if holder is not None and old is not None:
            set_value(prim, f"drapelab:replaced:{usd}", holder.GetAttribute(name).GetTypeName(), old)
        if holder == prim and prim.GetAttribute(name).GetTypeName() != kind:
            prim.GetAttribute(name).SetTypeName(kind)
        set_value(prim, name, kind, Sdf.ValueBlock() if value is None else value)


def write_maillage_fabric(prim: Usd.Prim, fabric: Fabric) -> None:
    set_value(prim, "maillage:fabric", Sdf.ValueTypeNames.String, fabric.name)
    for field, quantity in _FIELDS.items():
        if quantity.maillage:
            set_value(prim, f"maillage:{quantity.usd}", Sdf.ValueTypeNames.Float, float(getattr(fabric, field)))


def _misspelt(prim: Usd.Prim) -> list[str]:
    """Notes on attributes that look like a material's field and are none, since they would be passed over unseen."""
    known = ["fabric", *(quantity.usd for quantity in _FIELDS.values())]
    names = [
        name.removeprefix("drapelab:")
        for holder in _holders(prim)
        for name in holder.GetAuthoredPropertyNames()
        if name.startswith("drapelab:") and name.count(":") == 1
    ]
    return [
        f"drapelab:{name} is not known, and is ignored; did you mean drapelab:{nearest[0]}?"
        for name in names
        if name not in known and (nearest := difflib.get_close_matches(name, known, n=1, cutoff=0.75))
    ]


def _missing(values: dict[str, float]) -> list[str]:
    return [field for field in _REQUIRED if field not in values]


def _values(prim: Usd.Prim, prefix: str, units: Units) -> dict[str, float]:
    holders = _holders(prim)
    names = {field: f"{prefix}:{q.usd}" for field, q in _FIELDS.items() if prefix == "drapelab" or q.maillage}
    found = {field: number(_holder(holders, name), name, units.start) for field, name in names.items()}
    return {field: value for field, value in found.items() if value is not None}


def _from_named(prim: Usd.Prim, name: str, values: dict[str, float], notes: list[str]) -> dict[str, float]:
    preset = presets.fabric(name)
    # maillage's name stands for maillage's isotropic values: a piece then drapes alike in each version of its pack.
    whole = _holder(_holders(prim), "drapelab:fabric") is not None
    fields = [field for field, quantity in _FIELDS.items() if (whole or quantity.maillage) and field not in values]
    fields = [f for f in fields if not any(f in pair and mean in values for mean, pair in _DIRECTIONAL.items())]
    taken = {field: value for field in fields if (value := getattr(preset, field)) is not None}
    if values:
        labels = ", ".join(_FIELDS[field].label for field in taken)
        notes.append(f"not in the file, so taken from the preset of its named fabric {preset.name}: {labels}")
    else:
        notes.append(f"its whole material is taken from the preset of its named fabric {preset.name}")
    return taken
