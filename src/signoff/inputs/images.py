"""A picture, as it is sent to a model."""

import re
from base64 import b64encode
from pathlib import Path

from signoff.core.contract import Image
from signoff.inputs import limits
from signoff.inputs.text import FileError, read_bytes

# Providers go by the content, and a picture saved from the web often has the wrong ending.
_STARTS = re.compile(
    rb"(?P<png>\x89PNG\r\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)",
    re.DOTALL,
)


def read_image(path: Path) -> Image:
    data = read_bytes(path, limits.MAX_IMAGE_BYTES, "Scale the image down.")
    if not (start := _STARTS.match(data)):
        raise FileError(path, "not a PNG, JPEG, GIF or WebP image. Save it again as one of those.")
    return Image.model_validate(
        {"media_type": f"image/{start.lastgroup}", "base64": b64encode(data).decode()}
    )
