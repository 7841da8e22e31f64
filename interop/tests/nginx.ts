// Runs nginx with the board's example configuration, and sends requests to it over TLS.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { type EventEmitter, on, once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { request } from "node:https";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { after } from "node:test";

import { setting } from "./board.ts";

/** Browsers resolve this name to loopback, and yet Enact treats it as it does any public host. */
export const HOST = "board.localhost";

const SITE = join(import.meta.dirname, "../../examples/board/deploy/nginx.conf");

export interface Nginx {
  /** Like the global `fetch`, but trusts nginx's certificate, and follows no redirects. */
  fetch(url: string | URL, init?: RequestInit, localAddress?: string): Promise<Response>;
  /** Reloads nginx with a node marked as `down`, and waits until the node gets no more requests. */
  drain(node: string): Promise<void>;
}

export interface Ports {
  http: number;
  https: number;
}

/** Returns two ports that were free a moment ago, because nginx cannot choose its own. */
export async function freePorts(): Promise<Ports> {
  const [http, https] = [createServer().listen(0, "127.0.0.1"), createServer().listen(0, "127.0.0.1")];
  await Promise.all([once(http, "listening"), once(https, "listening")]);

  const ports = { http: (http.address() as AddressInfo).port, https: (https.address() as AddressInfo).port };
  await Promise.all([once(http.close(), "close"), once(https.close(), "close")]);
  return ports;
}

/** Starts nginx in front of two nodes, which are given as `host:port`. It runs until the tests end. */
export async function startNginx(ports: Ports, nodes: [string, string]): Promise<Nginx> {
  const directory = mkdtempSync(join(tmpdir(), "nginx-"));
  const certificate = createCertificate(directory);

  const site = replaced(readFileSync(SITE, "utf8"), {
    "listen 80": `listen 127.0.0.1:${ports.http}`,
    "listen 443": `listen 127.0.0.1:${ports.https}`,
    "127.0.0.1:3001 ": `${nodes[0]} `,
    "127.0.0.1:3002 ": `${nodes[1]} `,
    "/etc/ssl/example.com": directory,
  });
  writeFileSync(join(directory, "site.conf"), site);
  writeFileSync(join(directory, "nginx.conf"), mainConfiguration());

  const nginx = spawn(setting("NGINX_BINARY"), ["-p", directory, "-c", "nginx.conf", "-e", "stderr"], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  after(async () => {
    if (nginx.kill()) await once(nginx, "exit");
    rmSync(directory, { recursive: true });
  });

  const log: EventEmitter = createInterface(nginx.stderr);
  log.on("line", (line: string) => /\[(emerg|alert|crit)\]/.test(line) && console.error(line));
  await logged(log, /start worker process \d+/);

  return {
    fetch: (url, init, localAddress) => send(new Request(url, init), certificate, localAddress),
    async drain(node) {
      writeFileSync(join(directory, "site.conf"), replaced(site, { [`${node} `]: `${node} down ` }));
      nginx.kill("SIGHUP");
      await logged(log, /worker process \d+ exited/);
    },
  };
}

/** Returns what stands in for /etc/nginx/nginx.conf. It keeps every file in nginx's own directory. */
function mainConfiguration(): string {
  // Under root, the worker would otherwise become a user who cannot enter that directory.
  const user = process.getuid?.() === 0 ? "user root;" : "";

  return `
    ${user}
    daemon off;
    pid nginx.pid;
    error_log stderr notice;
    events {}
    http {
      access_log off;
      client_body_temp_path body;
      proxy_temp_path proxy;
      fastcgi_temp_path fastcgi;
      scgi_temp_path scgi;
      uwsgi_temp_path uwsgi;
      include site.conf;
    }`;
}

function createCertificate(directory: string): Buffer {
  const key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout privkey.pem";
  const names = `-subj /CN=${HOST} -addext subjectAltName=DNS:${HOST}`;
  const line = `req -x509 -days 1 ${key} ${names} -out fullchain.pem`;

  execFileSync("openssl", line.split(" "), { cwd: directory, stdio: "pipe" });
  return readFileSync(join(directory, "fullchain.pem"));
}

function replaced(text: string, replacements: Record<string, string>): string {
  for (const [from, to] of Object.entries(replacements)) {
    assert.ok(text.includes(from), `nginx.conf has no "${from}"`);
    text = text.replaceAll(from, to);
  }
  return text;
}

async function logged(log: EventEmitter, expected: RegExp): Promise<void> {
  for await (const [line] of on(log, "line", { close: ["close"] })) {
    if (expected.test(line)) return;
  }
  throw new Error(`nginx ended without logging ${expected}`);
}

async function send(sent: Request, ca: Buffer, localAddress: string | undefined): Promise<Response> {
  const url = new URL(sent.url);
  assert.equal(`${url.protocol}//${url.hostname}`, `https://${HOST}`);
  const body = Buffer.from(await sent.arrayBuffer());

  // Each request has a connection of its own, so that a reload of nginx cannot close an idle one
  // just as it is used.
  const outgoing = request({
    agent: false,
    host: "127.0.0.1",
    port: url.port,
    localAddress,
    servername: HOST,
    ca,
    method: sent.method,
    path: url.pathname + url.search,
    headers: { host: url.host, ...Object.fromEntries(sent.headers) },
  });
  const [incoming] = (await once(outgoing.end(body), "response")) as [IncomingMessage];

  const headers = new Headers();
  for (const [name, values = []] of Object.entries(incoming.headersDistinct)) {
    for (const value of values) headers.append(name, value);
  }

  const status = incoming.statusCode;
  const content = status === 204 ? null : (Readable.toWeb(incoming) as ReadableStream);
  return new Response(content, { status, headers });
}
