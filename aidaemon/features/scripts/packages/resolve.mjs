// Lets `import` find the skill's packages. Node reads NODE_PATH only for `require`.
import * as modules from "node:module";
import { pathToFileURL } from "node:url";

const beside = { parentURL: pathToFileURL(`${process.env.NODE_PATH}/`).href };

function again(error, specifier, context, next) {
  if (error.code !== "ERR_MODULE_NOT_FOUND" || /^[./]|^file:/.test(specifier)) throw error;
  return next(specifier, { ...context, ...beside });
}

export function resolve(specifier, context, next) {
  try {
    const found = next(specifier, context);
    return found.catch?.((error) => again(error, specifier, context, next)) ?? found;
  } catch (error) {
    return again(error, specifier, context, next);
  }
}

if (modules.registerHooks) modules.registerHooks({ resolve });
else if (!import.meta.url.endsWith("?hook")) modules.register(`${import.meta.url}?hook`);
