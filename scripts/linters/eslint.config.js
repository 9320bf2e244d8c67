// The status page runs in a browser, and all other JavaScript in Node.
import js from "@eslint/js";
import globals from "globals";

const page = ["proxy/admin/page/*.js"];

export default [
  js.configs.recommended,
  { files: page, languageOptions: { globals: globals.browser } },
  { ignores: page, languageOptions: { globals: globals.nodeBuiltin } },
];
