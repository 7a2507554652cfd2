"""`python transcribe.py LIBRARY AUDIO MODEL...`: what a released library hears in raw samples."""

import ctypes
import sys
from pathlib import Path


class Transcript(ctypes.Structure):
    _fields_ = (
        ("tokens", ctypes.c_void_p),
        ("token_count", ctypes.c_uint),
        ("confidence", ctypes.c_double),
    )


library = ctypes.CDLL(sys.argv[1])
library.DS_SpeechToText.restype = ctypes.c_char_p
library.DS_SpeechToTextWithMetadata.restype = ctypes.POINTER(ctypes.POINTER(Transcript))
audio = Path(sys.argv[2]).read_bytes()
for path in sys.argv[3:]:
    model = ctypes.c_void_p()
    if library.DS_CreateModel(path.encode(), ctypes.byref(model)):
        sys.exit(f"{path} was refused")
    text = library.DS_SpeechToText(model, audio, len(audio) // 2)
    best = library.DS_SpeechToTextWithMetadata(model, audio, len(audio) // 2, 1)[0][0]
    print(text.decode(), f"{best.confidence:.4f}")
