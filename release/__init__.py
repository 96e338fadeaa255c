"""Builds what is shipped: the release archive, the wheel and the plugin's archive."""
