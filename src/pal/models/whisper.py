"""The child process that runs faster-whisper. Only `download` uses the network."""

import sys
from pathlib import Path


def _folder_of(model: str) -> Path | None:
    """Without its tokenizer, faster-whisper would fetch one unasked."""
    from faster_whisper import download_model

    try:
        folder = Path(model if Path(model).is_absolute() else download_model(model, local_files_only=True))
    except FileNotFoundError:
        return None
    return folder if all((folder / name).is_file() for name in ("model.bin", "tokenizer.json")) else None


def _transcribed(folder: Path, language: str) -> str:
    import numpy
    from faster_whisper import WhisperModel

    # A GPU would need CUDA libraries that the extra does not bring, and a message is short.
    whisper, sound = WhisperModel(str(folder), device="cpu", compute_type="int8"), sys.stdin.buffer.read()
    samples = numpy.frombuffer(sound[: len(sound) // 2 * 2], "<i2").astype("float32") / 32768
    segments, _ = whisper.transcribe(samples, language=language or None, vad_filter=True)
    return "".join(segment.text for segment in segments)


def main(action: str, model: str, language: str = "") -> str:
    if action == "download":
        from faster_whisper import download_model

        return str(download_model(model))
    folder = _folder_of(model)
    if action == "find":
        return str(folder or "")
    if folder is None:
        raise ValueError("it needs a folder with model.bin and tokenizer.json. Correct voice.model.")
    return _transcribed(folder, language)


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(main(*sys.argv[1:]).encode())
    except Exception as error:
        sys.exit(" ".join(str(error).split()))
