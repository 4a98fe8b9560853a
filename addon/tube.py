"""The geometry nodes that draw a cable's edges as a tube. They need no add-on."""

from typing import Any

import bpy

from . import meshes, stack

_SIDES = 12
_units: dict[int, float] = {}
"""The unit that each scene had when its tubes were last looked at."""


class _Tree:
    def __init__(self, name: str) -> None:
        self.group = bpy.data.node_groups.new(name, "GeometryNodeTree")
        self.group.is_modifier = True
        for way in ("INPUT", "OUTPUT"):
            self.group.interface.new_socket("Geometry", in_out=way, socket_type="NodeSocketGeometry")
        self.geometry = self.node("NodeGroupInput").outputs[0]

    def node(self, kind: str, inputs: dict[Any, Any] | None = None, **settings: Any) -> Any:
        made = self.group.nodes.new(kind)
        made.location = 200 * len(self.group.nodes), -150 * (len(self.group.nodes) % 2)
        for name, value in settings.items():
            setattr(made, name, value)
        for key, value in (inputs or {}).items():
            if isinstance(value, bpy.types.NodeSocket):
                self.group.links.new(value, made.inputs[key])
            else:
                made.inputs[key].default_value = value
        return made

    def out(self, kind: str, inputs: dict[Any, Any] | None = None, **settings: Any) -> Any:
        return self.node(kind, inputs, **settings).outputs[0]


def centre_line_nodes() -> Any:
    tree = _Tree("Drapelab Centre Line")
    tree.node("NodeGroupOutput", {0: tree.out("GeometryNodeCurveToMesh", {"Curve": tree.geometry})})
    return tree.group


def _tube_nodes(radius: float, plugs: list[tuple[int, bool, float, float]], material: Any) -> Any:
    """Built in the world's scale, so that the tube is round and true to size on an object that is scaled."""
    tree = _Tree(stack.TUBE)
    pose = tree.node("GeometryNodeObjectInfo", {"Object": tree.out("GeometryNodeSelfObject")}).outputs["Transform"]

    def transformed(geometry: Any, matrix: Any) -> Any:
        place = tree.out("FunctionNodeTransformPoint", {0: tree.out("GeometryNodeInputPosition"), 1: matrix})
        return tree.out("GeometryNodeSetPosition", {"Geometry": geometry, "Position": place})

    def swept(curve: Any, size: float) -> Any:
        circle = tree.out("GeometryNodeCurvePrimitiveCircle", {"Resolution": _SIDES, "Radius": size})
        return tree.out("GeometryNodeCurveToMesh", {"Curve": curve, "Profile Curve": circle, "Fill Caps": True})

    curves = tree.out("GeometryNodeMeshToCurve", {"Mesh": transformed(tree.geometry, pose)})
    joined = tree.node("GeometryNodeJoinGeometry", {0: swept(curves, radius)})
    for strand, at_end, length, size in plugs:
        end = tree.node("GeometryNodeSampleCurve", {"Curves": curves, "Factor": float(at_end), "Curve Index": strand})
        place, reach = end.outputs["Position"], (length if at_end else -length,) * 3
        tip = tree.out(
            "ShaderNodeVectorMath", {0: end.outputs["Tangent"], 1: reach, 2: place}, operation="MULTIPLY_ADD"
        )
        line = tree.out("GeometryNodeCurvePrimitiveLine", {"Start": place, "End": tip})
        tree.group.links.new(swept(line, size), joined.inputs[0])
    back = transformed(joined.outputs[0], tree.out("FunctionNodeInvertMatrix", {0: pose}))
    tree.node("NodeGroupOutput", {0: tree.out("GeometryNodeSetMaterial", {"Geometry": back, "Material": material})})
    return tree.group


def refresh(obj: Any, scene: Any, *, add: bool = False) -> None:
    """Make a cable's tube agree with its diameter, its plugs and its first material."""
    modifier = stack.tube_of(obj) or (obj.modifiers.new(stack.TUBE, "NODES") if add else None)
    if modifier is None:
        return
    settings, unit = obj.drapelab, 1000 * meshes.metres(scene)
    plugs = [(each.strand, each.end == "END", each.length / unit, each.radius / unit) for each in settings.plugs]
    material = obj.material_slots[0].material if obj.material_slots else None
    recipe = repr((settings.cable.thickness / unit, plugs, material and material.name_full))
    old = modifier.node_group
    if old is None or old.get(stack.TUBE_KEY) != recipe:
        # A duplicate shares the old nodes, so they are replaced and never edited.
        modifier.node_group = _tube_nodes(settings.cable.thickness / unit / 2, plugs, material)
        modifier.node_group[stack.TUBE_KEY] = recipe
        if old is not None and not old.users:
            bpy.data.node_groups.remove(old)


def remove(obj: Any) -> None:
    if modifier := stack.tube_of(obj):
        nodes = modifier.node_group
        obj.modifiers.remove(modifier)
        if nodes is not None and not nodes.users:
            bpy.data.node_groups.remove(nodes)


@bpy.app.handlers.persistent
def _keep_current(scene: Any, depsgraph: Any) -> None:
    changed = [update.id.original for update in depsgraph.updates]
    if _units.get(scene.session_uid) != (unit := meshes.metres(scene)):
        _units[scene.session_uid], changed = unit, list(scene.objects)
    for obj in changed:
        if isinstance(obj, bpy.types.Object) and obj.drapelab.kind == "CABLE" and not obj.library:
            refresh(obj, scene)


def register() -> None:
    bpy.app.handlers.depsgraph_update_post.append(_keep_current)


def unregister() -> None:
    bpy.app.handlers.depsgraph_update_post.remove(_keep_current)
