"""A fabric's values from the `physics:` (AOUSD) and `omniphysics:` surface deformable schemas."""

import math

from pxr import Usd

from ..model.errors import InputError
from .usd_stage import Units, authored, number, numbers, physics_material, schemas

_AOUSD = "PhysicsSurfaceDeformableSimAPI"
_OMNI = "OmniPhysicsSurfaceDeformableSimAPI"
_BODIES = {"PhysicsDeformableBodyAPI", "OmniPhysicsDeformableBodyAPI"}

# What the schemas give to attributes that are not authored, in SI.
_THICKNESS = 0.001
_DENSITY = 1000.0
_YOUNGS_MODULUS = 1e6
_POISSONS_RATIO = {"physics": 0.3, "omniphysics": 0.25}


def has_surface_schema(prim: Usd.Prim) -> bool:
    return bool(schemas(prim) & {_AOUSD, _OMNI})


def deformable_body(prim: Usd.Prim) -> Usd.Prim | None:
    return next((link for link in (prim, prim.GetParent()) if schemas(link) & _BODIES), None)


def is_switched_off(prim: Usd.Prim, units: Units) -> bool:
    """Whether the mesh's body is disabled or kinematic."""
    body = deformable_body(prim)
    enabled = (authored(body, n, units.start) for n in ("physics:bodyEnabled", "omniphysics:deformableBodyEnabled"))
    kinematic = (authored(body, f"{prefix}:kinematicEnabled", units.start) for prefix in ("physics", "omniphysics"))
    return False in enabled or any(kinematic)


def read_friction(material: Usd.Prim | None, units: Units) -> float | None:
    """The dynamic coefficient, or else the static one."""
    for name in (f"{p}:{kind}Friction" for p in ("physics", "omniphysics") for kind in ("dynamic", "static")):
        if (value := number(material, name, units.start)) is not None:
            if not 0 <= value < math.inf:
                raise InputError(f"{name} is {value:g}; set it to at least 0")
            return value
    return None


class EngineMaterial:
    """The schemas' attributes are in the stage's own units, unlike ours and maillage's."""

    def __init__(self, prim: Usd.Prim, units: Units) -> None:
        self._prim, self._units = prim, units
        self._material = physics_material(prim)
        self._prefix = "omniphysics" if schemas(prim) & {_AOUSD, _OMNI} == {_OMNI} else "physics"

    def values(self, needed: list[str], area: float, notes: list[str]) -> dict[str, float]:
        """Fields of a Fabric: those that the file states outright, and the `needed` ones, derived if need be."""
        stated = {
            "friction": read_friction(self._material, self._units),
            "thickness": self._thickness(),
            "poissons_ratio": number(self._material, f"{self._prefix}:poissonsRatio", self._units.start),
        }
        values = {field: value for field, value in stated.items() if value is not None}
        if not needed or not has_surface_schema(self._prim):
            return values
        thickness = values.setdefault("thickness", _THICKNESS)
        ratio = values.setdefault("poissons_ratio", _POISSONS_RATIO[self._prefix])
        if not -1 < ratio < 1:
            raise InputError(f"{self._prefix}:poissonsRatio is {ratio:g}; set it between -1 and 1")
        if "areal_density" in needed:
            values["areal_density"] = self._areal_density(area, thickness, notes)
        if "tensile_stiffness" in needed:
            values |= self._membrane(thickness, ratio, notes)
        if "bending_rigidity" in needed:
            values["bending_rigidity"] = self._bending(thickness, ratio, notes)
        notes.append(f"its material is read from the {self._prefix}: deformable schemas")
        return values

    def _si(
        self, prim: Usd.Prim | None, name: str, kilograms: int, metres: int, *, zero_unset: bool = False
    ) -> float | None:
        """A positive quantity with these powers of mass and length."""
        value = number(prim, f"{self._prefix}:{name}", self._units.start)
        if value is None or value == -math.inf or (value == 0 and zero_unset):
            return None
        if not 0 < value < math.inf:
            raise InputError(f"{self._prefix}:{name} is {value:g}; set it to a finite value above 0")
        return value * self._units.kilograms**kilograms * self._units.metres**metres

    def _array(self, name: str) -> list[float]:
        return list(numbers(authored(self._prim, f"physics:{name}", self._units.start), f"physics:{name}"))

    def _thickness(self) -> float | None:
        if thicknesses := self._array("thicknesses"):
            return float(sum(thicknesses) / len(thicknesses) * self._units.metres)
        return self._si(self._material, "surfaceThickness", 0, 1, zero_unset=True)

    def _areal_density(self, area: float, thickness: float, notes: list[str]) -> float:
        if masses := self._array("masses"):
            if len(set(masses)) > 1:
                notes.append("physics:masses vary; their total is spread evenly over the area")
            return float(sum(masses) * self._units.kilograms / area)
        body = deformable_body(self._prim)
        if mass := self._si(body, "mass", 1, 0, zero_unset=True):
            return mass / area
        for holder in (body, self._material):
            if density := self._si(holder, "density", 1, -3, zero_unset=True):
                return density * thickness
        notes.append(f"it has no mass or density; the schema's {_DENSITY:g} kg/m³ is used")
        return _DENSITY * thickness

    def _modulus(self, notes: list[str]) -> float:
        if modulus := self._si(self._material, "youngsModulus", 1, -1):
            return modulus
        if self._prefix == "omniphysics":
            raise InputError("it has no stiffness; set omniphysics:youngsModulus on its material, or give --material")
        if (note := f"it has no Young's modulus; the schema's {_YOUNGS_MODULUS:g} Pa is used") not in notes:
            notes.append(note)
        return _YOUNGS_MODULUS

    def _membrane(self, thickness: float, ratio: float, notes: list[str]) -> dict[str, float]:
        values = {}
        if self._prefix == "physics":
            if shear := self._si(self._material, "surfaceShearStiffness", 1, 0):
                values["shear_stiffness"] = shear
            # The schema's value is E·t / (1 − ν²), that of a strip whose sides are held.
            if stretch := self._si(self._material, "surfaceStretchStiffness", 1, 0):
                return values | {"tensile_stiffness": stretch * (1 - ratio**2)}
        return values | {"tensile_stiffness": self._modulus(notes) * thickness}

    def _bending(self, thickness: float, ratio: float, notes: list[str]) -> float:
        if self._prefix == "physics":
            if rigidity := self._si(self._material, "surfaceBendStiffness", 1, 2):
                return rigidity
        elif modulus := self._si(self._material, "surfaceBendStiffness", 1, -1, zero_unset=True):
            # PhysX's hinge stiffness is 1.5·s·t³·h²/(A₀+A₁), against B·h²/(A₀+A₁) for a rigidity B.
            return 1.5 * modulus * thickness**3
        return self._modulus(notes) * thickness**3 / (12 * (1 - ratio**2))
