"""New USD assets from presets."""

import hashlib
import math
from pathlib import Path

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom, UsdPhysics, UsdShade, Vt

from .. import presets
from ..model.atomic import replacing, write_bytes
from ..model.cloth import Cloth
from ..model.errors import InputError
from ..model.materials import Fabric
from .png import encode_png
from .textures import texture
from .usd_material import write_fabric, write_maillage_fabric
from .usd_shape import set_points
from .usd_stage import FORMAT_VERSION, Units, quietly, set_value

_Types = Sdf.ValueTypeNames
_SPACING = 1.25
"""From one piece to the next, in sizes of a piece."""


def write_preset(
    preset: str,
    path: str | Path,
    *,
    material: Fabric | None = None,
    vertices: int = 1500,
    count: int = 1,
    seed: int = 0,
) -> tuple[Cloth, ...]:
    """Write `count` pieces of an item, side by side on the ground, with their textures in `textures` beside the file.

    Returns the pieces, each about its own centre.
    """
    path, item = Path(path), presets.item(preset)
    if path.suffix.lower() not in (".usdc", ".usda", ".usd"):
        raise InputError(f"{path}: cannot write this kind of file; end the name in .usdc, .usda or .usd")
    if count < 1:
        raise InputError(f"cannot make {count} pieces; ask for at least 1")
    cloths = [
        presets.make_cloth(preset, material=material, vertices=vertices, seed=seed, index=k) for k in range(count)
    ]
    with quietly(path, "cannot be written; check the free space"), replacing(path) as scratch:
        stage = _new_stage()
        columns = math.ceil(math.sqrt(count))
        for index, cloth in enumerate(cloths):
            prim = define_cloth(stage, f"/World/Cloths/{cloth.name}", cloth)
            x, y = index % columns * item.size[0] * _SPACING, index // columns * item.size[1] * _SPACING
            UsdGeom.Xformable(prim).AddTranslateOp().Set(Gf.Vec3d(x, y, cloth.material.thickness / 2))
            _describe(prim, item, cloth, seed)
            pixels = texture(item, seed, index)
            data = encode_png(pixels)
            # Named by its content, so that it cannot replace the texture of another file in the same folder.
            image = f"textures/{cloth.name}_{hashlib.sha256(data).hexdigest()[:8]}.png"
            write_bytes(path.parent / image, data)
            linear = ((pixels / 255) ** 2.2).mean(axis=(0, 1))
            UsdGeom.Mesh(prim).CreateDisplayColorAttr([Gf.Vec3f(*linear)])
            _bind_look(prim, f"./{image}")
        if not stage.GetRootLayer().Export(str(scratch)):
            raise InputError(f"{path}: cannot be written; check the free space")
    return tuple(cloths)


def define_cloth(stage: Usd.Stage, prim_path: str, cloth: Cloth) -> Usd.Prim:
    """Add a cloth's rest shape, primvars and material to a stage in metres."""
    mesh = UsdGeom.Mesh.Define(stage, prim_path)
    prim = mesh.GetPrim()
    set_points(prim, cloth.rest_points)
    mesh.CreateFaceVertexCountsAttr([3] * len(cloth.triangles))
    mesh.CreateFaceVertexIndicesAttr(Vt.IntArray.FromNumpy(cloth.triangles.ravel().astype(np.int32)))
    mesh.CreateSubdivisionSchemeAttr("none")
    mesh.CreateDoubleSidedAttr(True)
    primvars = UsdGeom.PrimvarsAPI(prim)
    for name, weights in (("pin", cloth.pin), ("hem", cloth.hem)):
        values = np.zeros(len(cloth.points)) if weights is None else weights
        primvars.CreatePrimvar(name, _Types.FloatArray, "vertex").Set(Vt.FloatArray.FromNumpy(values.astype("f4")))
    if cloth.uv is not None:
        uv = np.zeros((len(cloth.points), 2))
        uv[cloth.triangles] = cloth.uv
        seamless = np.array_equal(uv[cloth.triangles], cloth.uv)
        primvar = primvars.CreatePrimvar("st", _Types.TexCoord2fArray, "vertex" if seamless else "faceVarying")
        primvar.Set(Vt.Vec2fArray.FromNumpy((uv if seamless else cloth.uv.reshape(-1, 2)).astype(np.float32)))
    write_fabric(prim, Units.of(stage), cloth.material)
    write_maillage_fabric(prim, cloth.material)
    set_value(prim, "maillage:mass", _Types.Float, cloth.mass)
    set_value(prim, "drapelab:formatVersion", _Types.Int, FORMAT_VERSION)
    return prim


def _new_stage() -> Usd.Stage:
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, "Z")
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    UsdPhysics.SetStageKilogramsPerUnit(stage, 1)
    world = UsdGeom.Xform.Define(stage, "/World").GetPrim()
    stage.SetDefaultPrim(world)
    Usd.ModelAPI(world).SetKind("assembly")
    Usd.ModelAPI(UsdGeom.Scope.Define(stage, "/World/Cloths")).SetKind("group")
    return stage


def _describe(prim: Usd.Prim, item: presets.Item, cloth: Cloth, seed: int) -> None:
    Usd.ModelAPI(prim).SetKind("component")
    Usd.ModelAPI(prim).SetAssetName(cloth.name)
    set_value(prim, "drapelab:preset", _Types.String, item.name)
    set_value(prim, "drapelab:seed", _Types.UInt64, seed % 2**64)
    set_value(prim, "maillage:shape", _Types.Token, "rect" if item.shape == "rectangle" else "round")
    set_value(prim, "maillage:pattern", _Types.String, item.pattern)
    for name in ("size", "nominalSize"):
        set_value(prim, f"maillage:{name}", _Types.Float2, Gf.Vec2f(*item.size))


def _bind_look(prim: Usd.Prim, image: str) -> None:
    stage = prim.GetStage()
    looks = UsdGeom.Scope.Define(stage, prim.GetPath().AppendChild("Looks"))
    material = UsdShade.Material.Define(stage, looks.GetPath().AppendChild("surface"))

    def shader(name: str, kind: str) -> UsdShade.Shader:
        node = UsdShade.Shader.Define(stage, material.GetPath().AppendChild(name))
        node.CreateIdAttr(kind)
        return node

    reader = shader("UV", "UsdPrimvarReader_float2")
    reader.CreateInput("varname", _Types.String).Set("st")
    colour = shader("Texture", "UsdUVTexture")
    colour.CreateInput("file", _Types.Asset).Set(image)
    colour.CreateInput("st", _Types.Float2).ConnectToSource(reader.CreateOutput("result", _Types.Float2))
    for name, token in (("sourceColorSpace", "sRGB"), ("wrapS", "clamp"), ("wrapT", "clamp")):
        colour.CreateInput(name, _Types.Token).Set(token)
    surface = shader("Surface", "UsdPreviewSurface")
    surface.CreateInput("diffuseColor", _Types.Color3f).ConnectToSource(colour.CreateOutput("rgb", _Types.Float3))
    surface.CreateInput("roughness", _Types.Float).Set(0.85)
    material.CreateSurfaceOutput().ConnectToSource(surface.CreateOutput("surface", _Types.Token))
    UsdShade.MaterialBindingAPI.Apply(prim).Bind(material)
