"""Small USD files, written as text so that the reader is not tested against our own writer."""

import pytest
from drapelab.workers.machine import choose_usd

choose_usd()

METRES_Z_UP = 'metersPerUnit = 1\nupAxis = "Z"'
SQUARE = {
    "point3f[] points": "[(0,0,0), (1,0,0), (1,1,0), (0,1,0)]",
    "int[] faceVertexCounts": "[3, 3]",
    "int[] faceVertexIndices": "[0,1,2, 0,2,3]",
}
COTTON = {
    "float maillage:arealDensity": 0.14,
    "float maillage:tensileStiffness": 1500,
    "float maillage:bendingRigidity": 6e-6,
}


@pytest.fixture
def mesh():
    """The text of a unit square of cotton. Lines in `body` replace the attributes that they name."""

    def text(body="", *, name="Cloth", meta="", cotton=True):
        values = SQUARE | (COTTON if cotton else {})
        lines = [f"{key} = {value}" for key, value in values.items() if f" {key.split()[1]} =" not in body]
        return "\n".join([f'def Mesh "{name}" ({meta})', "{", *lines, body, "}", ""])

    return text


@pytest.fixture
def usda(tmp_path):
    """Write prims below /World into a file in the folder `in`."""

    def write(*prims, header=METRES_Z_UP, name="input.usda"):
        path = tmp_path / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = ["#usda 1.0", "(", 'defaultPrim = "World"', header, ")", 'def Xform "World"', "{", *prims, "}", ""]
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    return write
