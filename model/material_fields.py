"""How the fields of a material stand in for one another."""

import math
from collections.abc import Iterable

from .materials import CableMaterial, Fabric, Material

YARN_PAIRS = {
    "tensile_stiffness": ("warp_stiffness", "weft_stiffness"),
    "bending_rigidity": ("warp_bending", "weft_bending"),
}
"""A fabric's isotropic fields, each with its own along the warp and the weft."""
OVERRIDDEN_BY: dict[str, tuple[str, ...]] = {
    **YARN_PAIRS,
    "stretch_stiffness": ("axial_rigidity",),
    "bend_stiffness": ("bending_rigidity",),
    "twist_stiffness": ("torsional_rigidity",),
}
"""For a field, those that win over it where a material has them."""


def yarn_mean(values: Iterable[float]) -> float:
    """The geometric mean of warp and weft. One that is out of range counts as 1, so that `Fabric` names that one."""
    return math.sqrt(math.prod(value if 0 < value < math.inf else 1 for value in values))


def in_effect(material: Material, field: str) -> float:
    """A field's value, or what the material uses in its place."""
    derived: dict[str, float] = {}
    if isinstance(material, Fabric):
        names = "warp_stiffness", "weft_stiffness", "warp_bending", "weft_bending", "shear_stiffness"
        derived = dict(
            zip(names, (*material.yarn_stiffness, *material.yarn_bending, material.shear_modulus), strict=True)
        )
    elif isinstance(material, CableMaterial):
        axial, shear, bending, twisting = material.rigidities
        area, moment = material.section_area, material.second_moment
        derived = {"axial_rigidity": axial, "bending_rigidity": bending, "torsional_rigidity": twisting}
        derived |= {"stretch_stiffness": axial / area, "shear_stiffness": shear / area}
        derived |= {"bend_stiffness": bending / moment, "twist_stiffness": twisting / (2 * moment)}
    return derived[field] if field in derived else float(getattr(material, field))
