// Writes the manual into the site: the README, and every file that its links lead to.

import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { posix as path } from "node:path";
import { Marked } from "marked";
import { gfmHeadingId } from "marked-gfm-heading-id";

const REPOSITORY = "../..";
const SITE = "build/site";
const MANUAL = `${SITE}/manual`;

const files = new Set(["README.md"]);

function render(file: string): string {
  const marked = new Marked(gfmHeadingId(), {
    walkTokens(token) {
      if (token.type !== "link" && token.type !== "image") return;
      const [target] = token.href.split("#");
      if (!target || URL.canParse(target)) return;
      files.add(path.join(path.dirname(file), target));
      token.href = token.href.replace(/\.md(?=#|$)/, ".html");
    },
  });
  const body = marked.parse(readFileSync(path.join(REPOSITORY, file), "utf8"), { async: false });
  const site = path.relative(path.dirname(path.join(MANUAL, file)), SITE);
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Ciranda: ${path.basename(file, ".md")}</title>
<link rel="icon" href="${site}/logo.svg">
<link rel="stylesheet" href="${site}/manual/style.css">
<nav><a href="${site}/index.html">Playground</a> <a href="${site}/manual/README.html#manual">Contents</a></nav>
${body}`;
}

// The loop also visits what `render` adds.
for (const file of files) {
  const copy = path.join(MANUAL, file);
  mkdirSync(path.dirname(copy), { recursive: true });
  if (file.endsWith(".md")) writeFileSync(copy.replace(/\.md$/, ".html"), render(file));
  else cpSync(path.join(REPOSITORY, file), copy, { recursive: true });
}
