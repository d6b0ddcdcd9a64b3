// What the bundler makes of files that are not TypeScript.

declare module "*.css";

declare module "*.lua" {
  const source: string;
  export default source;
}

declare module "*.wasm" {
  const url: string;
  export default url;
}
