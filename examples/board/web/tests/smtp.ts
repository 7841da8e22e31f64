// A real SMTP server on the loopback interface, which takes each mail and never confirms it.

import { once } from "node:events";
import type { AddressInfo, Socket } from "node:net";
import { text } from "node:stream/consumers";
import { after } from "node:test";

import { SMTPServer } from "smtp-server";

/** The mails that have arrived in full. */
export const mails: string[] = [];

const sockets = new Set<Socket>();
const server = new SMTPServer({
  disabledCommands: ["AUTH", "STARTTLS"],
  disableReverseLookup: true,
  async onData(stream) {
    mails.push(await text(stream));
    server.emit("mail");
  },
});
// A board that crashes resets its connection.
server.on("error", () => {});
server.server.on("connection", (socket) => sockets.add(socket));
await once(server.listen(0, "127.0.0.1"), "listening");

after(() => {
  dropConnections();
  server.close();
});

/** Resolves when the next mail has arrived. Its sender is then waiting for the server's reply. */
export async function nextMail(): Promise<void> {
  await once(server, "mail", { signal: AbortSignal.timeout(30_000) });
}

export function dropConnections(): void {
  for (const socket of sockets) socket.destroy();
  sockets.clear();
}

/** The environment variable that makes a board use this server. */
export const withTheMailServer = { SMTP_URL: `smtp://127.0.0.1:${(server.server.address() as AddressInfo).port}` };
