// CommonJS, because only `require` follows NODE_PATH to the tools that `make lint` installs.
const javascript = require("@eslint/js");
const globals = require("globals");

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];

module.exports = [
  { ignores: ["build/"] },
  javascript.configs.recommended,
  {
    files: ["**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      curly: "error",
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-restricted-properties": ["error", ...MARKUP.map((property) => ({ property }))],
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
