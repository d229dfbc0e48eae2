import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { BelayError, describeError } from '../../../src/errors/errors.ts';
import { DEFAULT_PORT } from '../dev-access.ts';
import { LOOPBACK } from '../ports.ts';

/** A port that stays open until this process ends, while the processes behind it come and go. */
export interface Front {
  url: string;
  /** Later connections go to this URL. Those that come before the first call wait for it. */
  leadTo(url: string): void;
}

/** Without a port: the usual one if it is free, and otherwise any. `flag` is the option that chooses it. */
export async function openFront(flag: string, port?: number, host = LOOPBACK): Promise<Front> {
  let target: number | undefined;
  const early: Socket[] = [];
  function forward(socket: Socket): void {
    if (target === undefined) early.push(socket.on('error', () => {}));
    else pipeline(socket, connect({ port: target, host: LOOPBACK, noDelay: true }), socket, () => {});
  }
  const server = createServer({ noDelay: true }, forward);
  const bind = (wanted: number): Promise<unknown> => once(server.listen(wanted, host), 'listening');
  await (port === undefined ? bind(DEFAULT_PORT).catch(() => bind(0)) : bind(port)).catch((cause: unknown) => {
    const fix = `Pass another ${flag}.`;
    throw new BelayError('invalid_usage', `Belay cannot listen: ${describeError(cause)}`, { fix });
  });
  const bound = server.address() as AddressInfo;
  return {
    url: `http://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`,
    leadTo(url) {
      target = Number(new URL(url).port);
      for (const socket of early.splice(0)) forward(socket);
    },
  };
}
