// Starts a seeded board in a temporary directory, for one test file.

import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";

export interface Board {
  url: string;
  directory: string;
  /** The environment variables that the board's commands run with. */
  env: Record<string, string>;
  /** Runs one of the board's commands, and returns its standard output. */
  run(...args: string[]): string;
  /** Creates a token for the user who has this email address. */
  token(person: string, ...abilities: string[]): string;
}

/** Returns an environment variable that `cargo xtask test` sets. */
export function setting(name: string): string {
  const value = process.env[name];
  assert.ok(value, `${name} is not set. Run \`cargo xtask test interop\`.`);
  return value;
}

export function startBoard(env: Record<string, string> = {}): Promise<Board> {
  return start(setting("BOARD"), "seed", { BOARD_RATE_LIMIT: "1000", ...env });
}

/** Starts any app that has Enact's commands, a `setUp` command and a `serve` command. */
export async function start(program: string, setUp: string, env: Record<string, string>): Promise<Board> {
  const cwd = mkdtempSync(join(tmpdir(), "board-"));
  const options = { cwd, env: { PORT: "0", ...env } };
  const run = (...args: string[]): string =>
    execFileSync(program, args, { ...options, encoding: "utf8", stdio: "pipe" }).trim();
  run(setUp);
  const server = spawn(program, ["serve"], { ...options, stdio: ["ignore", "pipe", "inherit"] });
  after(async () => {
    await stop(server);
    rmSync(cwd, { recursive: true });
  });
  for await (const line of createInterface(server.stdout)) {
    const token = (person: string, ...abilities: string[]): string =>
      run("token", "create", "--as", person, "--ability", ...abilities);
    return { url: line.replace("Listening on ", ""), directory: cwd, env: options.env, run, token };
  }
  throw new Error(`${program} did not start`);
}

async function stop(server: ChildProcess): Promise<void> {
  if (server.kill()) await once(server, "exit");
}
