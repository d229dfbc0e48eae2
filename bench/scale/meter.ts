// Sits between Belay and Postgres, and counts what passes.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';

export interface Traffic {
  trips: number;
  bytes: number;
}

export interface Meter {
  databaseUrl: string;
  /** Since the last call. */
  take(): Traffic;
  stop(): Promise<void>;
}

/** Postgres ends its answer to each round trip with this message. */
const READY_FOR_QUERY = 'Z'.charCodeAt(0);

export async function startMeter(databaseUrl: string): Promise<Meter> {
  const url = new URL(databaseUrl);
  const target = { host: url.hostname, port: Number(url.port), noDelay: true };
  let traffic: Traffic = { trips: 0, bytes: 0 };
  const server = createServer({ noDelay: true }, (client) => {
    const postgres = connect(target);
    pipeline(client, postgres, client, () => {});
    let unread = Buffer.alloc(0);
    client.on('data', (chunk) => (traffic.bytes += chunk.length));
    postgres.on('data', (chunk) => {
      traffic.bytes += chunk.length;
      unread = Buffer.concat([unread, chunk]);
      // A message is one byte for its type, and then its length.
      while (unread.length >= 5 && unread.length > unread.readUInt32BE(1)) {
        if (unread[0] === READY_FOR_QUERY) traffic.trips++;
        unread = unread.subarray(1 + unread.readUInt32BE(1));
      }
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url.port = String((server.address() as AddressInfo).port);
  return {
    databaseUrl: url.href,
    take() {
      const taken = traffic;
      traffic = { trips: 0, bytes: 0 };
      return taken;
    },
    stop: () => new Promise((resolve) => server.close(() => resolve())),
  };
}
