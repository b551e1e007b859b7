#!/usr/bin/env bash
# Puts Restate's server, its SDK and service.js into a folder.
set -euo pipefail

folder=${1:?usage: install.sh FOLDER}
mkdir -p "$folder"
cp "$(dirname "${BASH_SOURCE[0]}")"/{.npmrc,package.json,package-lock.json,service.js} "$folder"
cmp -s "$folder"/{package-lock.json,installed.json} && exit
npm --prefix "$folder" ci --ignore-scripts --prefer-offline --loglevel=error >&2
cp "$folder"/{package-lock.json,installed.json}
