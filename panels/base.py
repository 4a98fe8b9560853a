"""What every panel of the Drapelab tab shares."""

import textwrap
from typing import Any

import bpy

_CHARACTER_WIDTH = 6.0
"""Of Blender's interface font at a scale of 1, with some room to spare [pixels]."""


class Panel(bpy.types.Panel):
    """Top-level panels stand in the order of their `bl_order`."""

    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Drapelab"

    def form(self) -> Any:
        """The layout, with labels to the left of their fields."""
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        return self.layout


def paragraph(layout: Any, context: Any, text: str, icon: str = "NONE") -> None:
    """Text wrapped to the width of the sidebar."""
    width = context.region.width / (context.preferences.system.ui_scale or 1) if context.region else 280
    column = layout.column(align=True)
    column.scale_y = 0.8
    room = width - (60 if icon == "NONE" else 85)
    for number, line in enumerate(textwrap.wrap(text[:1].upper() + text[1:], max(12, int(room / _CHARACTER_WIDTH)))):
        column.label(text=line, icon=icon if number == 0 or icon == "NONE" else "BLANK1", translate=False)


def figure(layout: Any, label: str, value: str) -> None:
    """A value that is only shown, in line with the fields of a form."""
    row = layout.split(factor=0.55)
    left = row.row()
    left.alignment = "RIGHT"
    left.label(text=label)
    row.label(text=value, translate=False)
