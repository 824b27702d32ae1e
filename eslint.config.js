import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

// A folder may import from the layers above its own in this list, and from no other.
// src/slurm has a part for several layers, so only the rule against import cycles holds for it.
const layers = [
  ["model"],
  ["text"],
  ["transport", "platform"],
  ["facts"],
  ["resources"],
  ["mpi"],
  ["playbooks", "engine", "verify", "lab"],
  ["inventory", "site", "image"],
  ["discover", "doctor"],
  ["report"],
  ["cli"],
];

const importsPointOneWay = layers.flatMap((layer, index) =>
  layer.map((folder) => {
    const forbidden = layers
      .slice(index)
      .flat()
      .filter((other) => other !== folder);
    const pattern = {
      regex: `^(\\.\\./)+(src/)?(${forbidden.join("|")})/`,
      message: "Imports point one way: see docs/development.md.",
    };
    return {
      files: [folder === "playbooks" ? "playbooks/**" : `src/${folder}/**`],
      rules: forbidden.length > 0 ? { "no-restricted-imports": ["error", { patterns: [pattern] }] } : {},
    };
  }),
);

export default defineConfig(
  { ignores: ["dist"] },
  js.configs.recommended,
  typescript.configs.recommended,
  {
    files: ["src/**/*.ts", "playbooks/**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-non-null-assertion": "error",
    },
  },
  // In sh`…` a backslash belongs to the shell.
  { rules: { "no-useless-escape": "off" } },
  importsPointOneWay,
);
