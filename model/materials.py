"""Materials. Each field is declared once, with the unit, range and USD names that drive validation and files."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Self

from .errors import InputError

STANDARD_GRAVITY = 9.81


@dataclass(frozen=True)
class Quantity:
    """What a material's field means. Its USD attribute is `drapelab:<usd>`."""

    label: str
    unit: str
    usd: str
    above: float | None = None
    at_least: float | None = None
    below: float | None = None
    maillage: bool = False
    """Whether maillage has the same attribute, as `maillage:<usd>`."""

    def fault(self, value: float) -> str | None:
        """What a value must be, when it is not."""
        if not math.isfinite(value):
            return "a finite number"
        if self.above is not None and value <= self.above:
            return f"above {self.above:g}"
        if self.at_least is not None and value < self.at_least:
            return f"at least {self.at_least:g}"
        if self.below is not None and value >= self.below:
            return f"below {self.below:g}"
        return None


def _quantity(label: str, unit: str, usd: str, default: Any = dataclasses.MISSING, **limits: Any) -> Any:
    return dataclasses.field(default=default, metadata={"quantity": Quantity(label, unit, usd, **limits)})


def quantities(material: Any) -> dict[str, Quantity]:
    """The numeric fields of a material or a material class, by field name."""
    return {f.name: f.metadata["quantity"] for f in dataclasses.fields(material) if "quantity" in f.metadata}


def _validate(material: Any) -> None:
    for name, quantity in quantities(material).items():
        value = getattr(material, name)
        if value is not None and (fault := quantity.fault(value)):
            shown = f"{value:g} {quantity.unit}".strip()
            raise InputError(f"{quantity.label} ({quantity.usd}) is {shown}; set it to a value that is {fault}")


@dataclass(frozen=True, kw_only=True)
class Fabric:
    """A cloth material in SI units. A directional value that is None follows from the isotropic ones.

    A tensile stiffness is force per width per strain of a strip with free sides. A bending rigidity is moment per
    width per curvature in cylindrical bending. Damping is a retardation time: stress follows strain plus damping
    times strain rate.
    """

    name: str = "custom"
    areal_density: float = _quantity("weight per area", "kg/m²", "arealDensity", above=0, maillage=True)
    tensile_stiffness: float = _quantity("tensile stiffness", "N/m", "tensileStiffness", above=0, maillage=True)
    bending_rigidity: float = _quantity("bending rigidity", "N·m", "bendingRigidity", above=0, maillage=True)
    poissons_ratio: float = _quantity("Poisson's ratio", "", "poissonsRatio", 0.3, above=-1, below=1, maillage=True)
    thickness: float = _quantity("thickness", "m", "thickness", 0.0005, above=0, maillage=True)
    friction: float = _quantity("friction", "", "friction", 0.5, at_least=0, maillage=True)
    hem_bending_factor: float = _quantity("hem bending factor", "", "hemBendingFactor", 3.0, above=0, maillage=True)
    damping: float = _quantity("damping", "s", "damping", 0.01, at_least=0)
    warp_stiffness: float | None = _quantity("warp stiffness", "N/m", "warpStiffness", None, above=0)
    weft_stiffness: float | None = _quantity("weft stiffness", "N/m", "weftStiffness", None, above=0)
    shear_stiffness: float | None = _quantity("shear stiffness", "N/m", "shearStiffness", None, above=0)
    warp_bending: float | None = _quantity("warp bending rigidity", "N·m", "warpBending", None, above=0)
    weft_bending: float | None = _quantity("weft bending rigidity", "N·m", "weftBending", None, above=0)
    grain_angle: float = _quantity("grain angle", "°", "grainAngle", 0.0)

    def __post_init__(self) -> None:
        _validate(self)

    @property
    def yarn_stiffness(self) -> tuple[float, float]:
        """Tensile stiffness along the warp and along the weft [N/m]."""
        return self.warp_stiffness or self.tensile_stiffness, self.weft_stiffness or self.tensile_stiffness

    @property
    def yarn_bending(self) -> tuple[float, float]:
        """Bending rigidity of a strip cut along the warp and along the weft [N·m]."""
        return self.warp_bending or self.bending_rigidity, self.weft_bending or self.bending_rigidity

    @property
    def shear_modulus(self) -> float:
        """Force per width per radian between the yarns [N/m]."""
        return self.shear_stiffness or math.sqrt(math.prod(self.yarn_stiffness)) / (2 * (1 + self.poissons_ratio))

    @property
    def mean_bending(self) -> float:
        """The geometric mean of the two bending rigidities, which is also the twisting rigidity [N·m]."""
        return math.sqrt(math.prod(self.yarn_bending))

    @property
    def bending_length(self) -> float:
        """Peirce's length, over which the fabric bends under its own weight [m]."""
        return float((self.mean_bending / (self.areal_density * STANDARD_GRAVITY)) ** (1 / 3))


