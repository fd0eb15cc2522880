"""What a script has set up in Pillow. The forked workers of its DataLoader inherit that."""

import importlib
import sys
from typing import Any, NamedTuple

_SETTINGS = {"PIL.Image": "MAX_IMAGE_PIXELS", "PIL.ImageFile": "LOAD_TRUNCATED_IMAGES"}


class PillowState(NamedTuple):
    settings: dict[str, Any]  # By module.
    openers: dict[str, Any]  # Those of plugins, by format.
    decoders: dict[str, Any]

    @classmethod
    def of_this_process(cls) -> "PillowState":
        settings = {
            module: getattr(sys.modules[module], setting)
            for module, setting in _SETTINGS.items()
            if module in sys.modules
        }
        image = sys.modules.get("PIL.Image")
        if image is None:
            return cls(settings, {}, {})
        openers = {name: entry for name, entry in image.OPEN.items() if _is_plugin(entry[0])}
        decoders = {name: each for name, each in image.DECODERS.items() if _is_plugin(each)}
        return cls(settings, openers, decoders)

    def restore(self) -> None:
        from PIL import Image

        for module, value in self.settings.items():
            setattr(importlib.import_module(module), _SETTINGS[module], value)
        if self.openers:
            Image.init()  # Later, Pillow's own opener of a format would replace the plugin's.
        for name, (factory, accept) in self.openers.items():
            Image.register_open(name, factory, accept)
        for name, decoder in self.decoders.items():
            Image.register_decoder(name, decoder)


def _is_plugin(registered: object) -> bool:
    return not str(getattr(registered, "__module__", "")).startswith("PIL.")
