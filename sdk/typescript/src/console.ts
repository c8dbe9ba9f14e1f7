/** Gives the engine a `console` that writes to the host's log. @module */

import * as log from "./log.ts";

const line =
  (write: (message: string) => void) =>
  (...parts: unknown[]): void => {
    write(parts.map(show).join(" "));
  };

function show(part: unknown): string {
  try {
    if (isData(part)) return JSON.stringify(part);
  } catch {
    // An object with a cycle or a BigInt has no JSON, and a log line must not fail the policy.
  }
  return String(part);
}

function isData(part: unknown): boolean {
  return typeof part === "object" && !(part instanceof Error);
}

declare global {
  var console: Record<"debug" | "log" | "info" | "warn" | "error", (...parts: unknown[]) => void>;
}

globalThis.console = {
  debug: line(log.debug),
  log: line(log.info),
  info: line(log.info),
  warn: line(log.warn),
  error: line(log.error),
};
