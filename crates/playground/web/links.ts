// A script in the fragment of a link, which a browser sends to no server.
//
// The fragment is `#code=` and the source in UTF-8, compressed as zlib and written in base64url.
// `&virtual-time` may follow. zlib's checksum shows up a link that was cut short.

import type { Script } from "./examples";

const MAX_BYTES = 1_000_000;
const TOO_LONG = "A link holds at most 1 MB of code.";

export function holdsScript(fragment: string): boolean {
  return fragment.startsWith("#code=");
}

export async function toFragment({ source, virtualTime }: Script): Promise<string> {
  const text = new Blob([source]);
  if (text.size > MAX_BYTES) throw new RangeError(TOO_LONG);
  const packed = new Response(text.stream().pipeThrough(new CompressionStream("deflate")));
  const base64 = btoa(
    Array.from(await packed.bytes(), (byte) => String.fromCharCode(byte)).join(""),
  );
  const code = base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return `#code=${code}${virtualTime ? "&virtual-time" : ""}`;
}

export async function fromFragment(fragment: string): Promise<Script> {
  const fields = new URLSearchParams(fragment.slice(1));
  const base64 = (fields.get("code") ?? "").replaceAll("-", "+").replaceAll("_", "/");
  try {
    const packed = new Blob([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))]);
    const source = await readText(packed.stream().pipeThrough(new DecompressionStream("deflate")));
    return { source, virtualTime: fields.has("virtual-time") };
  } catch (cause) {
    if (cause instanceof RangeError) throw cause;
    throw new Error("The link is damaged, or was cut short.", { cause });
  }
}

async function readText(stream: ReadableStream<Uint8Array<ArrayBuffer>>): Promise<string> {
  const reader = stream.getReader();
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  for (let size = 0; size <= MAX_BYTES;) {
    const { done, value } = await reader.read();
    if (done) return new Blob(chunks).text();
    chunks.push(value);
    size += value.length;
  }
  await reader.cancel();
  throw new RangeError(TOO_LONG);
}
