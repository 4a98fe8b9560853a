"""Run by Blender before pytest: `import drapelab.x` then gives the installed extension's own modules."""

import importlib
import importlib.abc
import importlib.util
import sys

import bpy

PREFIX = "bl_ext.user_default."


class Installed(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name, path, target=None):
        return importlib.util.spec_from_loader(name, self) if name.partition(".")[0] == "drapelab" else None

    def exec_module(self, module):
        sys.modules[module.__name__] = importlib.import_module(PREFIX + module.__name__)


assert PREFIX + "drapelab" in bpy.context.preferences.addons, "the extension is not enabled"
sys.meta_path.insert(0, Installed())
