#!/usr/bin/env bash
# Prepares a folder for tests/real: Ollama with SmolLM2 models, llama-server, Whisper, and the packages of the extras.
# Usage: scripts/real_models.sh FOLDER [135M] [360M] [1.7B]
# It uses the `ollama` on PATH, or else installs conda-forge's with micromamba.
set -euo pipefail

mkdir -p "$1/bin"
folder=$(cd "$1" && pwd)
shift

if [ ! -x "$folder/bin/ollama" ]; then
  if ! program=$(command -v ollama); then
    micromamba create --yes --quiet --prefix "$folder/conda" --channel conda-forge 'ollama=0.24.0=cpu*'
    program=$folder/conda/bin/ollama
  fi
  ln -sf "$program" "$folder/bin/ollama"
fi

# Apart from Ollama, which crashes on llama.cpp's libraries.
[ -x "$folder/llama/bin/llama-server" ] ||
  micromamba create --yes --quiet --prefix "$folder/llama" --channel conda-forge 'llama.cpp=9222=cpu*'

# Apart from .venv, so that the other tests see a Pal without them.
site() {
  local name=$1
  shift
  [ -d "$folder/$name" ] && return
  rm -rf "$folder/$name.partial"
  python3 -m pip install --quiet --no-warn-conflicts --no-warn-script-location --target "$folder/$name.partial" "$@"
  mv "$folder/$name.partial" "$folder/$name"
}
lock=$(dirname "$0")/../requirements/litellm.lock
if ! cmp -s "$lock" "$folder/litellm.lock"; then
  rm -rf "$folder/litellm"
  site litellm --no-deps --require-hashes -r "$lock"
  cp "$lock" "$folder/litellm.lock"
fi
site hf 'torch==2.13.0' 'transformers>=5.27,<6'

site voice 'faster-whisper>=1.2,<2' 'sounddevice>=0.5,<0.6'
if [ ! -d "$folder/whisper-tiny" ]; then
  PYTHONPATH=$folder/hf:$folder/voice HF_HOME=$folder/whisper-source python3 -m ctranslate2.converters.transformers \
    --model openai/whisper-tiny --copy_files tokenizer.json preprocessor_config.json --force \
    --output_dir "$folder/whisper.partial" 2>"$folder/convert.log" || { cat "$folder/convert.log" && exit 1; }
  rm -rf "$folder/whisper-source"
  mv "$folder/whisper.partial" "$folder/whisper-tiny"
fi

site embed 'huggingface-hub>=1,<3' 'numpy>=2,<3' 'onnxruntime>=1.20,<2' 'tokenizers>=0.20,<1'

port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
private=(env HOME="$folder" OLLAMA_HOST="127.0.0.1:$port" OLLAMA_MODELS="$folder/models" OLLAMA_NO_CLOUD=1)
"${private[@]}" "$folder/bin/ollama" serve >"$folder/serve.log" 2>&1 &
trap 'kill $!; wait' EXIT
ollama() { "${private[@]}" "$folder/bin/ollama" "$@"; }
for _ in $(seq 120); do
  ollama list >/dev/null 2>&1 && break
  sleep 0.5
done

if [ ! -x "$folder/hub/bin/hf" ]; then
  python3 -m venv "$folder/hub"
  "$folder/hub/bin/pip" install --quiet 'huggingface_hub>=1'
fi
download() {
  "$folder/hub/bin/hf" download "HuggingFaceTB/SmolLM2-$1-Instruct" --quiet "$2" "$3" \
    {config,generation_config,tokenizer,tokenizer_config,special_tokens_map}.json model.safetensors
}
download 135M --cache-dir "$folder/hf-cache"
"$folder/hub/bin/hf" download Xenova/all-MiniLM-L6-v2 --quiet --cache-dir "$folder/hf-cache" tokenizer.json onnx/model.onnx

for size in "${@:-135M}"; do
  name=$(echo "smollm2-$size" | tr '[:upper:]' '[:lower:]')
  ollama show "$name" >/dev/null 2>&1 && continue
  weights=$folder/weights
  rm -rf "$weights"
  download "$size" --local-dir "$weights"
  echo "FROM $weights" >"$folder/Modelfile"
  ollama create "$name" --quantize q8_0 --file "$folder/Modelfile" 2>"$folder/create.log" ||
    { cat "$folder/create.log" && exit 1; }
  rm -rf "$weights"
done
