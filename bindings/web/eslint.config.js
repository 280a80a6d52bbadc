import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(
  { ignores: ["dist", "site", "**/generated", "test-results", "wasm"] },
  js.configs.recommended,
  typescript.configs.strict,
  {
    files: ["src/**/*.ts", "page/**/*.ts", "tools/**/*.ts"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { "@typescript-eslint/explicit-function-return-type": "error" },
  },
);
