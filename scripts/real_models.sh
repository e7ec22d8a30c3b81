#!/usr/bin/env bash
# Prepares a folder for tests/real: Ollama, and SmolLM2 models imported into it.
# Usage: scripts/real_models.sh FOLDER [135M] [1.7B]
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

port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
private=(env HOME="$folder" OLLAMA_HOST="127.0.0.1:$port" OLLAMA_MODELS="$folder/models" OLLAMA_NO_CLOUD=1)
"${private[@]}" "$folder/bin/ollama" serve >"$folder/serve.log" 2>&1 &
trap 'kill $!; wait' EXIT
ollama() { "${private[@]}" "$folder/bin/ollama" "$@"; }
for _ in $(seq 120); do
  ollama list >/dev/null 2>&1 && break
  sleep 0.5
done

for size in "${@:-135M}"; do
  name=$(echo "smollm2-$size" | tr '[:upper:]' '[:lower:]')
  ollama show "$name" >/dev/null 2>&1 && continue
  if [ ! -x "$folder/hub/bin/hf" ]; then
    python3 -m venv "$folder/hub"
    "$folder/hub/bin/pip" install --quiet 'huggingface_hub>=1'
  fi
  weights=$folder/weights
  rm -rf "$weights"
  "$folder/hub/bin/hf" download "HuggingFaceTB/SmolLM2-$size-Instruct" --quiet --local-dir "$weights" \
    {config,generation_config,tokenizer,tokenizer_config,special_tokens_map}.json model.safetensors
  echo "FROM $weights" >"$folder/Modelfile"
  ollama create "$name" --quantize q8_0 --file "$folder/Modelfile" 2>"$folder/create.log" ||
    { cat "$folder/create.log" && exit 1; }
  rm -rf "$weights"
done
