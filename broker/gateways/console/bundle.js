// Usage: node bundle.js PACKAGES OUT
// Bundles src/ with the node_modules in the folder PACKAGES. Writes the console's files to OUT/files, and
// OUT/bundle.cc, which embeds them.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, extname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const CONTENT_TYPES = {
  ".css": "text/css; charset=utf-8",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".svg": "image/svg+xml",
  ".txt": "text/plain; charset=utf-8",
  ".woff2": "font/woff2",
};

const [packages, out] = process.argv.slice(2).map((path) => resolve(path));
const modules = join(packages, "node_modules");
const esbuild = createRequire(join(packages, "package.json"))("esbuild");

// The licence of each package that has a part in the bundle.
function notices(metafile) {
  const packageOf = (path) => path.match(/.*node_modules\/((?:@[^/]+\/)?[^/]+)/)?.[1] ?? [];
  const names = [...new Set(Object.keys(metafile.inputs).flatMap(packageOf))].sort();
  const notice = (name) => `==== ${name} ====\n\n${readFileSync(join(modules, name, "LICENSE"), "utf8")}`;
  return Buffer.from(["The Waybill console includes these works.\n", ...names.map(notice)].join("\n"));
}

function stringLiteral(bytes) {
  const escape = (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, "0")}`;
  const lines = bytes.toString("latin1").match(/.{1,100}/gs);
  return lines.map((line) => `"${line.replace(/[^ -~]|["\\?]/g, escape)}"`).join("\n");
}

function embedding(files) {
  const entry = ([name, bytes]) =>
    `{"/${name}", {"${CONTENT_TYPES[extname(name)]}", {\n${stringLiteral(bytes)}, ${bytes.length}}}},`;
  return `// Written by bundle.js.
#include "broker/gateways/console/bundle.h"

std::span<const waybill::console::BundledFile> waybill::console::BundledFiles() {
  static constexpr BundledFile kFiles[] = {
${files.map(entry).join("\n")}
  };
  return kFiles;
}
`;
}

const { outputFiles, metafile } = await esbuild.build({
  absWorkingDir: fileURLToPath(new URL(".", import.meta.url)),
  entryPoints: { console: "src/main.tsx", index: "src/index.html", icon: "src/icon.svg" },
  loader: { ".html": "copy", ".svg": "copy", ".woff2": "file" },
  assetNames: "[name]",
  banner: { js: "/*! The licences of the included libraries are in licences.txt. */" },
  nodePaths: [modules],
  outdir: join(out, "files"),
  target: "es2022",
  bundle: true,
  minify: true,
  metafile: true,
  write: false,
});

const files = outputFiles.map((file) => [basename(file.path), Buffer.from(file.contents)]);
files.push(["licences.txt", notices(metafile)]);
mkdirSync(join(out, "files"), { recursive: true });
for (const [name, bytes] of files) writeFileSync(join(out, "files", name), bytes);
writeFileSync(join(out, "bundle.cc"), embedding(files));