@dataclass(frozen=True, kw_only=True)
class VolumeMaterial:
    """A soft solid in SI units. Its surface touches other things from `contact_thickness` away."""

    name: str = "custom"
    youngs_modulus: float = _quantity("Young's modulus", "Pa", "youngsModulus", above=0)
    poissons_ratio: float = _quantity("Poisson's ratio", "", "poissonsRatio", 0.3, at_least=0, below=0.5)
    density: float = _quantity("density", "kg/m³", "density", 1000.0, above=0)
    friction: float = _quantity("friction", "", "friction", 0.5, at_least=0)
    damping: float = _quantity("damping", "s", "damping", 0.01, at_least=0)
    contact_thickness: float = _quantity("contact thickness", "m", "contactThickness", 0.0005, above=0)

    def __post_init__(self) -> None:
        _validate(self)

    @classmethod
    def from_lame(cls, mu: float, lam: float, **others: Any) -> Self:
        """From the Lamé parameters μ and λ [Pa]."""
        if not (0 < mu < math.inf and 0 <= lam < math.inf):
            raise InputError(f"the Lamé parameters are {mu:g} and {lam:g} Pa; set μ above 0 and λ to at least 0")
        return cls(youngs_modulus=mu * (3 * lam + 2 * mu) / (lam + mu), poissons_ratio=lam / (2 * (lam + mu)), **others)

    @property
    def lame(self) -> tuple[float, float]:
        """μ and λ [Pa]."""
        mu = self.youngs_modulus / (2 * (1 + self.poissons_ratio))
        return mu, 2 * mu * self.poissons_ratio / (1 - 2 * self.poissons_ratio)


@dataclass(frozen=True, kw_only=True)
class CableMaterial:
    """A round cable in SI units. The four stiffnesses are moduli, with Isaac Lab's meanings and defaults.

    Unset shear is as stiff as stretch, and unset twist as stiff as bending; zero removes the resistance. A rigidity
    that is given wins over its modulus.
    """

    name: str = "custom"
    thickness: float = _quantity("thickness", "m", "thickness", 0.001, above=0)
    density: float = _quantity("density", "kg/m³", "density", 1000.0, above=0)
    stretch_stiffness: float = _quantity("stretch modulus", "Pa", "stretchStiffness", 1e9, at_least=0)
    bend_stiffness: float = _quantity("bend modulus", "Pa", "bendStiffness", 1e6, at_least=0)
    shear_stiffness: float | None = _quantity("shear modulus", "Pa", "shearStiffness", None, at_least=0)
    twist_stiffness: float | None = _quantity("twist modulus", "Pa", "twistStiffness", None, at_least=0)
    axial_rigidity: float | None = _quantity("axial rigidity EA", "N", "axialRigidity", None, at_least=0)
    bending_rigidity: float | None = _quantity("bending rigidity EI", "N·m²", "bendingRigidity", None, at_least=0)
    torsional_rigidity: float | None = _quantity("torsional rigidity GJ", "N·m²", "torsionalRigidity", None, at_least=0)
    friction: float = _quantity("friction", "", "friction", 0.5, at_least=0)
    damping: float = _quantity("damping", "s", "damping", 0.01, at_least=0)

    def __post_init__(self) -> None:
        _validate(self)

    @property
    def section_area(self) -> float:
        """A [m²]."""
        return math.pi * self.thickness**2 / 4

    @property
    def second_moment(self) -> float:
        """I [m⁴]. The polar moment J is twice this."""
        return math.pi * self.thickness**4 / 64

    @property
    def linear_density(self) -> float:
        """[kg/m]"""
        return self.density * self.section_area

    @property
    def rigidities(self) -> tuple[float, float, float, float]:
        """EA and GA [N], then EI and GJ [N·m²], with every fallback applied."""
        axial, bending, twisting = self.axial_rigidity, self.bending_rigidity, self.torsional_rigidity
        if axial is None:
            axial = self.stretch_stiffness * self.section_area
        if bending is None:
            bending = self.bend_stiffness * self.second_moment
        if twisting is None:
            twisting = bending if self.twist_stiffness is None else self.twist_stiffness * 2 * self.second_moment
        shear = axial if self.shear_stiffness is None else self.shear_stiffness * self.section_area
        return axial, shear, bending, twisting

    @property
    def bending_length(self) -> float:
        """The length over which the cable bends under its own weight [m]."""
        return float((self.rigidities[2] / (self.linear_density * STANDARD_GRAVITY)) ** (1 / 3))


Material = Fabric | VolumeMaterial | CableMaterial
KINDS: dict[str, type[Material]] = {"cloth": Fabric, "volume": VolumeMaterial, "cable": CableMaterial}
"""What each kind of asset is made of."""
