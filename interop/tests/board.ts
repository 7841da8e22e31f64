// Starts a seeded board in a temporary directory, for one test file.

import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { DatabaseSync } from "node:sqlite";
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
  /** Kills the server, as a power cut would. */
  crash(): Promise<void>;
  /** Sends the server SIGTERM, and waits until it has ended. */
  stop(): Promise<void>;
  /** Starts the server again after it has ended, on the same port. */
  restart(): Promise<void>;
  /** Runs SQL statements in the board's database. */
  sql(statements: string): void;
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

/** Creates an empty database in the tests' PostgreSQL server, and returns its URL. */
export function newPostgresDatabase(): string {
  const url = new URL(setting("POSTGRES_URL"));
  const name = `board_${randomBytes(8).toString("hex")}`;
  psql(url.href, `create database ${name}`);
  url.pathname = name;
  return url.href;
}

/** Starts any app that has Enact's commands, a `setUp` command and a `serve` command. */
export async function start(program: string, setUp: string, env: Record<string, string>): Promise<Board> {
  const cwd = mkdtempSync(join(tmpdir(), "board-"));
  const options = { cwd, env: { PORT: "0", ...env } };
  const run = (...args: string[]): string =>
    execFileSync(program, args, { ...options, encoding: "utf8", stdio: "pipe" }).trim();
  run(setUp);

  let server: ChildProcess | undefined;
  after(async () => {
    await stop(server, "SIGTERM");
    rmSync(cwd, { recursive: true });
  });

  async function serve(port: string): Promise<string> {
    const started = spawn(program, ["serve"], {
      cwd,
      env: { ...options.env, PORT: port },
      stdio: ["ignore", "pipe", "inherit"],
    });
    server = started;
    for await (const line of createInterface(started.stdout)) return line.replace("Listening on ", "");
    throw new Error(`${program} did not start`);
  }

  const url = await serve(options.env.PORT);
  return {
    url,
    directory: cwd,
    env: options.env,
    run,
    token: (person, ...abilities) => run("token", "create", "--as", person, "--ability", ...abilities),
    crash: () => stop(server, "SIGKILL"),
    stop: () => stop(server, "SIGTERM"),
    restart: async () => void (await serve(new URL(url).port)),
    sql(statements) {
      if (env.DATABASE_URL?.startsWith("postgres")) return psql(env.DATABASE_URL, statements);
      const database = new DatabaseSync(join(cwd, "board.db"), { timeout: 5000 });
      database.exec(statements);
      database.close();
    },
  };
}

function psql(url: string, statements: string): void {
  execFileSync(setting("PSQL"), ["--no-psqlrc", "--command", statements, url], { stdio: "pipe" });
}

async function stop(server: ChildProcess | undefined, signal: NodeJS.Signals): Promise<void> {
  if (server?.kill(signal)) await once(server, "exit");
}
