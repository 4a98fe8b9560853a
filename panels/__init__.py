"""The sidebar and the menus: layout only."""
